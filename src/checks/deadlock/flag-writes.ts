// Tells the machine of stores and atomics that may be flags, so that a deadlock can name a word's writers. Each launch has
// an allowance, so that kernels with atomics for data stay fast: it limits the story, and no verdict.

import type { LaunchState } from "../../exec/access/launch-state.ts";
import { reserveFields } from "../../exec/access/layout.ts";
import type { Site } from "../../exec/access/site.ts";
import type { Instrument, Storage, Workbench } from "../../exec/instrument.ts";
import { LaneAddress } from "../../exec/lanes/addresses.ts";
import { activeLanes } from "../../exec/lanes/lane-data.ts";
import type { DevicePlace } from "../../exec/launch.ts";
import type { MemoryStep } from "../../isa/step.ts";
import type { HookSite } from "../../jit/hooks.ts";
import { vgprOffset } from "../../jit/layout.ts";
import { type Code, I32, when } from "../../wasm/code.ts";
import { i32 } from "../../wasm/ops.ts";

/** A lane is about to make a coherent store or an atomic. Only the first few of a turn are told. */
export interface FlagWrite {
  type: "flag-write";
  place: DevicePlace;
  address: number;
  bytes: number;
  /** "store", or the name of an atomic. */
  operation: string;
  value: bigint;
  /** For a compare-and-swap. */
  expected?: bigint;
}

declare module "../../exec/launch.ts" {
  interface EngineEvents {
    flagWrite: FlagWrite;
  }
}

/** In instructions, for stores and for atomics each: at a launch's start, and for each later usual turn. */
const FIRST_ALLOWANCE = 24;
const ALLOWANCE_FOR_EACH_TURN = 2;
/** One lane for each peer; more write data. */
const MAX_LANES = 16;

/** How many more of each to tell of. */
const ALLOWANCE = reserveFields("thread", { stores: 4, atomics: 4 });
const allowanceOf = ({ operation }: MemoryStep): number =>
  operation === "store" ? ALLOWANCE.stores : ALLOWANCE.atomics;

export class FlagWrites implements Instrument {
  private readonly words: Int32Array;
  private readonly target: LaneAddress;
  private waveSize = 0;

  constructor(private readonly bench: Workbench) {
    this.words = bench.arena.i32;
    this.target = new LaneAddress(this.words);
  }

  enter({ turns, waveSize }: LaunchState, _: Storage, usualTurns: number): void {
    const more = turns === 0 ? FIRST_ALLOWANCE : Math.ceil(ALLOWANCE_FOR_EACH_TURN * usualTurns);
    this.waveSize = waveSize;
    for (const field of [ALLOWANCE.stores, ALLOWANCE.atomics]) {
      this.words[field / 4] = Math.min(FIRST_ALLOWANCE, this.words[field / 4] + more);
    }
  }

  beforeAccess({ step, id }: Site, { fn, wave }: HookSite): Code {
    const { operation, space, coherent, bytes } = step;
    const mayBeGlobal = space === "global" || space === "flat" || space === "buffer";
    if (operation === "load" || (operation === "store" && !coherent) || !mayBeGlobal || bytes > 8) return [];
    const note = fn.module.call(this.note, { params: [I32, I32] }, i32.const(id), i32.wrap(wave));
    return when(i32.load(allowanceOf(step)), note);
  }

  private readonly note = (site: number, wave: number): void => {
    const { words, target, waveSize, bench } = this;
    const { step, offset } = bench.sites[site];
    words[allowanceOf(step) / 4]--;
    const lanes = activeLanes(words, wave, waveSize);
    if (lanes.length > MAX_LANES) return;
    for (const lane of lanes) {
      if (target.locate(step, wave, lane, waveSize) || target.space !== "global") continue;
      const read = (register: number): bigint => {
        const word = (index: number): bigint => BigInt(words[(wave + vgprOffset(index)) / 4 + lane] >>> 0);
        return step.bytes === 8
          ? word(register) | (word(register + 1) << 32n)
          : BigInt.asUintN(8 * step.bytes, word(register));
      };
      bench.emit({
        type: "flag-write",
        place: bench.placeOf(wave, offset, lane),
        address: target.address,
        bytes: step.bytes,
        operation: step.operation,
        value: read(step.data as number),
        expected: step.compare === undefined ? undefined : read(step.compare),
      });
    }
  };
}
