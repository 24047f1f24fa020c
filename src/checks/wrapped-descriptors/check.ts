// A buffer descriptor's size has 32 bits, and what lies beyond it reads as 0 and is not stored, which code relies on. But
// where the size is that of the rest of an allocation less a multiple of 2^32, it has wrapped, and the bytes that it cuts
// off were meant to be reached.

import { byteCount } from "../../base/text.ts";
import type { LaunchState } from "../../exec/access/launch-state.ts";
import { reserveFields } from "../../exec/access/layout.ts";
import { accessKindOf, type Site } from "../../exec/access/site.ts";
import type { Instrument, Workbench } from "../../exec/instrument.ts";
import { LaneAddress } from "../../exec/lanes/addresses.ts";
import { activeLanes } from "../../exec/lanes/lane-data.ts";
import type { AccessKind, DevicePlace } from "../../exec/launch.ts";
import type { HookSite } from "../../jit/hooks.ts";
import type { Story } from "../../machine/findings.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Machine } from "../../machine/machine.ts";
import { nameByte } from "../../machine/memory/span.ts";
import { type Code, I32, when } from "../../wasm/code.ts";
import { i32 } from "../../wasm/ops.ts";
import type { Check } from "../check.ts";
import { accessSites, reportEach } from "../kernel-findings.ts";
import { explainArguments } from "../memory/arguments.ts";
import { PAST_TENSE } from "../places.ts";

interface CutOff {
  type: "cut-off";
  place: DevicePlace;
  access: AccessKind;
  address: number;
  bytes: number;
  /** The descriptor's size, and that of the memory from its base on. */
  records: number;
  room: number;
  threads: number;
}

declare module "../../exec/launch.ts" {
  interface EngineEvents {
    cutOff: CutOff;
  }
  interface Launch {
    mayWrapDescriptors?: boolean;
  }
}

const WRAP = 2 ** 32;
/** Code switches a lane off by giving it an offset from here on. */
const MASKING_OFFSET = 2 ** 31;
const { mayWrap: MAY_WRAP } = reserveFields("thread", { mayWrap: 4 });

class DescriptorInstrument implements Instrument {
  private readonly target: LaneAddress;
  private state!: LaunchState;

  constructor(private readonly bench: Workbench) {
    this.target = new LaneAddress(bench.arena.i32);
  }

  enter(state: LaunchState): void {
    this.state = state;
    this.bench.arena.i32[MAY_WRAP / 4] = Number(state.launch.mayWrapDescriptors === true);
  }

  beforeAccess({ step, id }: Site, { fn, wave }: HookSite): Code {
    if (!step.descriptor || step.descriptor.recordIndex !== undefined) return [];
    return when(i32.load(MAY_WRAP), fn.module.call(this.look, { params: [I32, I32] }, i32.const(id), i32.wrap(wave)));
  }

  private readonly look = (id: number, wave: number): void => {
    const { bench, state, target } = this;
    const { step, offset } = bench.sites[id];
    const { base, records } = target.bufferOf(step, wave, 0, state.waveSize);
    const room = base < WRAP ? 0 : (state.regionAt(base)?.high ?? base) - base;
    if (room < WRAP || room % WRAP !== records) return;
    for (const lane of activeLanes(bench.arena.i32, wave, state.waveSize)) {
      if (target.locate(step, wave, lane, state.waveSize)) return;
      const { address } = target;
      if (address + step.bytes <= base + records || address - base >= MASKING_OFFSET) continue;
      const details = { access: accessKindOf(step), address, bytes: step.bytes, records, room, threads: 0 };
      const describe = (): CutOff => ({ type: "cut-off", place: bench.placeOf(wave, offset, lane), ...details });
      state.faults.at(wave, offset, "cut-off", describe).count(wave, lane);
    }
  };
}

function describe({ place, access, address, bytes, records, room }: CutOff, launch: RunningLaunch): Story {
  const { process, context } = launch.operation.stream;
  const allocation = process.space.current(address);
  const effect = access === "read" ? "it gave zeros" : "nothing was stored";
  return {
    message: `GPU ${context.ordinal} ${PAST_TENSE[access]} ${nameByte(allocation, address)} through a buffer descriptor that ends before it, so ${effect}`,
    sites: accessSites(launch, place, bytes, allocation),
    notes: [
      `the descriptor's size is ${byteCount(records)}, which is ${byteCount(room)} wrapped at 32 bits`,
      ...explainArguments(launch, place),
    ],
    help: "a descriptor reaches at most 4 GiB. Compute its size in 64 bits and clamp it, and move its base to reach further.",
  };
}

function listen(machine: Machine): void {
  machine.events.on("launching", ({ launch }) => {
    if (machine.memory.largestBlock >= WRAP) launch.mayWrapDescriptors = true;
  });
  reportEach(machine, "cut-off", "out-of-bounds", describe);
}

export const wrappedDescriptors = {
  partOf: "memory",
  listen,
  instrument: (bench) => new DescriptorInstrument(bench),
} satisfies Check;
