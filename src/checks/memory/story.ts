import { byteCount, hex } from "../../base/text.ts";
import { callSite } from "../../machine/call.ts";
import type { Story } from "../../machine/findings.ts";
import { type Allocation, allocationSites } from "../../machine/memory/allocation.ts";
import { distance } from "../../machine/memory/diagnose.ts";
import type { Misuse } from "../../machine/memory/misuse.ts";
import { sizeOf } from "../../machine/memory/span.ts";
import type { Process } from "../../machine/process.ts";
import type { MemoryMap, Site } from "../../report/finding.ts";

/** Allocations are placed far apart, so only the mappings of one reservation, or variables, are ever this near. */
const NEIGHBOURHOOD = 2 ** 22;

function pictureOf({ space }: Process, { access, spans: [blamed] }: Misuse): MemoryMap | undefined {
  if (!access || !blamed) return undefined;
  const address = Number(access.address);
  const { live } = space.map.memory;
  const neighbours = [live.below(blamed.low - 1), live.above(blamed.low)].filter(
    (span): span is Allocation => !!span && span.kind !== "runtime" && distance(span, address) < NEIGHBOURHOOD,
  );
  return {
    access: { address: hex(access.address), bytes: access.bytes, label: `access of ${byteCount(access.bytes)}` },
    allocations: [blamed, ...neighbours].map((span) => ({
      address: hex(span.low),
      bytes: sizeOf(span),
      label: (span.name ?? span.made.name) + (span.gpu === undefined ? "" : ` on GPU ${span.gpu}`),
      state: span.ended ? "freed" : span.kind === "reservation" ? "reserved" : "live",
      blamed: span === blamed,
    })),
  };
}

/** The sites of what was done, followed by those of the memory that it was done to. Symbolises. */
export function tellStory(process: Process, misuse: Misuse, leading: Site[]): Story {
  const { message, help, advice, notes, spans, related = [] } = misuse;
  // Where the runtime happened to load code is no part of the program's story.
  const told = spans.filter(({ kind, ended }) => ended || (kind !== "runtime" && kind !== "variable"));
  const sites = [
    ...leading,
    ...told.flatMap(allocationSites),
    ...related.map(({ call, role, label }) => callSite(call, role, label)),
  ];
  return { message, sites, notes, help, advice, memory: pictureOf(process, misuse) };
}
