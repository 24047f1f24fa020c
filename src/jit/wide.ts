// Registers hold 64-bit integers as two words, and Wasm SIMD has few 64-bit operations, so most of them are done on
// the words. Uniform arithmetic stays whole.
import { i32, pack, type Value } from "../isa/value.ts";
import type { Node } from "./node.ts";

function add(a: Value, b: Value): Value {
  const low = a.low().add(b.low());
  // `b` is the uniform one, if either is: the 1 joins it outside the loop, and "no carry" takes the 1 back.
  return pack(low, a.high().add(b.high().add(1)).add(b.low().leU(low).select(-1, 0)));
}

const subtract = (a: Value, b: Value): Value =>
  pack(a.low().sub(b.low()), a.high().sub(b.high()).add(a.low().ltU(b.low()).select(-1, 0)));

function multiply(a: Value, b: Value): Value {
  const lows = a.low().mulWideU(b.low());
  return pack(lows.low(), lows.high().add(a.low().mul(b.high())).add(a.high().mul(b.low())));
}

function shift(operator: "shl" | "shrU" | "shrS", a: Value, count: Node): Value {
  const [from, into] = operator === "shl" ? [a.low(), a.high()] : [a.high(), a.low()];
  const [along, against] = operator === "shl" ? (["shl", "shrU"] as const) : (["shrU", "shl"] as const);
  const moved = from[operator](count);
  // A shift by 32 less the count would wrap when the count is 0.
  const crossing =
    count.bits === undefined
      ? from[against](1)[against](count.not())
      : count.bits & 31
        ? from[against](32 - count.bits)
        : i32(0);
  const withinWord = count.and(32).eq(0);
  const newFrom = withinWord.select(moved, operator === "shrS" ? from.shrS(31) : i32(0));
  const newInto = withinWord.select(into[along](count).or(crossing), moved);
  return operator === "shl" ? pack(newFrom, newInto) : pack(newInto, newFrom);
}

function compare(high: "ltS" | "ltU", low: "ltU" | "leU", a: Value, b: Value): Value {
  return a.high().eq(b.high()).select(a.low()[low](b.low()), a.high()[high](b.high()));
}

function countZeros(operator: "clz" | "ctz", first: Value, second: Value): Value {
  return first.eq(0).select(second[operator]().add(32), first[operator]());
}

const isConstant = (node: Node): boolean =>
  node.operator === "pack" ? node.args.every(isConstant) : node.bits !== undefined;

export function splitWide(node: Node): Value | undefined {
  const { operator } = node;
  const [a, b, c] = node.args;
  if (operator === "select" && node.type === "i64")
    return pack(a.select(b.low(), c.low()), a.select(b.high(), c.high()));
  if (a?.type !== "i64") return undefined;
  switch (operator) {
    case "and":
    case "or":
    case "xor":
      return pack(a.low()[operator](b.low()), a.high()[operator](b.high()));
    case "not":
      return pack(a.low().not(), a.high().not());
    case "eq":
      return a.low().xor(b.low()).or(a.high().xor(b.high())).eq(0);
    case "ne":
      return a.eq(b).not();
    case "neg":
      return pack(i32(0), i32(0)).sub(a);
    case "minS":
      return a.ltS(b).select(a, b);
    case "minU":
      return a.ltU(b).select(a, b);
    case "maxS":
      return a.ltS(b).select(b, a);
    case "maxU":
      return a.ltU(b).select(b, a);
  }
  if (!node.varying && !node.args.every(isConstant)) return undefined;
  switch (operator) {
    case "add":
      return add(a, b);
    case "sub":
      return subtract(a, b);
    case "mul":
      return multiply(a, b);
    case "shl":
    case "shrU":
    case "shrS":
      return shift(operator, a, b);
    case "ltS":
    case "ltU":
      return compare(operator, "ltU", a, b);
    case "leS":
      return compare("ltS", "leU", a, b);
    case "leU":
      return compare("ltU", "leU", a, b);
    case "clz":
      return countZeros("clz", a.high(), a.low());
    case "ctz":
      return countZeros("ctz", a.low(), a.high());
    case "popcount":
      return a.low().popcount().add(a.high().popcount());
    default:
      return undefined;
  }
}
