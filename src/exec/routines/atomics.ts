// What each atomic does to memory.
import type { AtomicOperation } from "../../isa/step.ts";
import { brIf, type Code, F32, I32, I64, loop, select } from "../../wasm/code.ts";
import type { FunctionBuilder } from "../../wasm/module.ts";
import { f32, f64, i32, i64 } from "../../wasm/ops.ts";

/** All are cheap to evaluate more than once. The values are i32 for four bytes, and i64 for eight. */
export interface AtomicOperands {
  address: Code;
  data: Code;
  compare: Code;
}

const HALF_INFINITY = 0x7c00;
/** Multiplying by this turns a half's exponent, placed in a float, into the float's. */
const HALF_TO_FLOAT = 2 ** 112;

function halfToFloat(half: Code): Code {
  const magnitude = i32.and(half, i32.const(0x7fff));
  const shifted = i32.shl(magnitude, i32.const(13));
  const finite = f32.mul(f32.fromBits(shifted), f32.const(HALF_TO_FLOAT));
  const special = f32.fromBits(i32.or(shifted, i32.const(0x7f800000)));
  const value = select(i32.geU(magnitude, i32.const(HALF_INFINITY)), special, finite);
  return f32.copysign(value, f32.fromBits(i32.shl(half, i32.const(16))));
}

/** Drops the low `bits` bits, to nearest and ties to even. */
const roundAway = (value: Code, bits: number): Code => {
  const odd = i32.and(i32.shrU(value, i32.const(bits)), i32.const(1));
  return i32.shrU(i32.add(i32.add(value, i32.const(2 ** (bits - 1) - 1)), odd), i32.const(bits));
};

/** For the sum of two halves, which is exact wherever it is subnormal. */
function sumToHalf(sum: Code): Code {
  const rounded = roundAway(i32.fromBits(f32.div(f32.abs(sum), f32.const(HALF_TO_FLOAT))), 13);
  const limited = select(i32.ltU(rounded, i32.const(HALF_INFINITY)), rounded, i32.const(HALF_INFINITY));
  const sign = i32.and(i32.shrU(i32.fromBits(sum), i32.const(16)), i32.const(0x8000));
  return i32.or(select(f32.eq(sum, sum), limited, i32.const(0x7e00)), sign);
}

const bfloatToFloat = (bfloat: Code): Code => f32.fromBits(i32.shl(bfloat, i32.const(16)));
const floatToBfloat = (sum: Code): Code =>
  select(f32.eq(sum, sum), roundAway(i32.fromBits(sum), 16), i32.const(0x7fc0));

function packedSum(fn: FunctionBuilder, a: Code, b: Code, widen: (x: Code) => Code, narrow: (x: Code) => Code): Code {
  const sum = fn.local(F32);
  const half = (shift: number): Code => [
    sum.set(f32.add(widen(i32.shrU(a, i32.const(shift))), widen(i32.shrU(b, i32.const(shift))))),
    i32.shl(narrow(sum.get), i32.const(shift)),
  ];
  return i32.or(half(0), half(16));
}

function newValue(
  fn: FunctionBuilder,
  operation: AtomicOperation,
  bytes: number,
  old: Code,
  { data, compare }: AtomicOperands,
): Code {
  const [int, float] = bytes === 4 ? [i32, f32] : [i64, f64];
  const [oldFloat, dataFloat] = [float.fromBits(old), float.fromBits(data)];
  const oldIsNaN = float.ne(oldFloat, oldFloat);
  switch (operation) {
    case "swap":
      return data;
    case "cmpswap":
      return select(int.eq(old, compare), data, old);
    case "add":
    case "sub":
    case "and":
    case "or":
    case "xor":
      return int[operation](old, data);
    case "rsub":
      return int.sub(data, old);
    case "smin":
      return select(int.ltS(data, old), data, old);
    case "smax":
      return select(int.gtS(data, old), data, old);
    case "umin":
      return select(int.ltU(data, old), data, old);
    case "umax":
      return select(int.gtU(data, old), data, old);
    case "mskor":
      return int.or(int.and(old, int.xor(compare, int.const(-1))), data);
    case "inc":
      return select(int.geU(old, data), int.const(0), int.add(old, int.const(1)));
    case "dec":
      return select(i32.or(int.eqz(old), int.gtU(old, data)), data, int.sub(old, int.const(1)));
    case "csub":
      return select(int.ltU(old, data), int.const(0), int.sub(old, data));
    case "condsub":
      return select(int.ltU(old, data), old, int.sub(old, data));
    case "fadd":
      return int.fromBits(float.add(oldFloat, dataFloat));
    case "fmin":
    case "fmax": {
      const chosen = int.fromBits(float[operation === "fmin" ? "min" : "max"](oldFloat, dataFloat));
      return select(float.ne(dataFloat, dataFloat), old, select(oldIsNaN, data, chosen));
    }
    case "fcmpswap":
      return select(float.eq(oldFloat, float.fromBits(compare)), data, old);
    case "pk_add_f16":
      return packedSum(fn, old, data, halfToFloat, sumToHalf);
    case "pk_add_bf16":
      return packedSum(fn, old, data, bfloatToFloat, floatToBfloat);
  }
}

/** Updates aligned memory and leaves its old value. Only memory that other threads can reach is `shared`. */
export function atomicUpdate(
  fn: FunctionBuilder,
  operation: AtomicOperation,
  bytes: number,
  operands: AtomicOperands,
  shared: boolean,
): Code {
  const int = bytes === 4 ? i32 : i64;
  const { address, data, compare } = operands;
  if (shared) {
    if (operation === "swap") return int.atomic.exchange(address, 0, data);
    if (operation === "cmpswap") return int.atomic.compareExchange(address, 0, compare, data);
    if (operation === "add" || operation === "sub") return int.atomic[operation](address, 0, data);
  }
  const old = fn.local(bytes === 4 ? I32 : I64);
  const updated = newValue(fn, operation, bytes, old.get, operands);
  if (!shared) return [old.set(int.load(address)), int.store(address, 0, updated), old.get];
  return [
    loop((again) => [
      old.set(int.atomic.load(address)),
      brIf(again, int.ne(int.atomic.compareExchange(address, 0, old.get, updated), old.get)),
    ]),
    old.get,
  ];
}
