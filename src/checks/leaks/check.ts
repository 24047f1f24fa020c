// Reports what a process never released, once for each place that made it.

import { byteCount } from "../../base/text.ts";
import { type Call, callSite } from "../../machine/call.ts";
import type { Machine } from "../../machine/machine.ts";
import { isOwnedByProgram } from "../../machine/memory/allocation.ts";
import { SPAN_WORDS, sizeOf } from "../../machine/memory/span.ts";
import type { Process } from "../../machine/process.ts";
import type { Check } from "../check.ts";

interface Leak {
  made: Call;
  bytes: number;
  noun: string;
  /** What never happened to it, and the call that does that. */
  ended: string;
  release: string | undefined;
}

function leaksOf({ space }: Process): Leak[] {
  const { memory, reservations } = space.map;
  const spans = [...memory.live.values(), ...reservations.live.values()].filter(
    (span) => isOwnedByProgram(span) && span.tenancy?.graphMemory?.isAllocated !== false,
  );
  const handleWords = { noun: "memory handle", ended: "released", release: "hipMemRelease" };
  return [
    ...spans.map((span) => {
      const { noun, ended, release } = SPAN_WORDS[span.kind];
      return { made: span.made, bytes: sizeOf(span), noun, ended, release };
    }),
    ...[...space.virtual.handles].map(({ made, block }) => ({ made, bytes: block.size, ...handleWords })),
  ];
}

function listen({ events, findings, options }: Machine): void {
  events.on("processEnded", (process) => {
    if (!options.leakCheck || process.cutShort) return;
    const places = new Map<string, Leak & { count: number }>();
    for (const leak of leaksOf(process)) {
      const place = `${leak.made.stack.id} ${leak.made.name}`;
      const { bytes = 0, count = 0 } = places.get(place) ?? {};
      places.set(place, { ...leak, bytes: bytes + leak.bytes, count: count + 1 });
    }
    for (const [place, { made, bytes, count, noun, ended, release }] of places) {
      const what = count === 1 ? `1 ${noun} was` : `${count} ${noun}s were`;
      findings.add({
        kind: "leak",
        place,
        process,
        count,
        describe: () => ({
          message: `${byteCount(bytes)} in ${what} never ${count === 1 ? ended : ended.replace(" its ", " their ")}`,
          sites: [callSite(made, "allocation")],
          help: `call ${release} on every path, early returns and error paths included.`,
        }),
      });
    }
  });
}

export const leaks = { listen } satisfies Check;
