// What a buffer descriptor says. It is written over any arithmetic on 32-bit words, so that generated code and the slow
// path read it by the same rule.

export type Arithmetic<Word> = Record<
  "and" | "or" | "add" | "eq" | "geU" | "shrU" | "shrS",
  (a: Word, b: Word) => Word
> & {
  const(value: number): Word;
  select(condition: Word, ifTrue: Word, ifFalse: Word): Word;
};

export const ON_NUMBERS: Arithmetic<number> = {
  const: (value) => value,
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  add: (a, b) => (a + b) | 0,
  eq: (a, b) => Number(a === b),
  geU: (a, b) => Number(a >>> 0 >= b >>> 0),
  shrU: (a, b) => (a >>> b) | 0,
  shrS: (a, b) => a >> b,
  select: (condition, ifTrue, ifFalse) => (condition ? ifTrue : ifFalse),
};

/** What is tested against `records`. From gfx10 on, two bits choose. */
export const RANGE = { indexAndOffset: 0, index: 1, none: 2, raw: 3 } as const;

/** What the instruction brings. */
export interface BufferUse<Word> {
  generation: Word;
  scalarOffset: Word;
  hasIndex: boolean;
  waveSize: number;
}

export function readDescriptor<Word>(on: Arithmetic<Word>, words: readonly Word[], use: BufferUse<Word>) {
  const bits = (word: number, first: number, count: number): Word =>
    on.and(on.shrU(words[word], on.const(first)), on.const((1 << count) - 1));
  const from = (generation: number, newer: Word, older: Word): Word =>
    on.select(on.geU(use.generation, on.const(generation)), newer, older);
  const isZero = (word: Word): Word => on.eq(word, on.const(0));
  const [baseHigh, stride, addsLane] = [bits(1, 0, 16), bits(1, 16, 14), bits(3, 23, 1)];
  const [raw, byIndex] = [on.const(RANGE.raw), on.const(RANGE.index)];
  return {
    /** The wave's private memory: swizzled, with the lane's number added, and a base that starts at 0. */
    isScratch: on.and(on.and(addsLane, bits(1, 31, 1)), isZero(baseHigh)),
    /** In each lane's segment. The base and the scalar offset count the bytes of all lanes. */
    scratchOffset: on.shrS(on.add(words[0], use.scalarOffset), on.const(Math.log2(use.waveSize))),
    /** Global memory with no swizzle, which the rest describes. */
    isLinear: isZero(on.or(addsLane, from(11, bits(1, 30, 2), bits(1, 31, 1)))),
    baseLow: words[0],
    baseHigh,
    stride,
    /** With a data format of 0, a descriptor is unbound, and nothing is in its range. */
    records: on.select(from(10, bits(3, 12, 7), bits(3, 15, 4)), words[2], on.const(0)),
    range: from(10, bits(3, 28, 2), use.hasIndex ? on.select(stride, byIndex, raw) : raw),
  };
}
