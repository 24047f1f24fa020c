// Floating-point arithmetic, for halves, singles and doubles alike.
import { constant, type Value } from "../value.ts";
import { clampSigned } from "./bits.ts";
import { type Formula, type Operation, type Operations, operation, uniform } from "./definition.ts";
import {
  exponentBias,
  FLOAT_FORMATS,
  type FloatFormat,
  flushDenormal,
  isUnordered,
  maximum,
  maxNumber,
  minimum,
  minNumber,
  PRECISION,
  powerOfTwo,
  quieten,
  splitExponent,
} from "./floats.ts";
import type { Rounding } from "./mode.ts";
import type { Operands } from "./operands.ts";
import { add, fma, multiply, subtract } from "./rounding.ts";
import { decodeSmall, encodeSmall, HALF } from "./small-floats.ts";

type Binary = (a: Value, b: Value) => Value;

/** Gives an f64. */
function scaleByPowerOfTwo(value: Value, exponent: Value, rounding: Rounding): Value {
  if (value.type === "f32") return value.resize("f64").mul(powerOfTwo("f64", clampSigned(exponent, -400, 400)));
  // One factor spans half the range. With the full one last, only the last product can be rounded and still matter.
  const last = clampSigned(exponent, -1022, 1023);
  const middle = clampSigned(exponent.sub(last), -1022, 1023);
  const first = clampSigned(exponent.sub(last).sub(middle), -1022, 1023);
  return [first, middle, last].reduce((product, part) => multiply(product, powerOfTwo("f64", part), rounding), value);
}

function ldexp(format: FloatFormat, value: Value, exponent: Value, rounding: Rounding): Value {
  const general = scaleByPowerOfTwo(value, exponent, rounding);
  if (format === "f16" || rounding !== "nearest") return general;
  const limit = exponentBias(value) - 1;
  const isOneFactor = exponent.add(limit).leU(2 * limit);
  return isOneFactor.usually(value.mul(powerOfTwo(format, exponent)), general.resize(format));
}

/** The old multiply-add rounds its product, and has no denormals whatever the mode. */
function unfusedMultiplyAdd(format: FloatFormat, sources: Value[], rounding: Rounding): Value {
  const [a, b, c] = sources.map((source) => flushDenormal(source, format));
  let product = multiply(a, b, rounding);
  if (format === "f16") product = decodeSmall(HALF, encodeSmall(HALF, product, { rounding }));
  return flushDenormal(add(flushDenormal(product, format), c, rounding), format);
}

function readsOneValueTwice(operands: Operands): boolean {
  const { opSel, opSelHi, src0Sel, dppCtrl, dpp8 } = operands.modifiers;
  const plain = !opSel && [opSelHi, src0Sel, dppCtrl, dpp8].every((modifier) => modifier === undefined);
  return plain && JSON.stringify(operands.operand(0)) === JSON.stringify(operands.operand(1));
}

function median([a, b, c]: Value[]): Value {
  const lesser = minNumber(a, b);
  const anyNaN = isUnordered(a, b).or(c.isNaN());
  return anyNaN.select(minNumber(lesser, c), maxNumber(lesser, minNumber(maxNumber(a, b), c)));
}

function forFormat(format: FloatFormat): Operations {
  const unary = (formula: (a: Value) => Value): Operation => uniform(format, 1, ([a]) => formula(a));
  const ternary = (formula: Formula): Operation => uniform(format, 3, formula, { keepsOtherHalf: true });
  const chain = (first: Binary, second: Binary): Operation => ternary(([a, b, c]) => second(first(a, b), c));
  // The maximum of a value and itself is how compilers quieten a NaN.
  const extreme = (pick: Binary): Operation =>
    uniform(format, 2, ([a, b], _, operands) => (readsOneValueTwice(operands) ? quieten(a) : pick(a, b)));
  // An f32 is too narrow to round a half's multiply-add once.
  const widen = (value: Value): Value => (format === "f16" ? value.resize("f64") : value);
  const fused: Formula = ([a, b, c], rounding) => fma(widen(a), widen(b), widen(c), rounding);
  const unfused: Formula = (sources, rounding) => unfusedMultiplyAdd(format, sources, rounding);
  const belowOne = 1 - 2 ** -PRECISION[format];
  const exponentFormat = format === "f16" ? "i16" : "b32";
  return {
    add: uniform(format, 2, ([a, b], rounding) => add(a, b, rounding)),
    sub: uniform(format, 2, ([a, b], rounding) => subtract(a, b, rounding)),
    subrev: uniform(format, 2, ([a, b], rounding) => subtract(b, a, rounding)),
    mul: uniform(format, 2, ([a, b], rounding) => multiply(a, b, rounding)),
    fma: ternary(fused),
    fmac: uniform(format, 3, fused, { accumulates: true }),
    mad: ternary(unfused),
    mac: uniform(format, 3, unfused, { accumulates: true }),
    min: extreme(minNumber),
    max: extreme(maxNumber),
    minimum: extreme(minimum),
    maximum: extreme(maximum),
    min3: chain(minNumber, minNumber),
    max3: chain(maxNumber, maxNumber),
    minmax: chain(minNumber, maxNumber),
    maxmin: chain(maxNumber, minNumber),
    minimum3: chain(minimum, minimum),
    maximum3: chain(maximum, maximum),
    minimummaximum: chain(minimum, maximum),
    maximumminimum: chain(maximum, minimum),
    med3: ternary(median),
    floor: unary((a) => a.floor()),
    ceil: unary((a) => a.ceil()),
    trunc: unary((a) => a.trunc()),
    rndne: unary((a) => a.nearest()),
    fract: uniform(format, 1, ([a], rounding) => {
      const fraction = subtract(a, a.floor(), rounding);
      return fraction.gt(belowOne).select(belowOne, fraction);
    }),
    ldexp: operation(format, [format, exponentFormat], ([a, b], rounding) => ldexp(format, a, b, rounding)),
    frexp_mant: unary((a) => splitExponent(a).mantissa),
    [`frexp_exp_${format === "f16" ? "i16" : "i32"}`]: operation(
      exponentFormat,
      [format],
      ([a]) => splitExponent(a).exponent,
    ),
  };
}

/** Direct3D 9's rule: zero times anything, even a NaN, is zero. */
const zeroWins = (base: Operation): Operation => ({
  ...base,
  formula: ([a, b, ...rest], rounding, operands) => {
    const zero = a.eq(0).or(b.eq(0));
    return base.formula([zero.select(0, a), zero.select(0, b), ...rest], rounding, operands);
  },
});

/** Chooses among three results by the axis, x, y or z, along which the direction is longest. */
const cubeFace = (results: (x: Value, y: Value, z: Value) => Value[]): Operation =>
  uniform("f32", 3, ([x, y, z]) => {
    const [alongX, alongY, alongZ] = results(x, y, z);
    const isZ = z.abs().ge(x.abs()).and(z.abs().ge(y.abs()));
    return isZ.select(alongZ, y.abs().ge(x.abs()).select(alongY, alongX));
  });

export function floatOperations(): Operations {
  const table: Operations = {};
  for (const format of FLOAT_FORMATS)
    for (const [name, definition] of Object.entries(forFormat(format))) table[`v_${name}_${format}`] = definition;
  for (const name of ["mul", "mad", "mac", "fma", "fmac"])
    table[`v_${name}_legacy_f32`] = zeroWins(table[`v_${name}_f32`]);
  for (const name of ["mad", "fma"])
    table[`v_${name}_legacy_f16`] = { ...table[`v_${name}_f16`], keepsOtherHalf: false };

  const negateIfBelowZero = (test: Value, value: Value): Value => test.lt(0).select(value.neg(), value);
  return {
    ...table,
    v_cubeid_f32: cubeFace((...axes) =>
      axes.map((axis, index) => axis.lt(0).select(constant("f32", 2 * index + 1), 2 * index)),
    ),
    v_cubesc_f32: cubeFace((x, _, z) => [negateIfBelowZero(x, z.neg()), x, negateIfBelowZero(z, x)]),
    v_cubetc_f32: cubeFace((_, y, z) => [y.neg(), negateIfBelowZero(y, z), y.neg()]),
    v_cubema_f32: cubeFace((...axes) => axes.map((axis) => axis.mul(2))),
  };
}
