// Arithmetic under any of the four rounding modes. WebAssembly has only the first; the others are worked out exactly.
import { callPerLane, constant, i32, type Value } from "../value.ts";
import { ROUNDINGS, type Rounding } from "./mode.ts";

const view = new DataView(new ArrayBuffer(8));

/** A finite number in units of 2 ** -1074. */
function toInteger(value: number): bigint {
  view.setFloat64(0, value);
  const bits = view.getBigUint64(0);
  const exponent = (bits >> 52n) & 0x7ffn;
  const fraction = bits & ((1n << 52n) - 1n);
  const magnitude = exponent === 0n ? fraction : (fraction | (1n << 52n)) << (exponent - 1n);
  return value < 0 ? -magnitude : magnitude;
}

function directedFma(a: number, b: number, c: number, roundingCode: number, width: number): number {
  if (!Number.isFinite(a) || !Number.isFinite(b)) return a * b + c;
  if (!Number.isFinite(c)) return c;
  const rounding = ROUNDINGS[roundingCode];
  const unit = -2148;
  const exact = toInteger(a) * toInteger(b) + (toInteger(c) << 1074n);
  if (exact === 0n) return rounding === "down" ? -(-a * b - c) : a * b + c;

  const [precision, leastExponent, largest] =
    width === 32 ? [24, -149, 2 ** 128 - 2 ** 104] : [53, -1074, Number.MAX_VALUE];
  const negative = exact < 0n;
  const awayFromZero = rounding === (negative ? "down" : "up");
  const magnitude = negative ? -exact : exact;
  const exponent = Math.max(magnitude.toString(2).length + unit - precision, leastExponent);
  const dropped = BigInt(exponent - unit);
  const kept = magnitude >> dropped;
  const result = Number(awayFromZero && kept << dropped !== magnitude ? kept + 1n : kept) * 2 ** exponent;
  const bounded = result <= largest ? result : awayFromZero ? Infinity : largest;
  return negative ? -bounded : bounded;
}

function directed(type: Value["type"], rounding: Rounding, ...terms: Value[]): Value {
  const [result, width] = type === "f64" ? (["f64", 64] as const) : (["f32", 32] as const);
  const wide = terms.map((term) => term.resize("f64"));
  return callPerLane(result, directedFma, ...wide, i32(ROUNDINGS.indexOf(rounding)), i32(width));
}

/** The zero that changes nothing when it is added, not even the sign of another zero. */
const neutralZero = (rounding: Rounding): Value => constant("f64", rounding === "down" ? 0 : -0);

export const add = (a: Value, b: Value, rounding: Rounding): Value =>
  rounding === "nearest" ? a.add(b) : directed(a.type, rounding, a, constant("f64", 1), b);

export const subtract = (a: Value, b: Value, rounding: Rounding): Value =>
  rounding === "nearest" ? a.sub(b) : add(a, b.neg(), rounding);

export const multiply = (a: Value, b: Value, rounding: Rounding): Value =>
  rounding === "nearest" ? a.mul(b) : directed(a.type, rounding, a, b, neutralZero(rounding));

export const fma = (a: Value, b: Value, c: Value, rounding: Rounding): Value =>
  rounding === "nearest" ? a.fma(b, c) : directed(a.type, rounding, a, b, c);

export const narrowToSingle = (value: Value, rounding: Rounding): Value =>
  rounding === "nearest" || value.type === "f32"
    ? value.resize("f32")
    : directed("f32", rounding, value, constant("f64", 1), neutralZero(rounding));
