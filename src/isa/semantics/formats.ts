// How the bits of an operand become a value, and a result becomes bits again.
import type { Modifiers } from "../instruction.ts";
import type { LiftContext } from "../step.ts";
import type { Value } from "../value.ts";
import { signExtend } from "./bits.ts";
import { type FloatFormat, flushDenormal } from "./floats.ts";
import {
  clampsNaNToZero,
  flushesInputs,
  flushesResults,
  honoursOutputModifier,
  roundingOf,
  saturatesOverflow,
} from "./mode.ts";
import { narrowToSingle } from "./rounding.ts";
import { BFLOAT, decodeSmall, encodeSmall, HALF } from "./small-floats.ts";

/**
 * "u16" and "i16" are extended to i32 values, while "b16" leaves anything in the upper half. "i64" differs from "b64"
 * only in how a literal is extended. "f16" and "bf16" are read as f32 values.
 */
export type Format = "b16" | "u16" | "i16" | "b32" | "b64" | "i64" | "bf16" | FloatFormat;

export const isFloat = (format: Format): format is FloatFormat => format[0] === "f";
export const widthOf = (format: Format): number => Number(format.slice(-2));

export interface SignChange {
  neg?: boolean;
  abs?: boolean;
}

/** Takes and gives an i32, or an i64 for the widest formats. */
export function changeSignBit(bits: Value, format: Format, { neg, abs }: SignChange): Value {
  if (!neg && !abs) return bits;
  const sign = 1n << BigInt(widthOf(format) - 1);
  const magnitude = abs ? bits.and(~sign) : bits;
  return neg ? magnitude.xor(sign) : magnitude;
}

/** Denormals are kept, whatever the mode. */
export function decodeExactly(bits: Value, format: Format, sign: SignChange = {}): Value {
  if (format === "f32" || format === "f64") {
    const value = sign.abs ? bits.as(format).abs() : bits.as(format);
    return sign.neg ? value.neg() : value;
  }
  const signed = changeSignBit(bits, format, sign);
  if (format === "f16") return decodeSmall(HALF, signed);
  if (format === "bf16") return decodeSmall(BFLOAT, signed);
  return format === "u16" ? signed.and(0xffff) : format === "i16" ? signExtend(signed, 16) : signed;
}

export function decode(context: LiftContext, bits: Value, format: Format, sign?: SignChange): Value {
  const value = decodeExactly(bits, format, sign);
  return isFloat(format) && flushesInputs(context, format) ? flushDenormal(value, format) : value;
}

function applyOutputModifiers(context: LiftContext, result: Value, format: FloatFormat, modifiers: Modifiers): Value {
  let value = result;
  if (modifiers.omod && honoursOutputModifier(context, format)) value = value.mul([1, 2, 4, 0.5][modifiers.omod]);
  if (!modifiers.clamp) return value;
  const positive = clampsNaNToZero(context) ? value.gt(0) : value.le(0).not();
  return positive.select(value.gt(1).select(1, value), 0);
}

/** A float result may be wider than its format, and is rounded here. Gives an i32 or an i64. */
export function encode(context: LiftContext, result: Value, format: Format, modifiers: Modifiers = {}): Value {
  if (format === "bf16") return encodeSmall(BFLOAT, result, {});
  if (!isFloat(format)) return result;
  const value = applyOutputModifiers(context, result, format, modifiers);
  const rounding = roundingOf(context, format);
  const flush = flushesResults(context, format);
  if (format === "f16") {
    const bits = encodeSmall(HALF, value, { rounding, saturate: saturatesOverflow(context) ? "finite" : undefined });
    return flush ? bits.and(0x7c00).eq(0).select(bits.and(0x8000), bits) : bits;
  }
  const rounded = format === "f32" ? narrowToSingle(value, rounding) : value.resize("f64");
  return (flush ? flushDenormal(rounded, format) : rounded).as(format === "f32" ? "i32" : "i64");
}
