// WebAssembly's multiply-add rounds once only where the processor can. Elsewhere an exact, slow one stands in.
import { I32 } from "../wasm/code.ts";
import { ModuleBuilder } from "../wasm/module.ts";
import { f32, f32x4 } from "../wasm/ops.ts";

export function hasFusedMultiplyAdd(memory: WebAssembly.Memory): boolean {
  const all = (value: number) => f32x4.splat(f32.const(value));
  // The product's last bit is lost if it is rounded before the sum.
  const residue = f32x4.extract(f32x4.relaxedMadd(all(1 + 2 ** -12), all(1 + 2 ** -12), all(-1 - 2 ** -11)), 0);
  const probe = new ModuleBuilder("probe", { params: [], result: I32 }, () => f32.eq(residue, f32.const(2 ** -24)));
  return probe.instantiate<() => number>(memory)() === 1;
}

const SMALLEST_EXPONENT = -1074;
const scratch = new DataView(new ArrayBuffer(8));

/** A finite double is a whole number of the smallest denormal. */
function inSmallestUnits(value: number): bigint {
  scratch.setFloat64(0, Math.abs(value));
  const bits = scratch.getBigUint64(0);
  const exponent = bits >> 52n;
  const fraction = BigInt.asUintN(52, bits);
  const magnitude = exponent === 0n ? fraction : (fraction | (1n << 52n)) << (exponent - 1n);
  return value < 0 ? -magnitude : magnitude;
}

function exactMultiplyAdd(precision: number, smallestExponent: number, a: number, b: number, c: number): number {
  if (!Number.isFinite(a) || !Number.isFinite(b) || a === 0 || b === 0) return a * b + c;
  if (!Number.isFinite(c)) return c;
  const unit = 2 * SMALLEST_EXPONENT;
  const sum = inSmallestUnits(a) * inSmallestUnits(b) + (inSmallestUnits(c) << BigInt(-SMALLEST_EXPONENT));
  const magnitude = sum < 0n ? -sum : sum;
  const dropped = Math.max(magnitude.toString(2).length - precision, smallestExponent - unit);
  const kept = magnitude >> BigInt(dropped);
  const rest = BigInt.asUintN(dropped, magnitude);
  const half = 1n << BigInt(dropped - 1);
  const rounded = rest > half || (rest === half && kept % 2n === 1n) ? kept + 1n : kept;
  return (sum < 0n ? -1 : 1) * Number(rounded) * 2 ** (dropped + unit);
}

export const exactFma32 = (a: number, b: number, c: number): number => Math.fround(exactMultiplyAdd(24, -149, a, b, c));
export const exactFma64 = (a: number, b: number, c: number): number => exactMultiplyAdd(53, SMALLEST_EXPONENT, a, b, c);
