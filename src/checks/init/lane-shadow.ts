// The unwritten bits of one lane's data, and their origins, on their way between registers and memory.
import { wordsOf } from "../../exec/access/site.ts";
import type { LaneAccess } from "../../exec/lanes/lane-access.ts";
import { keptBits, placed, registerAt, taken } from "../../exec/lanes/lane-data.ts";
import type { AtomicOperation } from "../../isa/step.ts";
import { COMPUTED, WAVE } from "../../jit/layout.ts";

export const laterOrigin = (a: number, b: number): number => (a >>> 0 > b >>> 0 ? a : b);

export class LaneShadow {
  readonly unwritten = new Int32Array(16);
  readonly origins = new Int32Array(16);

  constructor(private readonly words: Int32Array) {}

  clear(count: number): void {
    for (let word = 0; word < count; word++) this.unwritten[word] = this.origins[word] = 0;
  }

  hasUnwritten(count: number): boolean {
    for (let word = 0; word < count; word++) if (this.unwritten[word] !== 0) return true;
    return false;
  }

  /** Both are for a tracking wave. */
  fromRegisters({ site: { step }, wave, lane }: LaneAccess, register: number): void {
    const { words } = this;
    const [bits, origins] = [words[(wave + WAVE.shadowBits) / 4], words[(wave + WAVE.shadowOrigins) / 4]];
    for (let word = 0; word < wordsOf(step); word++) {
      const at = registerAt(step, register + word, lane);
      this.unwritten[word] = taken(step, words[(bits + at) / 4]);
      this.origins[word] = this.unwritten[word] ? words[(origins + at) / 4] : 0;
    }
  }

  toRegisters({ site: { step }, wave, lane }: LaneAccess, register: number): void {
    const { words } = this;
    const [bits, origins] = [words[(wave + WAVE.shadowBits) / 4], words[(wave + WAVE.shadowOrigins) / 4]];
    for (let word = 0; word < wordsOf(step); word++) {
      const at = registerAt(step, register + word, lane);
      const kept = words[(bits + at) / 4] & keptBits(step);
      const origin = (origins + at) / 4;
      words[(bits + at) / 4] = kept | placed(step, this.unwritten[word]);
      words[origin] = laterOrigin(kept ? words[origin] : 0, this.unwritten[word] ? this.origins[word] : 0);
    }
  }

  /** Turns this operand's shadow into that of what an atomic leaves in memory. */
  combine(operation: AtomicOperation, values: LaneAccess, old: LaneShadow): void {
    const count = wordsOf(values.site.step);
    if (operation === "swap") return;
    let matched = true;
    for (let word = 0; word < count; word++) matched &&= values.old.value(word) === values.compare.value(word);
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
        this.unwritten[word] =
          (mine | its) & (mine | (values.data.value(word) ^ flip)) & (its | (values.old.value(word) ^ flip));
      } else if (operation === "xor") this.unwritten[word] = mine | its;
      else if (operation === "mskor")
        this.unwritten[word] = mine | (its & ~values.compare.value(word) & ~values.data.value(word));
      else this.unwritten[word] = any ? -1 : 0;
      // Setting or clearing one field of a word computes nothing from the others.
      const bitwise = operation === "and" || operation === "or" || operation === "xor" || operation === "mskor";
      this.origins[word] = bitwise ? origin : origin | COMPUTED;
    }
  }
}
