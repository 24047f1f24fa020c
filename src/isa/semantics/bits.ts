// Integer building blocks. Each works on i32 values unless it says otherwise.
import { i32, pack, type Value } from "../value.ts";

export const signExtend = (value: Value, width: number): Value => value.shl(32 - width).shrS(32 - width);

export function field(value: Value, offset: number, width: number): Value {
  const shifted = offset === 0 ? value : value.shrU(offset);
  return offset + width === 32 ? shifted : shifted.and(2 ** width - 1);
}

export const signedField = (value: Value, offset: number, width: number): Value =>
  value.shl(32 - offset - width).shrS(32 - width);

/** `into`, with the low bits of `value` in place of one field. */
export function insertField(into: Value, value: Value, offset: number, width: number): Value {
  if (width === 32) return value;
  const mask = (2 ** width - 1) << offset;
  return into.and(~mask).or((offset === 0 ? value : value.shl(offset)).and(mask));
}

/** The low `width` bits of each part, side by side from bit 0, in as many words as they need. */
export function packFields(parts: Value[], width: number): Value[] {
  const words: Value[] = [];
  const put = (index: number, bits: Value): void => {
    words[index] = words[index]?.or(bits) ?? bits;
  };
  parts.forEach((part, index) => {
    const start = index * width;
    const offset = start % 32;
    const bits = offset + width === 32 ? part : field(part, 0, width);
    put(start >> 5, offset === 0 ? bits : bits.shl(offset));
    if (offset + width > 32) put((start >> 5) + 1, bits.shrU(32 - offset));
  });
  return words;
}

export function unpackFields(words: Value[], width: number, count: number): Value[] {
  return Array.from({ length: count }, (_, index) => {
    const start = index * width;
    const offset = start % 32;
    const word = words[start >> 5];
    if (offset + width <= 32) return field(word, offset, width);
    return field(word.shrU(offset).or(words[(start >> 5) + 1].shl(32 - offset)), 0, width);
  });
}

export const packHalves = (low: Value, high: Value): Value => packFields([low, high], 16)[0];

export const bytesOf = (word: Value): Value[] => unpackFields([word], 8, 4);

export const isBitSet = (word: Value, bit: Value | number): Value => word.and(i32(1).shl(bit)).ne(0);

/** The lowest `width % 32` bits. */
export const lowBits = (width: Value): Value => i32(1).shl(width).sub(1);

export const clampSigned = (value: Value, least: number, most: number): Value => value.maxS(least).minS(most);

export const toBit = (condition: Value): Value => condition.select(1, 0);

/** An i32 or an i64. */
export function reverseBits(value: Value): Value {
  if (value.type === "i64") return pack(reverseBits(value.high()), reverseBits(value.low()));
  let bits = value;
  [0x55555555, 0x33333333, 0x0f0f0f0f, 0x00ff00ff].forEach((mask, step) => {
    const raised = bits.and(mask).shl(1 << step);
    bits = raised.or(bits.shrU(1 << step).and(mask));
  });
  return bits.shl(16).or(bits.shrU(16));
}

// The searches take an i32 or an i64, and give -1 when there is no such bit.
export const firstOneFromBottom = (value: Value): Value => value.eq(0).select(-1, value.ctz());
export const firstOneFromTop = (value: Value): Value => value.eq(0).select(-1, value.clz());
export const firstUnlikeSign = (value: Value): Value =>
  firstOneFromTop(value.xor(value.shrS(value.type === "i64" ? 63 : 31)));

export interface Carried {
  result: Value;
  /** A bool. */
  carry: Value;
}

export function addWithCarry(a: Value, b: Value, carryIn?: Value): Carried {
  if (!carryIn) return { result: a.add(b), carry: a.add(b).ltU(a) };
  const result = a.add(b).add(toBit(carryIn));
  return { result, carry: carryIn.select(result.leU(a), result.ltU(a)) };
}

export function subtractWithBorrow(a: Value, b: Value, borrowIn?: Value): Carried {
  if (!borrowIn) return { result: a.sub(b), carry: a.ltU(b) };
  return { result: a.sub(b).sub(toBit(borrowIn)), carry: borrowIn.select(a.leU(b), a.ltU(b)) };
}

// Signed overflow, of i32 or i64 values.
export const addOverflows = (a: Value, b: Value): Value => a.add(b).xor(a).and(a.add(b).xor(b)).ltS(0);
export const subtractOverflows = (a: Value, b: Value): Value => a.sub(b).xor(a).and(a.xor(b)).ltS(0);
