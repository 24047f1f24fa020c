// The number formats of matrix elements, as plain numbers.
import { BFLOAT, HALF, type SmallFloat } from "../semantics/small-floats.ts";

export interface Element {
  bits: number;
  isInteger?: boolean;
  /** Reads the element that starts `shift` bits into `low` and may run on into `high`. */
  read(low: number, high: number, shift: number): number;
}

/** An element that a result can have. */
export interface ResultElement extends Element {
  /** Rounds `value` into `words`, at `shift` bits into word `at`; an f64 runs on into word `next`. */
  write(words: Int32Array, at: number, next: number, shift: number, value: number): void;
}

const doubles = new Float64Array(1);
const singles = new Float32Array(doubles.buffer);
const words = new Int32Array(doubles.buffer);

function singleOf(bits: number): number {
  words[0] = bits;
  return singles[0];
}

export const F32: ResultElement = {
  bits: 32,
  read: singleOf,
  write(into, at, _next, _shift, value) {
    singles[0] = value;
    into[at] = words[0];
  },
};

export const F64: ResultElement = {
  bits: 64,
  read(low, high) {
    words[0] = low;
    words[1] = high;
    return doubles[0];
  },
  write(into, at, next, _shift, value) {
    doubles[0] = value;
    into[at] = words[0];
    into[next] = words[1];
  },
};

/** An f32 of which the matrix unit uses ten bits of fraction. */
export const XF32: Element = { bits: 32, read: (bits) => singleOf(bits & ~0x1fff) };

const int32 = (saturates: boolean): ResultElement => ({
  bits: 32,
  isInteger: true,
  read: (bits) => bits,
  write(into, at, _next, _shift, value) {
    into[at] = saturates ? Math.min(Math.max(value, -(2 ** 31)), 2 ** 31 - 1) : value;
  },
});

export const smallInteger = (bits: number, signed: boolean): Element => ({
  bits,
  isInteger: true,
  read: signed
    ? (low, _high, shift) => (low << (32 - bits - shift)) >> (32 - bits)
    : (low, _high, shift) => (low >>> shift) & ((1 << bits) - 1),
});

export function smallFloatValue({ width, fractionBits, bias, specials }: SmallFloat, bits: number): number {
  const signBit = 1 << (width - 1);
  const magnitude = bits & (signBit - 1);
  const exponent = magnitude >> fractionBits;
  const fraction = (magnitude & ((1 << fractionBits) - 1)) / 2 ** fractionBits;
  const sign = bits & signBit ? -1 : 1;
  if (specials === "ieee" && exponent === (signBit - 1) >> fractionBits) return fraction ? Number.NaN : sign * Infinity;
  if (specials === "nan" ? magnitude === signBit - 1 : specials === "fnuz" && bits === signBit) return Number.NaN;
  return sign * (exponent ? 1 + fraction : fraction) * 2 ** (Math.max(exponent, 1) - bias);
}

/** Rounds to nearest even, for a format with infinities and NaNs. */
export function smallFloatBits({ width, fractionBits, bias }: SmallFloat, value: number): number {
  const signBit = 1 << (width - 1);
  const infinity = signBit - (1 << fractionBits);
  if (Number.isNaN(value)) return infinity | (1 << (fractionBits - 1));
  doubles[0] = value;
  const sign = words[1] < 0 ? signBit : 0;
  const exponent = Math.max(((words[1] >>> 20) & 0x7ff) - 1023, 1 - bias);
  if (exponent > bias) return sign | infinity;
  // Adding 2^52 leaves no room for a fraction.
  const units = Math.abs(value) * 2 ** (fractionBits - exponent) + 2 ** 52 - 2 ** 52;
  return sign | (((exponent + bias - 1) << fractionBits) + units);
}

const valueTables = new Map<string, Float32Array>();

export function smallFloat(format: SmallFloat, flushesDenormals = false): ResultElement {
  const { width } = format;
  const mask = (1 << width) - 1;
  const key = `${Object.values(format)} ${flushesDenormals}`;
  const values =
    valueTables.get(key) ??
    Float32Array.from({ length: mask + 1 }, (_, bits) => {
      const value = smallFloatValue(format, bits);
      return flushesDenormals && Math.abs(value) < 2 ** (1 - format.bias) ? value * 0 : value;
    });
  valueTables.set(key, values);
  return {
    bits: width,
    read: (low, high, shift) => values[((low >>> shift) | (shift + width > 32 ? high << (32 - shift) : 0)) & mask],
    write(into, at, _next, shift, value) {
      into[at] = (into[at] & ~(mask << shift)) | (smallFloatBits(format, value) << shift);
    },
  };
}

export function resultElement(name: string, saturates: boolean): ResultElement {
  if (name === "i32") return int32(saturates);
  return name === "f32" ? F32 : name === "f64" ? F64 : smallFloat(name === "f16" ? HALF : BFLOAT);
}
