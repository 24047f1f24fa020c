// One lane's data on its way between registers and memory, with its unwritten bits and their origins.
import type { AtomicOperation, MemoryStep } from "../../isa/step.ts";
import { COMPUTED, sgprOffset, VGPR_BYTES, vgprOffset, WAVE } from "../../jit/layout.ts";
import { wordsOf } from "../access/site.ts";

export const laterOrigin = (a: number, b: number): number => (a >>> 0 > b >>> 0 ? a : b);

export class LaneData {
  readonly unwritten = new Int32Array(16);
  readonly origins = new Int32Array(16);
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

  /** Makes it written zeros. */
  clear(count: number): void {
    for (let word = 0; word < count; word++)
      this.words[this.first + word] = this.unwritten[word] = this.origins[word] = 0;
  }

  hasUnwritten(count: number): boolean {
    for (let word = 0; word < count; word++) if (this.unwritten[word] !== 0) return true;
    return false;
  }

  fromRegisters(step: MemoryStep, register: number, wave: number, lane: number): void {
    const { words } = this;
    const bits = words[(wave + WAVE.tracking) / 4] ? words[(wave + WAVE.shadowBits) / 4] : 0;
    const shift = step.half === "high" ? 16 : 0;
    const mask = step.bytes < 4 ? (1 << (8 * step.bytes)) - 1 : -1;
    let at = registerOffset(step, register, lane);
    for (let word = 0; word < wordsOf(step); word++, at += registerStride(step)) {
      words[this.first + word] = words[(wave + at) / 4] >>> shift;
      this.unwritten[word] = bits ? (words[(bits + at) / 4] >>> shift) & mask : 0;
      this.origins[word] = this.unwritten[word] ? words[(words[(wave + WAVE.shadowOrigins) / 4] + at) / 4] : 0;
    }
  }

  toRegisters(step: MemoryStep, register: number, wave: number, lane: number): void {
    const { words } = this;
    const bits = words[(wave + WAVE.tracking) / 4] ? words[(wave + WAVE.shadowBits) / 4] : 0;
    const kept = step.half === "high" ? 0xffff : step.half === "low" ? ~0xffff : 0;
    let at = registerOffset(step, register, lane);
    for (let word = 0; word < wordsOf(step); word++, at += registerStride(step)) {
      words[(wave + at) / 4] = (words[(wave + at) / 4] & kept) | (placed(step, this.value(word)) & ~kept);
      if (!bits) continue;
      const keptBits = words[(bits + at) / 4] & kept;
      const origin = (words[(wave + WAVE.shadowOrigins) / 4] + at) / 4;
      words[(bits + at) / 4] = keptBits | (placed(step, this.unwritten[word]) & ~kept);
      words[origin] = laterOrigin(keptBits ? words[origin] : 0, this.unwritten[word] ? this.origins[word] : 0);
    }
  }

  /** The bits of a dword that a store or an atomic with this operand may change. */
  changedBits(operation: MemoryStep["operation"], compare: LaneData): number {
    if (operation === "cmpswap") return this.value(0) ^ compare.value(0);
    if (operation === "and") return ~this.value(0);
    return operation === "or" || operation === "xor" ? this.value(0) : -1;
  }

  /** Turns this operand's shadow into that of what an atomic leaves in memory. */
  combineShadow(operation: AtomicOperation, count: number, old: LaneData, compare: LaneData): void {
    if (operation === "swap") return;
    let matched = true;
    for (let word = 0; word < count; word++) matched &&= old.value(word) === compare.value(word);
    let origin = 0;
    for (let word = 0; word < count; word++) {
      origin = laterOrigin(origin, laterOrigin(this.origins[word], old.origins[word]));
    }
    const any = this.hasUnwritten(count) || old.hasUnwritten(count);
    for (let word = 0; word < count; word++) {
      const [mine, its] = [this.unwritten[word], old.unwritten[word]];
      if (operation === "cmpswap" || operation === "fcmpswap") {
        this.unwritten[word] = matched ? mine : its;
        if (!matched) this.origins[word] = old.origins[word];
        continue;
      }
      // A written 0 decides an AND, and a written 1 an OR.
      const flip = operation === "or" ? -1 : 0;
      if (operation === "and" || operation === "or") {
        this.unwritten[word] = (mine | its) & (mine | (this.value(word) ^ flip)) & (its | (old.value(word) ^ flip));
      } else if (operation === "xor") this.unwritten[word] = mine | its;
      else if (operation === "mskor") this.unwritten[word] = mine | (its & ~compare.value(word) & ~this.value(word));
      else this.unwritten[word] = any ? -1 : 0;
      // Setting or clearing one field of a word computes nothing from the others.
      const bitwise = operation === "and" || operation === "or" || operation === "xor" || operation === "mskor";
      this.origins[word] = bitwise ? origin : origin | COMPUTED;
    }
  }
}

const registerOffset = ({ space }: MemoryStep, register: number, lane: number): number =>
  space === "scalar" ? sgprOffset(register) : vgprOffset(register) + 4 * lane;

const registerStride = ({ space }: MemoryStep): number => (space === "scalar" ? 4 : VGPR_BYTES);

/** Extends a short value, and moves it to its half of the register. */
function placed({ bytes, signExtend, half }: MemoryStep, value: number): number {
  const spare = bytes < 4 ? 32 - 8 * bytes : 0;
  const extended = signExtend ? (value << spare) >> spare : (value << spare) >>> spare;
  return extended << (half === "high" ? 16 : 0);
}
