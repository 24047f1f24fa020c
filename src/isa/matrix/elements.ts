// The number formats of matrix elements, and how sums of them start and end.
import { field, signedField } from "../semantics/bits.ts";
import { BFLOAT, decodeSmall, encodeSmall, HALF, type SmallFloat } from "../semantics/small-floats.ts";
import { f32, i32, pack, type Value } from "../value.ts";
import type { Product, Words } from "./product.ts";

export interface Element {
  bits: number;
  read(words: Words, element: number): Value;
}

/** An element in the low bits of a word, below whatever follows it. */
function elementBits(words: Words, element: number, bits: number): Value {
  const [register, shift] = [(element * bits) >> 5, (element * bits) & 31];
  const low = words(register).shrU(shift);
  return shift + bits > 32 ? low.or(words(register + 1).shl(32 - shift)) : low;
}

export const F32: Element = { bits: 32, read: (words, element) => words(element).as("f32") };

export const F64: Element = {
  bits: 64,
  read: (words, element) => pack(words(2 * element), words(2 * element + 1)).as("f64"),
};

/** An f32 of which the matrix unit uses ten bits of fraction. */
export const XF32: Element = { bits: 32, read: (words, element) => words(element).and(~0x1fff).as("f32") };

export const integer = (bits: number, signed: boolean): Element => ({
  bits,
  read: (words, element) => (signed ? signedField : field)(words((element * bits) >> 5), (element * bits) & 31, bits),
});

export const smallFloat = (format: SmallFloat, flushesDenormals = false): Element => ({
  bits: format.width,
  read(words, element) {
    const value = decodeSmall(format, elementBits(words, element, format.width));
    const isDenormal = value.abs().lt(2 ** (1 - format.bias));
    return flushesDenormals ? isDenormal.select(value.as("i32").and(0x80000000).as("f32"), value) : value;
  },
});

/** Two to the power of a biased exponent, as an f64. The largest stands for NaN. */
export function scaleFactor(exponent: Value): Value {
  return pack(i32(0), exponent.eq(255).select(0x7ff80000, exponent.add(1023 - 127).shl(20))).as("f64");
}

/** An element that a result can have. */
export interface ResultElement extends Element, Pick<Product, "start" | "finish"> {}

/** Sums of small integers are below 2^22, so an f32 that starts from this holds them exactly, in its low bits. */
const INTEGER_BIAS = 1.5 * 2 ** 23;

const int32 = (saturates: boolean): ResultElement => ({
  ...integer(32, true),
  start: () => f32(INTEGER_BIAS),
  finish(biased, addend) {
    const terms = biased.as("i32").sub(f32(INTEGER_BIAS).as("i32"));
    const sum = terms.add(addend());
    const overflows = sum.xor(terms).and(sum.xor(addend())).ltS(0);
    return saturates ? overflows.select(terms.shrS(31).xor(0x7fffffff), sum) : sum;
  },
});

export function resultElement(name: string, saturates: boolean): ResultElement {
  const start: Product["start"] = (addend) => addend();
  if (name === "i32") return int32(saturates);
  if (name === "f32") return { ...F32, start, finish: (sum) => sum.resize("f32").as("i32") };
  if (name === "f64") return { ...F64, start, finish: (sum) => sum.as("i64") };
  const format = name === "f16" ? HALF : BFLOAT;
  return { ...smallFloat(format), start, finish: (sum) => encodeSmall(format, sum, {}) };
}
