// Rules that give a simpler expression for a node. None of them changes a result's bits.
import { bool, constant, i32, i64, type Operator, pack, Value } from "../isa/value.ts";
import type { Node } from "./node.ts";

type Rules<Rule> = Partial<Record<Operator, Rule>>;

const FOLD: Rules<(a: number, b: number) => number | boolean> = {
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: Math.imul,
  neg: (a) => -a,
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
  shl: (a, b) => a << b,
  shrU: (a, b) => a >>> b,
  shrS: (a, b) => a >> b,
  clz: Math.clz32,
  ctz: (a) => (a === 0 ? 32 : 31 - Math.clz32(a & -a)),
  minS: Math.min,
  maxS: Math.max,
  minU: (a, b) => Math.min(a >>> 0, b >>> 0),
  maxU: (a, b) => Math.max(a >>> 0, b >>> 0),
  eq: (a, b) => a === b,
  ne: (a, b) => a !== b,
  ltS: (a, b) => a < b,
  leS: (a, b) => a <= b,
  ltU: (a, b) => a >>> 0 < b >>> 0,
  leU: (a, b) => a >>> 0 <= b >>> 0,
};

const isNarrowInteger = (node: Node): boolean => node.type === "i32" || node.type === "bool";
const allOnes = (node: Node): number => (node.type === "bool" ? 1 : -1);
const hasConstantArms = (node: Node): boolean =>
  node.operator === "select" && node.args[1].bits !== undefined && node.args[2].bits !== undefined;

function fold(node: Node): Value | undefined {
  const [a, b] = node.args;
  const evaluate = FOLD[node.operator];
  if (!evaluate || !isNarrowInteger(a) || (b && b.bits === undefined)) return undefined;
  const result = (bits: number | undefined) => constant(node.type, Number(evaluate(bits as number, b?.bits as number)));
  if (a.bits !== undefined) return result(a.bits);
  return hasConstantArms(a) ? a.args[0].select(result(a.args[1].bits), result(a.args[2].bits)) : undefined;
}

/** The bits of an i32 that may be set. */
function possibleBits(node: Node, depth = 4): number {
  if (node.bits !== undefined) return node.bits;
  if (node.kind === "laneId") return 63;
  if (depth === 0) return -1;
  const of = (index: number) => possibleBits(node.args[index], depth - 1);
  const count = node.args[1]?.bits;
  if (node.operator === "and") return of(0) & of(1);
  if (node.operator === "or" || node.operator === "xor") return of(0) | of(1);
  if (node.operator === "select") return of(1) | of(2);
  if (node.operator === "shl" && count !== undefined) return of(0) << count;
  if (node.operator === "shrU" && count !== undefined) return (of(0) >>> count) | 0;
  return -1;
}

function shift(a: Node, count: Node): Value | undefined {
  if (a.bits === 0 || (count.bits !== undefined && (count.bits & 31) === 0)) return a;
  return undefined;
}

/** The high word of a sign-extended index that has been scaled. */
function signedShift(signs: Node, rest: Node): Value | undefined {
  if (signs.operator !== "shl" || rest.operator !== "shrU" || signs.args[0].operator !== "shrS") return undefined;
  const [[sign, scale], [index, count]] = [signs.args, rest.args];
  const isSign = sign.args[0] === index && sign.args[1].bits === 31;
  return isSign && scale.bits !== undefined && count.bits === 32 - scale.bits ? index.shrS(count) : undefined;
}

/** For operands that are i32 values or bools. */
const INTEGER_RULES: Rules<(a: Node, b: Node) => Value | undefined> = {
  add(a, b) {
    if (b.bits === 0) return a;
    if (b.bits !== undefined && a.operator === "add" && a.args[1].bits !== undefined)
      return a.args[0].add(a.args[1].add(b));
    // A vector comparison's true is -1, so subtracting it adds a carry at no cost.
    if (b.varying && hasConstantArms(b) && b.args[1].bits === 1 && b.args[2].bits === 0) return a.sub(b.neg());
    return undefined;
  },
  sub: (a, b) => (b.bits === 0 ? a : a === b ? i32(0) : undefined),
  mul(a, b) {
    if (b.bits === undefined || (b.bits & (b.bits - 1)) !== 0) return undefined;
    return b.bits === 0 ? b : a.shl(31 - Math.clz32(b.bits));
  },
  and(a, b) {
    if (a === b || b.bits === allOnes(a)) return a;
    if (b.bits === undefined) return undefined;
    if (b.bits === 0) return b;
    const possible = possibleBits(a);
    if ((possible & b.bits) === 0) return i32(0);
    if ((possible & ~b.bits) === 0) return a;
    if (a.operator === "and" && a.args[1].bits !== undefined) return a.args[0].and(a.args[1].and(b));
    const unseen = a.operator === "or" ? a.args.findIndex((arg) => (possibleBits(arg) & (b.bits as number)) === 0) : -1;
    return unseen < 0 ? undefined : a.args[1 - unseen].and(b);
  },
  or: (a, b) => (a === b || b.bits === 0 ? a : b.bits === allOnes(a) ? b : signedShift(a, b)),
  xor(a, b) {
    if (b.bits !== undefined && a.operator === "xor" && a.args[1].bits !== undefined)
      return a.args[0].xor(a.args[1].xor(b));
    return b.bits === 0 ? a : b.bits === allOnes(a) ? a.not() : a === b ? constant(a.type, 0) : undefined;
  },
  not: (a) =>
    a.operator === "not" ? a.args[0] : a.bits === undefined ? undefined : constant(a.type, a.bits ^ allOnes(a)),
  shl: shift,
  shrU: shift,
  shrS: shift,
  maxU: (a, b) => (a === b || b.bits === 0 ? a : undefined),
  eq: (a, b) => (a === b ? bool(true) : a.type === "bool" ? a.xor(b).not() : undefined),
  // SSE has neither of these two, and a "not" usually folds into what uses it.
  ne: (a, b) => (a.type === "bool" ? a.xor(b) : a.eq(b).not()),
  ltU: (a, b) => b.leU(a).not(),
  leU: (a, b) => (a === b || a.bits === 0 || b.bits === -1 ? bool(true) : undefined),
};

function select(condition: Node, a: Node, b: Node): Value | undefined {
  if (condition.bits !== undefined) return condition.bits ? a : b;
  if (a === b) return a;
  if (condition.operator === "not") return condition.args[0].select(b, a);
  if (a.type !== "bool") return undefined;
  if (a.bits !== undefined) return a.bits ? condition.or(b) : b.and(condition.not());
  if (b.bits !== undefined) return b.bits ? a.or(condition.not()) : a.and(condition);
  return undefined;
}

function bitcast(node: Node, a: Node): Value | undefined {
  if (a.operator === "bitcast") return a.args[0].as(node.type);
  return a.bits === undefined ? undefined : new Value("const", node.type, [], a.bits);
}

function half(index: 0 | 1, a: Node): Value | undefined {
  if (a.operator === "pack") return a.args[index];
  const isProduct = a.operator === "mulWideU" || a.operator === "mulWideS";
  return index === 0 && isProduct ? a.args[0].mul(a.args[1]) : undefined;
}

export function simplify(node: Node): Value | undefined {
  const [a, b, c] = node.args;
  switch (node.operator) {
    case "const":
      return undefined;
    case "leaf":
      if (node.kind === "laneBit" && a.operator === "pack" && a.args.every((word) => word.bits === 0))
        return bool(false);
      if (a?.bits === 0 && node.kind === "ballot") return i64(0);
      return a?.bits === 0 && node.kind === "maximum" ? a : undefined;
    case "select":
      return select(a, b, c);
    case "usually":
      return a.bits === undefined ? (b === c ? b : undefined) : a.bits ? b : c;
    case "bitcast":
      return bitcast(node, a);
    case "low":
      return half(0, a);
    case "high":
      return half(1, a);
    case "pack":
      return a.operator === "low" && b.operator === "high" && a.args[0] === b.args[0] ? a.args[0] : undefined;
    case "mulWideU":
    case "mulWideS":
      return a.bits === 0 || b.bits === 0 ? pack(i32(0), i32(0)) : undefined;
    default:
      return a && isNarrowInteger(a) ? (fold(node) ?? INTEGER_RULES[node.operator]?.(a, b)) : undefined;
  }
}
