// The `init` check. Each bit of memory and of a register is written or not. Device memory, LDS and private memory start
// unwritten, as does what a shuffle takes from a lane that is off. Copies, loads and stores pass that on (host-side.ts,
// lanes.ts), and so does arithmetic, as far as the bit can change the result (definedness.ts). It is an error when such a
// bit decides an address or a branch, or when something computed from one reaches the host.
// This file remembers which loads brought unwritten bits into registers, and turns their uses into findings.

import { byteCount } from "../../base/text.ts";
import { type Call, callSite } from "../../machine/call.ts";
import type { Story } from "../../machine/findings.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Machine } from "../../machine/machine.ts";
import { type Allocation, allocationSites } from "../../machine/memory/allocation.ts";
import { nameByte } from "../../machine/memory/span.ts";
import type { Operation } from "../../machine/operation.ts";
import type { Site } from "../../report/finding.ts";
import type { Check } from "../check.ts";
import { nameAddress } from "../places.ts";
import { SHARED_WORD } from "../tables.ts";
import { ORIGINS_FOR_EACH_LOAD, type UnwrittenLoad, type UnwrittenUse } from "./events.ts";
import { followHostSide } from "./host-side.ts";
import { InitInstrument } from "./instrument.ts";
import type { ComputedBytes } from "./shadow.ts";

/** Most loads of unwritten bytes are harmless, and a long run makes any number of them. */
const REMEMBERED_LOADS = 4096;

interface Load extends UnwrittenLoad {
  launch: RunningLaunch;
  allocation: Allocation | undefined;
}

const USES: Record<UnwrittenUse["use"], string> = {
  address: "an address depends on",
  branch: "a branch depends on",
  "host-visible": "a result stored in host memory was computed from",
};

const HELP: Record<UnwrittenLoad["space"], string> = {
  global: "new device memory holds arbitrary bytes. Fill it (hipMemset), or keep threads to the part that was written.",
  lds: "__shared__ memory holds arbitrary bytes in every block. Write it, then __syncthreads(), before reading it.",
  private: "local variables and arrays hold arbitrary bytes. Give them a value before reading them.",
  lanes:
    "shuffle before the branch or the early return, so that all lanes take part. In a block that does not fill its last wave, give the shuffle a width or ignore the missing lanes.",
};
const POOL_HELP =
  "pool memory holds what its last user left. Fill it (hipMemsetAsync), or keep threads to the part that was written.";

const LOST_BITS =
  "the init check stopped following some bytes that are only partly written, such as bit fields, and took them as written. " +
  "It keeps exact bits for about four million dwords, so try less data";

const asUse = (site: Site): Site => (site.role === "launch" ? site : { ...site, role: "use", label: "used" });

class InitCheck {
  private readonly loads: Load[] = [];
  private loadCount = 0;
  /** What held findings wait for. */
  private readonly awaited = new Set<Operation>();

  constructor(private readonly machine: Machine) {}

  loaded(event: UnwrittenLoad, launch: RunningLaunch): void {
    const { space } = launch.operation.stream.process;
    const allocation = event.space === "global" ? space.current(event.addresses[0]) : undefined;
    this.loads[this.loadCount++ % REMEMBERED_LOADS] = { ...event, launch, allocation };
  }

  used({ place, use, origin, threads }: UnwrittenUse, launch: RunningLaunch): void {
    const { findings, scheduler, options } = this.machine;
    // Another stream may be about to write the bytes, and then the missing wait is the story.
    const held = options.checks.has("streams") && scheduler.busy.size > 1;
    if (held && this.awaited.size === 0) {
      for (const { last } of scheduler.busy) if (last) this.releaseAfter(last);
    }
    findings.add({
      kind: "uninitialized",
      held,
      place: launch.placeKey(place),
      process: launch.operation.stream.process,
      count: threads,
      describe: () => ({
        ...this.tell(USES[use], origin, [launch.siteAt(place, "access"), launch.launchSite()], launch),
        kernel: launch.kernelName,
      }),
    });
  }

  reachedHost(call: Call, address: number, { bytes, origin }: ComputedBytes): void {
    const { process } = call.thread;
    this.machine.findings.add({
      kind: "uninitialized",
      place: `${call.stack.id} ${call.name}`,
      process,
      describe: () => ({
        ...this.tell(`${call.name} gave the host a result computed from`, origin, [callSite(call, "call")]),
        notes: [`${byteCount(bytes)} of the copy, the first at ${nameByte(process.space.current(address), address)}`],
      }),
    });
  }

  private releaseAfter(operation: Operation): void {
    this.awaited.add(operation);
    operation.whenDone(() => {
      this.awaited.delete(operation);
      if (this.awaited.size === 0) this.machine.findings.release();
    });
  }

  /** Continues `leading` with the load that `origin` names and the memory that it read. */
  private tell(what: string, origin: number, leading: Site[], user?: RunningLaunch): Story {
    const load = this.loads.find((it) => origin <= it.origin && origin > it.origin - ORIGINS_FOR_EACH_LOAD);
    if (!load)
      return {
        message: `${what} memory that was never written`,
        sites: leading,
        help: HELP.global,
        advice: "fill-first",
      };
    const { launch, place, allocation, space } = load;
    if (space === "lanes") {
      return {
        message: `${what} a value shuffled from a lane that was switched off or never launched`,
        sites: [
          launch.siteAt(place, "access", `from lane ${load.addresses[0]}`),
          ...leading.map(asUse),
          ...(launch === user ? [] : [launch.launchSite()]),
        ],
        help: HELP.lanes,
      };
    }
    const exact = load.addresses.at(load.origin - origin);
    const source =
      exact === undefined
        ? `bytes such as ${nameAddress(space, allocation, load.addresses[0])}`
        : nameAddress(space, allocation, exact);
    const { frames } = launch.siteAt(place, "origin");
    return {
      message: `${what} ${source}, which was never written`,
      sites: [
        ...leading,
        { role: "origin", label: "loaded", frames },
        ...(launch === user
          ? []
          : [callSite(launch.operation.call, "launch", `${launch.task.kernel.shortName} launched`)]),
        ...(allocation ? allocationSites(allocation).slice(0, 1) : []),
      ],
      help: allocation?.kind === "pool" ? POOL_HELP : HELP[space],
      advice: space === "global" ? "fill-first" : undefined,
    };
  }
}

function listen(machine: Machine): void {
  const check = new InitCheck(machine);
  followHostSide(machine, (call, address, computed) => check.reachedHost(call, address, computed));
  machine.events
    .on("processEnded", () => machine.findings.release())
    .on("finished", () => machine.arena.i32[SHARED_WORD.lostBits / 4] && machine.options.onNote?.(LOST_BITS))
    .on("kernelEvent", (event, launch) => {
      if (event.type === "unwritten-load") check.loaded(event, launch);
      if (event.type === "unwritten-use") check.used(event, launch);
    });
}

export const init = { byDefault: true, listen, instrument: (bench) => new InitInstrument(bench) } satisfies Check;
