// One lane's data on its way between registers and memory.
import { lowestBit } from "../../base/byte-set.ts";
import { EXEC } from "../../isa/registers.ts";
import type { MemoryStep } from "../../isa/step.ts";
import { sgprOffset, vgprOffset } from "../../jit/layout.ts";
import { wordsOf } from "../access/site.ts";

export class LaneData {
  private readonly first: number;

  constructor(
    private readonly words: Int32Array,
    /** Where the value lies in the arena. */
    readonly address: number,
  ) {
    this.first = address / 4;
  }

  value(word: number): number {
    return this.words[this.first + word];
  }

  clear(count: number): void {
    for (let word = 0; word < count; word++) this.words[this.first + word] = 0;
  }

  fromRegisters(step: MemoryStep, register: number, wave: number, lane: number): void {
    const { words } = this;
    for (let word = 0; word < wordsOf(step); word++) {
      words[this.first + word] = taken(step, words[(wave + registerAt(step, register + word, lane)) / 4]);
    }
  }

  toRegisters(step: MemoryStep, register: number, wave: number, lane: number): void {
    const { words } = this;
    for (let word = 0; word < wordsOf(step); word++) {
      const at = (wave + registerAt(step, register + word, lane)) / 4;
      words[at] = (words[at] & keptBits(step)) | placed(step, this.value(word));
    }
  }

  /** The bits of a dword that a store or an atomic with this operand may change. */
  changedBits(operation: MemoryStep["operation"], compare: LaneData): number {
    if (operation === "cmpswap") return this.value(0) ^ compare.value(0);
    if (operation === "and") return ~this.value(0);
    return operation === "or" || operation === "xor" ? this.value(0) : -1;
  }
}

/** The offset in a wave of a lane's part of one of the step's data registers. */
export const registerAt = ({ space }: MemoryStep, register: number, lane: number): number =>
  space === "scalar" ? sgprOffset(register) : vgprOffset(register) + 4 * lane;

/** The part of a register that the step stores. */
export const taken = ({ bytes, half }: Pick<MemoryStep, "bytes" | "half">, value: number): number =>
  (value >>> (half === "high" ? 16 : 0)) & (bytes < 4 ? (1 << (8 * bytes)) - 1 : -1);

/** The bits of its result's register that the step leaves alone. */
export const keptBits = ({ half }: MemoryStep): number => (half === "high" ? 0xffff : half === "low" ? ~0xffff : 0);

/** Extends a short value, and moves it to its half of the register. */
export function placed(step: MemoryStep, value: number): number {
  const spare = step.bytes < 4 ? 32 - 8 * step.bytes : 0;
  const extended = step.signExtend ? (value << spare) >> spare : (value << spare) >>> spare;
  return (extended << (step.half === "high" ? 16 : 0)) & ~keptBits(step);
}

export function activeLanes(words: Int32Array, wave: number, waveSize: number): number[] {
  const lanes: number[] = [];
  for (let half = 0; half < waveSize / 32; half++) {
    for (let rest = words[(wave + sgprOffset(EXEC + half)) / 4]; rest !== 0; rest &= rest - 1) {
      lanes.push(32 * half + lowestBit(rest));
    }
  }
  return lanes;
}
