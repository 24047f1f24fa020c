// Reciprocals, roots, exponentials and sines. The hardware promises about one unit in the last place; so do these.
import { callPerLane, constant, f64, type Value } from "../value.ts";
import { type Operations, operation, uniform } from "./definition.ts";
import { biasedExponent, clampFloat, FLOAT_FORMATS, powerOfTwo } from "./floats.ts";

const polynomial = (x: Value, degree: number, coefficient: (power: number) => number): Value => {
  let sum = f64(coefficient(degree));
  for (let power = degree - 1; power >= 0; power--) sum = sum.mul(x).add(coefficient(power));
  return sum;
};

const factorial = (n: number): number => (n < 2 ? 1 : n * factorial(n - 1));

// The next four take and give f64 values that hold singles, and are right to about 2 ** -30.
function exp2(power: Value): Value {
  const x = clampFloat(power, -200, 200);
  const whole = x.nearest();
  const series = polynomial(x.sub(whole), 8, (n) => Math.LN2 ** n / factorial(n));
  return series.mul(powerOfTwo("f64", whole.convertS("i32")));
}

function log2(x: Value): Value {
  const exponent = biasedExponent(x.mul(Math.SQRT2)).sub(1023);
  const mantissa = x.mul(powerOfTwo("f64", exponent.neg()));
  const ratio = mantissa.sub(1).div(mantissa.add(1));
  const series = polynomial(ratio.mul(ratio), 5, (n) => 2 / Math.LN2 / (2 * n + 1)).mul(ratio);
  const special = x.eq(0).select(-Infinity, x.lt(0).select(NaN, x));
  return x
    .gt(0)
    .and(x.lt(Infinity))
    .select(series.add(exponent.convertS("f64")), special);
}

/** For at most a quarter of a turn either way. */
const sineNearZero = (turns: Value): Value =>
  polynomial(turns.mul(turns), 6, (n) => ((-1) ** n * (2 * Math.PI) ** (2 * n + 1)) / factorial(2 * n + 1)).mul(turns);

function sine(turns: Value): Value {
  const rest = turns.sub(turns.nearest());
  const mirrored = rest.lt(0).select(f64(-0.5), 0.5).sub(rest);
  return turns.eq(0).select(turns, sineNearZero(rest.abs().gt(0.25).select(mirrored, rest)));
}

const cosine = (turns: Value): Value => sineNearZero(f64(0.25).sub(turns.sub(turns.nearest()).abs()));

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
    v_trig_preop_f64: operation("f64", ["f64", "b32"], ([a, segment]) =>
      callPerLane("f64", twoOverPiSegment, biasedExponent(a), segment),
    ),
  };
  const reciprocal = (a: Value): Value => constant(a.type, 1).div(a);
  for (const format of FLOAT_FORMATS) {
    table[`v_rcp_${format}`] = uniform(format, 1, ([a]) => reciprocal(a));
    table[`v_sqrt_${format}`] = uniform(format, 1, ([a]) => a.sqrt());
    table[`v_rsq_${format}`] = uniform(format, 1, ([a]) => reciprocal(a.sqrt()));
    if (format === "f64") continue;
    for (const [name, formula] of Object.entries({ exp: exp2, log: log2, sin: sine, cos: cosine }))
      table[`v_${name}_${format}`] = uniform(format, 1, ([a]) => formula(a.resize("f64")).resize("f32"));
  }
  return table;
}
