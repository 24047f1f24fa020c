// Tells the machine of stores and atomics that may be flags, so that a deadlock can name a word's writers and a host
// that polls one counts as ordered. Each launch has an allowance, so that kernels with atomics for data stay fast.

import { lowestBit } from "../base/byte-set.ts";
import { EXEC } from "../isa/registers.ts";
import type { MemoryStep } from "../isa/step.ts";
import type { HookSite, JitHooks } from "../jit/hooks.ts";
import { FIXED, sgprOffset, vgprOffset } from "../jit/layout.ts";
import { type Code, I32, when } from "../wasm/code.ts";
import { i32 } from "../wasm/ops.ts";
import { LaneAddress } from "./lanes/addresses.ts";
import type { DevicePlace, FlagWrite } from "./launch.ts";

/** In instructions, for stores and for atomics each: at a launch's start, and for each later usual turn. */
const FIRST_ALLOWANCE = 24;
const ALLOWANCE_FOR_EACH_TURN = 2;
/** One lane for each peer; more write data. */
const MAX_LANES = 16;

export class FlagWrites {
  private readonly sites: { step: MemoryStep; offset: number; waveSize: number; allowance: number }[] = [];
  private readonly target: LaneAddress;

  constructor(
    private readonly words: Int32Array,
    private readonly placeOf: (wave: number, offset: number, lane: number) => DevicePlace,
    private readonly emit: (event: FlagWrite) => void,
  ) {
    this.target = new LaneAddress(words);
  }

  /** At the start of a turn that is as long as this many usual ones. */
  allow(firstTurn: boolean, usualTurns: number): void {
    const allowance = firstTurn ? FIRST_ALLOWANCE : Math.ceil(ALLOWANCE_FOR_EACH_TURN * usualTurns);
    for (let word = FIXED.flagAllowances / 4; word < FIXED.flagAllowances / 4 + 2; word++) {
      this.words[word] = Math.min(FIRST_ALLOWANCE, this.words[word] + allowance);
    }
  }

  around(hooks: JitHooks): JitHooks {
    const access: JitHooks["access"] = (step, site) => [this.before(step, site), hooks.access(step, site)];
    return {
      access,
      fence: (site) => hooks.fence(site),
      undefinedBranch: (...lanes) => hooks.undefinedBranch(...lanes),
    };
  }

  private before(step: MemoryStep, { fn, wave, waveSize, offset }: HookSite): Code {
    const { operation, space, coherent, bytes } = step;
    const mayBeGlobal = space === "global" || space === "flat" || space === "buffer";
    if (operation === "load" || (operation === "store" && !coherent) || !mayBeGlobal || bytes > 8) return [];
    const allowance = FIXED.flagAllowances + (operation === "store" ? 0 : 4);
    const site = this.sites.push({ step, offset, waveSize, allowance }) - 1;
    return when(
      i32.load(allowance),
      fn.module.call(this.note, { params: [I32, I32] }, i32.const(site), i32.wrap(wave)),
    );
  }

  private readonly note = (site: number, wave: number): void => {
    const { words, target } = this;
    const { step, offset, waveSize, allowance } = this.sites[site];
    words[allowance / 4]--;
    const lanes: number[] = [];
    for (let half = 0; half < waveSize / 32; half++) {
      for (let rest = words[(wave + sgprOffset(EXEC + half)) / 4]; rest !== 0; rest &= rest - 1) {
        if (lanes.push(32 * half + lowestBit(rest)) > MAX_LANES) return;
      }
    }
    for (const lane of lanes) {
      if (target.locate(step, wave, lane, waveSize) || target.space !== "global") continue;
      const read = (register: number): bigint => {
        const word = (index: number): bigint => BigInt(words[(wave + vgprOffset(index)) / 4 + lane] >>> 0);
        return step.bytes === 8
          ? word(register) | (word(register + 1) << 32n)
          : BigInt.asUintN(8 * step.bytes, word(register));
      };
      this.emit({
        type: "flag-write",
        place: this.placeOf(wave, offset, lane),
        address: target.address,
        bytes: step.bytes,
        operation: step.operation,
        value: read(step.data as number),
        expected: step.compare === undefined ? undefined : read(step.compare),
      });
    }
  };
}
