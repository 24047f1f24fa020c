// Floats of 16 bits or fewer as plain numbers, for the conversions that are made lane by lane.
import type { SmallFloat } from "../semantics/small-floats.ts";

const doubles = new Float64Array(1);
const words = new Int32Array(doubles.buffer);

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
