// Conversions between f32 or f64 values and the bits of formats of 16 bits or fewer.
import type { Target } from "../instruction.ts";
import { bool, i32, type Value } from "../value.ts";
import { field } from "./bits.ts";
import { biasedExponent, exponentBias, isInfinite, isNegative, powerOfTwo, topWord } from "./floats.ts";
import type { Rounding } from "./mode.ts";

export interface SmallFloat {
  width: number;
  fractionBits: number;
  bias: number;
  /**
   * "ieee" has infinities and NaNs; "nan" spends only the largest magnitude, on NaN; "fnuz" has its one NaN where
   * -0 would be; in "none" every pattern is a number.
   */
  specials: "ieee" | "nan" | "fnuz" | "none";
}

export const HALF: SmallFloat = { width: 16, fractionBits: 10, bias: 15, specials: "ieee" };
export const BFLOAT: SmallFloat = { width: 16, fractionBits: 7, bias: 127, specials: "ieee" };

export const OPEN_FORMATS: Record<string, SmallFloat> = {
  f16: HALF,
  bf16: BFLOAT,
  fp8: { width: 8, fractionBits: 3, bias: 7, specials: "nan" },
  bf8: { width: 8, fractionBits: 2, bias: 15, specials: "ieee" },
  fp6: { width: 6, fractionBits: 3, bias: 1, specials: "none" },
  bf6: { width: 6, fractionBits: 2, bias: 3, specials: "none" },
  fp4: { width: 4, fractionBits: 1, bias: 1, specials: "none" },
};

/** gfx942 came before the open standard, and has 8-bit formats of its own. */
export function smallFormat(name: string, target: Target): SmallFloat {
  const format = OPEN_FORMATS[name];
  const early = format.width === 8 && target.generation === 9 && target.name !== "gfx950";
  return early ? { ...format, bias: format.bias + 1, specials: "fnuz" } : format;
}

const signBit = ({ width }: SmallFloat): number => 1 << (width - 1);

function largestFinite(format: SmallFloat): number {
  const reserved = format.specials === "ieee" ? 1 << format.fractionBits : format.specials === "nan" ? 1 : 0;
  return signBit(format) - 1 - reserved;
}

/** Gives an f32. Bits above the format's width are ignored. */
export function decodeSmall(format: SmallFloat, bits: Value): Value {
  if (format === BFLOAT) return bits.shl(16).as("f32");
  const magnitude = bits.and(signBit(format) - 1);
  const aligned = magnitude.shl(23 - format.fractionBits);
  const scaled = aligned.as("f32").mul(2 ** (127 - format.bias));
  const sign = bits.and(signBit(format)).shl(32 - format.width);
  const finite = scaled.as("i32");
  if (format.specials === "none") return finite.or(sign).as("f32");
  if (format.specials === "fnuz")
    return field(bits, 0, format.width).eq(signBit(format)).select(0xffc00000, finite.or(sign)).as("f32");
  return magnitude.gtS(largestFinite(format)).select(aligned.or(0x7f800000), finite).or(sign).as("f32");
}

export interface Narrowing {
  /** A mode, or for stochastic rounding an i32 whose top bits are added below the last place. */
  rounding?: Rounding | Value;
  /** What becomes the largest finite number instead of overflowing. */
  saturate?: "finite" | "all";
}

function roundsAway(value: Value, rounding: Rounding): Value {
  return rounding === "up" ? isNegative(value).not() : rounding === "down" ? isNegative(value) : bool(false);
}

/** The rounded magnitude's bits, as if the exponent field had no upper limit. */
function encodeMagnitude(format: SmallFloat, value: Value, rounding: Rounding | Value): Value {
  const least = 1 - format.bias;
  const exponent = biasedExponent(value)
    .sub(exponentBias(value))
    .maxS(least)
    .minS(format.bias + 3);
  const type = value.type === "f64" ? "f64" : "f32";
  const units = value.abs().mul(powerOfTwo(type, i32(format.fractionBits).sub(exponent)));
  let rounded: Value;
  if (rounding === "nearest") rounded = units.nearest();
  else if (typeof rounding === "string") rounded = roundsAway(value, rounding).select(units.ceil(), units.trunc());
  else {
    const noiseBits = 23 - format.fractionBits;
    const noise = rounding.shrU(32 - noiseBits).convertS(type);
    rounded = units.add(noise.mul(2 ** -noiseBits)).trunc();
  }
  return exponent.sub(least).shl(format.fractionBits).add(rounded.convertS("i32"));
}

function encodeNaN(format: SmallFloat, value: Value): Value {
  if (format.specials !== "ieee") return i32(signBit(format) - 1);
  const { fractionBits } = format;
  const payload = field(topWord(value), (value.type === "f64" ? 20 : 23) - fractionBits, fractionBits);
  return payload.or((largestFinite(format) + 1) | (1 << (fractionBits - 1)));
}

const encodeSign = (format: SmallFloat, value: Value): Value =>
  topWord(value)
    .shrU(32 - format.width)
    .and(signBit(format));

/** Gives an i32 with no bits above the format's width. */
export function encodeSmall(format: SmallFloat, value: Value, narrowing: Narrowing): Value {
  const general = encodeAnyValue(format, value, narrowing);
  if (format.width < 16 || value.type !== "f32" || (narrowing.rounding ?? "nearest") !== "nearest") return general;
  // Zeros and normal results need only their fraction rounded and their exponent moved.
  const dropped = 23 - format.fractionBits;
  const rebias = (127 - format.bias) << 23;
  const magnitude = value.as("i32").and(0x7fffffff);
  const nudge = field(magnitude, dropped, 1).add(2 ** (dropped - 1) - 1 - rebias);
  const rounded = magnitude.add(nudge).shrS(dropped).maxS(0);
  const isNormal = magnitude.sub(rebias + 2 ** 23).leU(largestFinite(format) * 2 ** dropped - 2 ** 23);
  return isNormal.or(magnitude.eq(0)).usually(rounded.or(encodeSign(format, value)), general);
}

function encodeAnyValue(format: SmallFloat, source: Value, { rounding = "nearest", saturate }: Narrowing): Value {
  // An f32 has too little range to scale a bfloat, and too little precision to add noise to.
  const value = format === BFLOAT || typeof rounding !== "string" ? source.resize("f64") : source;
  const largest = largestFinite(format);
  let limit = i32(largest + 1);
  if (saturate === "all" || format.specials === "none") limit = i32(largest);
  else if (saturate === "finite") limit = isInfinite(value).select(limit, largest);
  else if (typeof rounding === "string" && rounding !== "nearest")
    limit = isInfinite(value).or(roundsAway(value, rounding)).select(limit, largest);

  const magnitude = encodeMagnitude(format, value, rounding).minU(limit);
  const sign = encodeSign(format, value);
  if (format.specials !== "fnuz") return value.isNaN().select(encodeNaN(format, value), magnitude).or(sign);
  return value.isNaN().select(signBit(format), magnitude.eq(0).select(0, magnitude.or(sign)));
}
