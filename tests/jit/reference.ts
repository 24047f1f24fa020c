// Random integer expressions, each with its value as BigInt arithmetic gives it.
import fc from "fast-check";
import { i32, pack } from "../../src/isa/value.ts";

const { asIntN, asUintN } = BigInt;
export const word = fc.oneof(
  fc.constantFrom(0, 1, -1, 2, 8, 16, 31, 32, 33, 63, 64, 255, 0xffff, 2 ** 31 - 1, -(2 ** 31)),
  fc.integer(),
);

const min = (a, b) => (a - b < 0n ? a : b);
const max = (a, b) => a + b - min(a, b);
const arithmetic = (width) => ({
  add: (a, b) => a + b,
  sub: (a, b) => a - b,
  mul: (a, b) => a * b,
  and: (a, b) => a & b,
  or: (a, b) => a | b,
  xor: (a, b) => a ^ b,
  minS: min,
  maxS: max,
  minU: (a, b) => min(asUintN(width, a), asUintN(width, b)),
  maxU: (a, b) => max(asUintN(width, a), asUintN(width, b)),
});
const shifts = (width) => ({
  shl: (a, n) => a << (n & BigInt(width - 1)),
  shrS: (a, n) => a >> (n & BigInt(width - 1)),
  shrU: (a, n) => asUintN(width, a) >> (n & BigInt(width - 1)),
});
const tests = (width) => ({
  eq: (a, b) => a === b,
  ne: (a, b) => a !== b,
  ltS: (a, b) => a < b,
  leS: (a, b) => a <= b,
  ltU: (a, b) => asUintN(width, a) < asUintN(width, b),
  leU: (a, b) => asUintN(width, a) <= asUintN(width, b),
});
const digits = (width, a) => asUintN(width, a).toString(2).padStart(width, "0");
const counts = (width) => ({
  clz: (a) => BigInt(`${digits(width, a)}1`.indexOf("1")),
  ctz: (a) => BigInt(width - `1${digits(width, a)}`.lastIndexOf("1")),
  popcount: (a) => BigInt(digits(width, a).replaceAll("0", "").length),
});
const unary = { not: (a) => ~a, neg: (a) => -a };

/** `width` is that of the result, or 0 for a bool. */
const applying = (width, table, ...operands) =>
  fc.tuple(fc.constantFrom(...Object.keys(table)), ...operands).map(([name, ...args]) => ({
    build(wave) {
      const [first, ...rest] = args.map((arg) => arg.build(wave));
      return name === "pack" ? pack(first, rest[0]) : first[name](...rest);
    },
    evaluate(inputs) {
      const result = table[name](...args.map((arg) => arg.evaluate(inputs)));
      return width ? asIntN(width, result) : result;
    },
    toString: () => `${name}(${args.join(", ")})`,
  }));

const leaf = (text, build, evaluate) => ({
  build,
  evaluate: (inputs) => BigInt(evaluate(inputs)),
  toString: () => text,
});
const literal = (value) =>
  leaf(
    `${value}`,
    () => i32(value),
    () => value,
  );
const register = (file) =>
  fc.nat(1).map((index) =>
    leaf(
      file + index,
      (wave) => wave[file](index),
      (inputs) => inputs[file](index),
    ),
  );
const leaves = fc.oneof(
  register("vgpr"),
  register("sgpr"),
  word.map(literal),
  fc.constant(
    leaf(
      "lane",
      (wave) => wave.laneId(),
      ({ lane }) => lane,
    ),
  ),
);

const choose = { select: (condition, a, b) => (condition ? a : b) };
const joined = { pack: (low, high) => asUintN(32, low) | (high << 32n) };
const products = { mulWideS: (a, b) => a * b, mulWideU: (a, b) => asUintN(32, a) * asUintN(32, b) };
const logic = { and: (a, b) => a && b, or: (a, b) => a || b, xor: (a, b) => a !== b, eq: (a, b) => a === b };

function expressions(depth) {
  if (depth === 0) {
    return { narrow: leaves, wide: applying(64, joined, leaves, leaves), bool: applying(0, tests(32), leaves, leaves) };
  }
  const { narrow, wide, bool } = expressions(depth - 1);
  const integer = (width, same) => [
    same,
    applying(width, arithmetic(width), same, same),
    applying(width, shifts(width), same, narrow),
    applying(width, unary, same),
    applying(width, choose, bool, same, same),
  ];
  return {
    narrow: fc.oneof(
      ...integer(32, narrow),
      applying(32, counts(32), narrow),
      applying(32, counts(64), wide),
      applying(32, { low: (a) => a, high: (a) => a >> 32n }, wide),
    ),
    wide: fc.oneof(...integer(64, wide), applying(64, joined, narrow, narrow), applying(64, products, narrow, narrow)),
    bool: fc.oneof(
      applying(0, tests(32), narrow, narrow),
      applying(0, tests(64), wide, wide),
      applying(0, logic, bool, bool),
      applying(0, { not: (a) => !a }, bool),
      applying(0, choose, bool, bool, bool),
    ),
  };
}

export const wideExpression = expressions(3).wide;

const constants = (...values) => fc.constantFrom(...values).map(literal);
const { add, sub, mul, and, or, xor, minS, minU, maxS, maxU } = arithmetic(32);

/** What compilers make of indexes and addresses. */
function indexes(depth) {
  const inner = depth === 0 ? register("vgpr") : fc.oneof(register("vgpr"), indexes(depth - 1).narrow);
  const factor = constants(-4, -1, 1, 2, 3, 12, 2 ** 19, 2 ** 28 + 1);
  const count = constants(1, 2, 3, 4, 6, 10, 20, 28, 31, 33);
  const mask = constants(1, 3, 15, 16, 60, 63, 64, 240, 1023, -4, -16, -64, -256, 2 ** 31 - 1, -(2 ** 31));
  const other = fc.oneof(register("sgpr"), inner, leaves);
  const test = fc.oneof(applying(0, tests(32), inner, other), applying(0, tests(32), other, inner));
  const pair = applying(64, joined, inner, other);
  const wide = fc.oneof(
    applying(64, products, inner, factor),
    applying(64, { add, sub }, pair, applying(64, joined, other, other)),
    applying(64, shifts(64), pair, count),
  );
  const narrow = fc.oneof(
    applying(32, { add, sub, or }, inner, other),
    applying(32, { minS, minU, maxS, maxU }, inner, other),
    applying(32, { mul }, inner, factor),
    applying(32, shifts(32), inner, count),
    applying(32, { and, or, xor }, inner, mask),
    applying(32, unary, inner),
    applying(32, choose, test, inner, other),
    applying(32, { low: (a) => a, high: (a) => a >> 32n }, wide),
  );
  const bool = fc.oneof(test, applying(0, logic, test, test), applying(0, tests(64), pair, wide));
  return { narrow, bool };
}

export const { narrow: indexExpression, bool: indexTest } = indexes(1);
