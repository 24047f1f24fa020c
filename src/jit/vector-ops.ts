// Each operator as WebAssembly on four lanes. A bool is a mask in each lane, and 64-bit lanes take two vectors.
import type { ValueType } from "../isa/value.ts";
import type { Code } from "../wasm/code.ts";
import { f32, f32x4, f64x2, i8x16, i16x8, i32, i32x4, i64x2, v128 } from "../wasm/ops.ts";
import type { Environment } from "./environment.ts";
import type { Node } from "./node.ts";
import { named } from "./scalar-ops.ts";

/** One vector, or those of lanes 0 and 1 and of lanes 2 and 3. */
export type Lanes = Code[];

export const isWide = (type: ValueType): boolean => type === "i64" || type === "f64";

export interface VectorOperands {
  /** Code to be used once, and code that may be used any number of times. */
  once(node: Node): Lanes;
  kept(node: Node): Lanes;
  scalar(node: Node): Code;
  keep(vector: Code): Code;
  environment: Environment;
}

const LOWER_PAIRS = [0, 4, 1, 5];
const UPPER_PAIRS = [2, 6, 3, 7];
const interleave = (low: Code, high: Code): Lanes => [
  i32x4.shuffle(low, high, LOWER_PAIRS),
  i32x4.shuffle(low, high, UPPER_PAIRS),
];
const lowWords = ([first, second]: Lanes): Code => i32x4.shuffle(first, second, [0, 2, 4, 6]);
const highWords = ([first, second]: Lanes): Code => i32x4.shuffle(first, second, [1, 3, 5, 7]);
const joinHalves = ([first, second]: Lanes): Code => i32x4.shuffle(first, second, [0, 1, 4, 5]);
const splitHalves = (vector: Code): Lanes => [vector, i32x4.shuffle(vector, vector, [2, 3, 2, 3])];

export function vectorConstant(environment: Environment, a: number, b = a, c = a, d = b): Code {
  // V8 builds any other constant with four instructions and then holds a register for it.
  const isTrivial = (a === 0 || a === -1) && a === b && a === c && a === d;
  return isTrivial || environment.avoidsAddresses
    ? v128.const(a, b, c, d)
    : v128.load(environment.constant([a, b, c, d]));
}

export function splat(type: ValueType, value: Code): Code {
  if (type === "bool") return i32x4.splat(i32.sub(i32.const(0), value));
  return { i32: i32x4, f32: f32x4, i64: i64x2, f64: f64x2 }[type].splat(value);
}

export function extractLane(type: ValueType, lanes: Lanes, lane: number): Code {
  if (type === "f64") return f64x2.extract(lanes[lane >> 1], lane & 1);
  const word = i32x4.extract(lanes[0], lane);
  return type === "f32" ? f32.fromBits(word) : word;
}

export function joinLanes(type: ValueType, [a, b, c, d]: Code[]): Lanes {
  if (type === "f64") return [f64x2.replace(f64x2.splat(a), 1, b), f64x2.replace(f64x2.splat(c), 1, d)];
  const { splat: all, replace } = type === "f32" ? f32x4 : i32x4;
  return [replace(replace(replace(all(a), 1, b), 2, c), 3, d)];
}

/** Two to the power of each lane's count: byte `k` of it is entry `count - 8k` of a table of eight. */
function powersOfTwo(counts: Code, operands: VectorOperands): Code {
  const constant = (...words: [number, number?, number?, number?]) => vectorConstant(operands.environment, ...words);
  const inEachByte = i32x4.mul(v128.and(counts, constant(31)), constant(0x01010101));
  const entries = v128.xor(inEachByte, constant(0x18100800));
  return i8x16.swizzle(constant(0x08040201, 0x80402010 | 0, 0, 0), entries);
}

function choose(node: Node, operands: VectorOperands): Lanes {
  const [condition, a, b] = node.args;
  if (isWide(node.type)) {
    const [mask] = operands.kept(condition);
    const [x, y] = [operands.once(a), operands.once(b)];
    return interleave(mask, mask).map((half, index) => i32x4.laneSelect(x[index], y[index], half));
  }
  const [mask] = operands.once(condition);
  if (b.bits === 0) return [a.bits === -1 ? mask : v128.and(operands.once(a), mask)];
  if (a.bits === 0) return [v128.andNot(operands.once(b), mask)];
  return [i32x4.laneSelect(operands.once(a), operands.once(b), mask)];
}

function convert(node: Node, operands: VectorOperands): Lanes {
  const [source] = node.args;
  const isSigned = node.operator === "convertS";
  if (node.type === "f64") {
    const widen = node.operator === "resize" ? f64x2.promote : isSigned ? f64x2.convertS : f64x2.convertU;
    return splitHalves(operands.kept(source)[0]).map((half) => widen(half));
  }
  const lanes = operands.once(source);
  if (source.type === "f64") {
    const narrow = node.operator === "resize" ? f32x4.demote : isSigned ? i32x4.truncF64S : i32x4.truncF64U;
    return [joinHalves(lanes.map((half) => narrow(half)))];
  }
  if (node.type === "f32") return [(isSigned ? f32x4.convertS : f32x4.convertU)(lanes)];
  return [(isSigned ? i32x4.truncF32S : i32x4.truncF32U)(lanes)];
}

function lanewise(node: Node, operands: VectorOperands): Lanes {
  const { type } = node.args[0];
  const operations = type === "f64" ? f64x2 : type === "f32" ? f32x4 : i32x4;
  const operation = node.operator === "fma" ? (operations as typeof f32x4).relaxedMadd : named(operations, node);
  const inputs = node.args.map((arg) => operands.once(arg));
  const results = inputs[0].map((_, half) => operation(...inputs.map((input) => input[half])));
  return type === "f64" && node.type === "bool" ? [lowWords(results)] : results;
}

/** Nothing where the operator has to be applied lane by lane. */
export function vectorOperation(node: Node, operands: VectorOperands): Lanes | undefined {
  const { operator } = node;
  const [a, b] = node.args;
  switch (operator) {
    case "call":
    case "lookup":
    case "clz":
    case "ctz":
      return undefined;
    case "fma":
      return operands.environment.fusedMultiplyAdd ? lanewise(node, operands) : undefined;
    case "select":
      return choose(node, operands);
    case "and":
    case "or":
    case "xor":
    case "not":
      return [v128[operator](...node.args.map((arg) => operands.once(arg)))];
    case "shl":
    case "shrU":
    case "shrS":
      if (!b.varying) return [i32x4[operator](operands.once(a), operands.scalar(b))];
      return operator === "shl" ? [i32x4.mul(operands.once(a), powersOfTwo(operands.once(b), operands))] : undefined;
    case "popcount":
      return [i32x4.addPairsU(i16x8.addPairsU(i8x16.popcount(operands.once(a))))];
    case "bitcast":
      return operands.once(a);
    case "low":
      return [lowWords(operands.once(a))];
    case "high":
      return [highWords(operands.once(a))];
    case "pack":
      return interleave(operands.kept(a)[0], operands.kept(b)[0]);
    case "mulWideS":
    case "mulWideU": {
      const [x, y] = [operands.kept(a), operands.kept(b)];
      return operator === "mulWideS"
        ? [i64x2.mulLowS(x, y), i64x2.mulHighS(x, y)]
        : [i64x2.mulLowU(x, y), i64x2.mulHighU(x, y)];
    }
    case "convertS":
    case "convertU":
    case "resize":
      return convert(node, operands);
    default:
      return lanewise(node, operands);
  }
}
