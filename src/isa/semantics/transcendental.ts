// Reciprocals, roots, exponentials and sines. The hardware promises about one unit in the last place; so do these.
import { callPerLane, constant, f32, f64, type Value } from "../value.ts";
import { type Operation, type Operations, operation, uniform } from "./definition.ts";
import {
  biasedExponent,
  clampFloat,
  FLOAT_FORMATS,
  type FloatFormat,
  flushDenormal,
  powerOfTwo,
  quieten,
  SMALLEST_NORMAL,
} from "./floats.ts";

/** But for the sines, these instructions have no f32 denormals, whatever the mode. */
const flushSingle = (format: FloatFormat, value: Value): Value =>
  format === "f32" ? flushDenormal(value, format) : value;

const inverse = (a: Value): Value => constant(a.type, 1).div(a);

export const reciprocal = (format: FloatFormat, a: Value): Value =>
  flushSingle(format, inverse(flushSingle(format, a)));
export const squareRoot = (format: FloatFormat, a: Value): Value => flushSingle(format, a).sqrt();

/** Taking the root last halves the first rounding's error, which keeps the sum within one unit. */
function inverseRoot(a: Value): Value {
  const quick = inverse(a).sqrt();
  const isModerate = a.ge(SMALLEST_NORMAL.f32).and(a.le(1 / SMALLEST_NORMAL.f32));
  const wide = inverse(flushDenormal(a, "f32").resize("f64").sqrt()).resize("f32");
  return isModerate.usually(quick, isModerate.select(quick, wide));
}

/** By Estrin's scheme, whose chains of dependent steps are short. */
function polynomial(x: Value, degree: number, coefficient: (power: number) => number): Value {
  let terms = Array.from({ length: degree + 1 }, (_, power) => f64(coefficient(power)));
  for (let base = x; terms.length > 1; base = base.mul(base)) {
    terms = terms.flatMap((term, at, all) => (at % 2 ? [] : (all[at + 1]?.fma(base, term) ?? term)));
  }
  return terms[0];
}

const factorial = (n: number): number => (n < 2 ? 1 : n * factorial(n - 1));

// The next four take singles. They work on doubles, and are right to about 2 ** -30 before they round.
function exp2(power: Value): Value {
  const x = clampFloat(power, -200, 200);
  const whole = x.nearest();
  const series = polynomial(x.sub(whole).resize("f64"), 8, (n) => Math.LN2 ** n / factorial(n));
  return series.mul(powerOfTwo("f64", whole.convertS("i32"))).resize("f32");
}

/** A denormal counts as zero. */
function log2(x: Value): Value {
  // The mantissa lies from the root of a half to the root of two.
  const exponent = x.as("i32").sub(f32(Math.SQRT1_2).as("i32")).shrS(23);
  const mantissa = x.as("i32").sub(exponent.shl(23)).as("f32").resize("f64");
  const ratio = mantissa.sub(1).div(mantissa.add(1));
  const series = polynomial(ratio.mul(ratio), 5, (n) => 2 / Math.LN2 / (2 * n + 1));
  const result = series.fma(ratio, exponent.convertS("f64")).resize("f32");
  const special = x
    .abs()
    .lt(SMALLEST_NORMAL.f32)
    .select(-Infinity, x.lt(0).select(NaN, quieten(x)));
  const isOrdinary = x.ge(SMALLEST_NORMAL.f32).and(x.lt(Infinity));
  return isOrdinary.usually(result, isOrdinary.select(result, special));
}

/** For at most a quarter of a turn either way. */
const sineNearZero = (turns: Value): Value =>
  polynomial(turns.mul(turns), 6, (n) => ((-1) ** n * (2 * Math.PI) ** (2 * n + 1)) / factorial(2 * n + 1))
    .mul(turns)
    .resize("f32");

function sine(turns: Value): Value {
  const rest = turns.sub(turns.nearest());
  const mirrored = rest.lt(0).select(f32(-0.5), 0.5).sub(rest);
  return turns.eq(0).select(turns, sineNearZero(rest.abs().gt(0.25).select(mirrored, rest).resize("f64")));
}

const cosine = (turns: Value): Value => sineNearZero(f64(0.25).sub(turns.sub(turns.nearest()).abs().resize("f64")));

/** The hardware's table holds this many bits of 2 / pi. */
const TABLE_BITS = 1201n;
let twoOverPi: bigint | undefined;

/** By Machin's formula. */
function computeTwoOverPi(): bigint {
  const one = 1n << (TABLE_BITS + 64n);
  const arctanOfInverse = (n: bigint): bigint => {
    let sum = 0n;
    for (let k = 1n, power = one / n; power !== 0n; k += 2n, power /= -n * n) sum += power / k;
    return sum;
  };
  return (one << (TABLE_BITS + 1n)) / (16n * arctanOfInverse(5n) - 4n * arctanOfInverse(239n));
}

/** 53 bits of 2 / pi at their own weight, after those that a number with this exponent turns into whole turns. */
function twoOverPiSegment(exponent: number, segment: number): number {
  twoOverPi ??= computeTwoOverPi();
  const end = (segment & 31) * 53 + Math.max(exponent - 1077, 0) + 53;
  const bits = BigInt.asUintN(53, (twoOverPi << BigInt(end)) >> TABLE_BITS);
  const scale = (exponent >= 1968 ? 128 : 0) - end;
  const belowDenormals = Math.max(-1074 - scale, 0);
  return Number(bits >> BigInt(belowDenormals)) * 2 ** (scale + belowDenormals);
}

export function transcendentalOperations(): Operations {
  const table: Operations = {
    v_rcp_iflag_f32: uniform("f32", 1, ([a]) => inverse(a)),
    v_trig_preop_f64: operation("f64", ["f64", "b32"], ([a, segment]) =>
      callPerLane("f64", twoOverPiSegment, biasedExponent(a), segment),
    ),
  };
  for (const format of FLOAT_FORMATS) {
    const unary = (formula: (a: Value) => Value): Operation => uniform(format, 1, ([a]) => formula(a));
    table[`v_rcp_${format}`] = unary((a) => reciprocal(format, a));
    table[`v_sqrt_${format}`] = unary((a) => squareRoot(format, a));
    table[`v_rsq_${format}`] = unary((a) => (format === "f32" ? inverseRoot(a) : inverse(a.sqrt())));
    if (format === "f64") continue;
    table[`v_exp_${format}`] = unary((a) => flushSingle(format, exp2(a)));
    table[`v_log_${format}`] = unary(log2);
    table[`v_sin_${format}`] = unary(sine);
    table[`v_cos_${format}`] = unary(cosine);
  }
  return table;
}
