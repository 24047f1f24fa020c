// Which bytes of the heap have been written, by ranges of arena offsets. Fresh heap memory is unwritten. Only blocks
// whose regions have `hasShadow` need any of this.

import { type Arena, SHADOW_BIAS } from "../../exec/arena.ts";
import { COMPUTED } from "../../jit/layout.ts";
import { HEAP_DETAIL_ENTRIES, HEAP_DETAILS, SHARED_WORD } from "../tables.ts";
import { HAS_DETAIL, IS_COMPUTED, ShadowWords, WRITTEN } from "./shadow-words.ts";

/** From this many dwords on, unwritten shadow is handed back to the system instead of being filled. */
const DISCARD_DWORDS = 2 ** 16;

export interface ComputedBytes {
  /** The arena offset of the first byte that was computed from unwritten bits, and how many there are. */
  offset: number;
  bytes: number;
  /** Names the load that brought those bits: see `UnwrittenLoad`. */
  origin: number;
}

/** The bits of the dword at `index` that lie between two byte offsets. */
function bitsWithin(index: number, start: number, end: number): number {
  const [from, to] = [Math.max(start - 4 * index, 0), Math.min(end - 4 * index, 4)];
  return (-1 << (8 * from)) & (-1 >>> (32 - 8 * to));
}

export class Shadow {
  /** Indexed by arena offset over four. */
  readonly words: ShadowWords;

  constructor(private readonly arena: Arena) {
    this.words = new ShadowWords(arena, SHADOW_BIAS + arena.sharedBias, HEAP_DETAILS, HEAP_DETAIL_ENTRIES, true);
  }

  define(offset: number, bytes: number): void {
    const [first, end] = this.setEdges(offset, bytes, 0);
    this.fill(first, end, WRITTEN);
  }

  undefine(offset: number, bytes: number): void {
    const [first, end] = this.setEdges(offset, bytes, -1);
    if (end - first >= DISCARD_DWORDS) this.arena.zero(SHADOW_BIAS + first, end - first);
    else this.fill(first, end, 0);
    Atomics.add(this.arena.i32, SHARED_WORD.unwrittenEpoch / 4, 1);
  }

  /** Gives the bytes at `to` the state of those at `from`. The ranges may overlap. */
  copy(to: number, from: number, bytes: number): void {
    if (this.isWritten(from, bytes)) this.define(to, bytes);
    else if (to <= from || to >= from + bytes) this.copyForwards(to, from, bytes);
    else {
      const step = to - from;
      for (let end = bytes; end > 0; end -= step) {
        const start = Math.max(end - step, 0);
        this.copyForwards(to + start, from + start, end - start);
      }
    }
  }

  isWritten(offset: number, bytes: number): boolean {
    return this.writtenFrom(offset, bytes) === bytes;
  }

  /** How many of these bytes precede the first dword with an unwritten one. */
  writtenFrom(offset: number, bytes: number): number {
    const end = offset + bytes;
    const last = Math.ceil(end / 4);
    for (let index = Math.floor(offset / 4); bytes > 0; index++) {
      index = this.endOfRun(index, last, WRITTEN);
      if (index === last) break;
      if (this.words.read(index) & bitsWithin(index, offset, end)) return Math.max(4 * index - offset, 0);
    }
    return bytes;
  }

  /** Costs nothing until some kernel has stored such a value. */
  findComputed(offset: number, bytes: number): ComputedBytes | undefined {
    if (bytes === 0 || this.arena.i32[SHARED_WORD.anyComputed / 4] === 0) return undefined;
    const { words } = this;
    const end = offset + bytes;
    let found: ComputedBytes | undefined;
    for (let index = Math.floor(offset / 4); 4 * index < end; index++) {
      const state = words.state(index);
      if ((state & IS_COMPUTED) === 0) {
        index = this.endOfRun(index + 1, Math.ceil(end / 4), state) - 1;
        continue;
      }
      const bits = words.read(index) & bitsWithin(index, offset, end);
      for (let byte = 0; byte < 4; byte++) {
        if (((bits >>> (8 * byte)) & 0xff) === 0) continue;
        found ??= { offset: 4 * index + byte, bytes: 0, origin: 0 };
        found.origin ||= words.origin & ~COMPUTED;
        found.bytes++;
      }
    }
    return found;
  }

  private copyForwards(to: number, from: number, bytes: number): void {
    const { words } = this;
    const end = from + bytes;
    for (let at = from; at < end; ) {
      const index = Math.floor(at / 4);
      const state = words.state(index);
      const target = to + (at - from);
      let length: number;
      if (state === WRITTEN || state === 0) {
        length = Math.min(4 * this.endOfRun(index, Math.ceil(end / 4), state), end) - at;
        if (state === WRITTEN) this.define(target, length);
        else this.undefine(target, length);
      } else {
        length = Math.min(4 - (at % 4), 4 - (target % 4), end - at);
        const bits = (words.read(index) >>> (8 * (at % 4))) << (8 * (target % 4));
        const targetIndex = Math.floor(target / 4);
        const origin = state & HAS_DETAIL ? words.origin : 0;
        words.write(targetIndex, bitsWithin(targetIndex, target, target + length), bits, origin);
      }
      at += length;
    }
  }

  /** Sets the dwords that a range covers in part, and returns the indexes around those that it covers whole. */
  private setEdges(offset: number, bytes: number, unwritten: number): [first: number, end: number] {
    const end = offset + bytes;
    const [first, last] = [Math.ceil(offset / 4), Math.floor(end / 4)];
    if (bytes === 0) return [first, first];
    if (4 * first !== offset) this.words.write(first - 1, bitsWithin(first - 1, offset, end), unwritten, 0);
    if (4 * last !== end && last >= first) this.words.write(last, bitsWithin(last, offset, end), unwritten, 0);
    return [first, Math.max(first, last)];
  }

  private fill(first: number, end: number, state: number): void {
    if (end > first) this.arena.fill(SHADOW_BIAS + first, end - first, state);
  }

  /** The first index before `end` whose shadow byte is not `state`, or else `end`. */
  private endOfRun(start: number, end: number, state: number): number {
    const { bulk, sharedBias } = this.arena;
    return start + bulk.countEqual(SHADOW_BIAS + sharedBias + start, end - start, state);
  }
}
