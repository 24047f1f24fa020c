// Floating-point building blocks on f32 and f64 values. A half is held as the f32 of the same value.
import { constant, i32, pack, type Value } from "../value.ts";
import { field } from "./bits.ts";

export type FloatFormat = "f16" | "f32" | "f64";
export const FLOAT_FORMATS: readonly FloatFormat[] = ["f16", "f32", "f64"];

export const SMALLEST_NORMAL: Record<FloatFormat, number> = { f16: 2 ** -14, f32: 2 ** -126, f64: 2 ** -1022 };
export const PRECISION: Record<FloatFormat, number> = { f16: 11, f32: 24, f64: 53 };

const isDouble = (value: Value): boolean => value.type === "f64";
const bitsOf = (value: Value): Value => value.as(isDouble(value) ? "i64" : "i32");

/** The word that holds the sign and the exponent. */
export const topWord = (value: Value): Value => (isDouble(value) ? value.high() : value.as("i32"));
export const isNegative = (value: Value): Value => topWord(value).ltS(0);
export const isInfinite = (value: Value): Value => value.abs().eq(Infinity);
export const exponentBias = (value: Value): number => (isDouble(value) ? 1023 : 127);
export const biasedExponent = (value: Value): Value =>
  isDouble(value) ? field(value.high(), 20, 11) : field(value.as("i32"), 23, 8);

/** Whether every value's exponent lies from `-limit` to `limit`. */
export function areWithinExponent(limit: number, ...values: Value[]): Value {
  const shift = isDouble(values[0]) ? 21 : 24;
  const offsets = values.map((value) =>
    topWord(value)
      .shl(1)
      .sub((exponentBias(value) - limit) << shift),
  );
  return offsets.reduce((largest, offset) => largest.maxU(offset)).leU(((2 * limit + 1) << shift) - 1);
}

/** `exponent` must be that of a normal number. */
export const powerOfTwo = (type: "f32" | "f64", exponent: Value): Value =>
  type === "f64" ? pack(i32(0), exponent.add(1023).shl(20)).as("f64") : exponent.add(127).shl(23).as("f32");

export function flushDenormal(value: Value, format: FloatFormat): Value {
  const magnitude = value.abs();
  if (isDouble(value))
    return magnitude.lt(SMALLEST_NORMAL[format]).select(
      bitsOf(value)
        .and(1n << 63n)
        .as("f64"),
      value,
    );
  return bitsOf(value)
    .xor(magnitude.lt(SMALLEST_NORMAL[format]).select(bitsOf(magnitude), 0))
    .as("f32");
}

export const quieten = (value: Value): Value => value.isNaN().select(value.add(value), value);

// Equal numbers differ at most in the sign of a zero, and -0 counts as the smaller.
const smallerOfEqual = (a: Value, b: Value): Value => bitsOf(a).or(bitsOf(b)).as(a.type);
const largerOfEqual = (a: Value, b: Value): Value => bitsOf(a).and(bitsOf(b)).as(a.type);

// These two prefer a number to a NaN.
export const minNumber = (a: Value, b: Value): Value =>
  a.eq(b).select(smallerOfEqual(a, b), a.lt(b).or(b.isNaN()).select(a, b));
export const maxNumber = (a: Value, b: Value): Value =>
  a.eq(b).select(largerOfEqual(a, b), a.gt(b).or(b.isNaN()).select(a, b));

// These two pass a NaN on.
export const minimum = (a: Value, b: Value): Value => isUnordered(a, b).select(a.add(b), minNumber(a, b));
export const maximum = (a: Value, b: Value): Value => isUnordered(a, b).select(a.add(b), maxNumber(a, b));

export const isUnordered = (a: Value, b: Value): Value => a.isNaN().or(b.isNaN());

export const clampFloat = (value: Value, least: number, most: number): Value =>
  value.lt(least).select(least, value.gt(most).select(most, value));

/** C's frexp: a mantissa of magnitude 0.5 up to 1 and an exponent; zeros, infinities and NaNs give themselves and 0. */
export function splitExponent(value: Value): { mantissa: Value; exponent: Value } {
  const denormal = biasedExponent(value).eq(0);
  const normal = denormal.select(value.mul(2 ** 64), value);
  const ordinary = value.ne(0).and(value.abs().lt(Infinity));
  const [exponentBits, half] = [Infinity, 0.5].map((number) => bitsOf(constant(value.type, number)));
  const mantissa = (of: Value): Value => bitsOf(of).and(exponentBits.not()).or(half).as(value.type);
  const bias = exponentBias(value) - 1;
  const exponent = ordinary.select(biasedExponent(normal).sub(denormal.select(bias + 64, bias)), 0);
  const isNormal = areWithinExponent(bias, value);
  return {
    mantissa: isNormal.usually(mantissa(value), ordinary.select(mantissa(normal), quieten(value))),
    exponent: isNormal.usually(biasedExponent(value).sub(bias), exponent),
  };
}

/** Whether the i32 mask of a v_cmp_class has the bit that describes the value. */
export const isOfClass = (value: Value, format: FloatFormat, mask: Value): Value =>
  classBit(value, format).and(mask).ne(0);

function classBit(value: Value, format: FloatFormat): Value {
  const magnitude = value.abs();
  const signed = (step: number): Value => isNegative(value).select(0x20 >> step, 0x40 << step);
  const quiet = topWord(value).and(isDouble(value) ? 1 << 19 : 1 << 22);
  const small = magnitude.eq(0).select(signed(0), signed(1));
  const large = isInfinite(value).select(signed(3), signed(2));
  const number = magnitude.lt(SMALLEST_NORMAL[format]).select(small, large);
  const isNormal = magnitude.ge(SMALLEST_NORMAL[format]).and(magnitude.lt(Infinity));
  return isNormal.usually(signed(2), value.isNaN().select(quiet.eq(0).select(1, 2), number));
}
