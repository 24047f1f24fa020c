// The three helpers around the Newton-Raphson steps of a correctly rounded division. `scale` moves the operands away
// from overflow and denormals, `lastStep` refines once more and undoes the scaling, and `fixup` handles special
// values.
import { VCC } from "../registers.ts";
import { constant, type Value } from "../value.ts";
import { computes, type Lifter, type Lifters, type Operation, type Operations, uniform } from "./definition.ts";
import {
  areWithinExponent,
  biasedExponent,
  type FloatFormat,
  isInfinite,
  quieten,
  SMALLEST_NORMAL,
  topWord,
} from "./floats.ts";
import { decodeExactly } from "./formats.ts";
import { type Rounding, roundingOf } from "./mode.ts";
import { fma } from "./rounding.ts";
import { reciprocal } from "./transcendental.ts";

/** All but `factor` are exponents or their differences. Two `moderate` operands need no care at all. */
const LIMITS = {
  f32: { factor: 2 ** 64, nearOverflow: 96, tinyNumerator: 23, underflow: -150, moderate: 47 },
  f64: { factor: 2 ** 128, nearOverflow: 768, tinyNumerator: 53, underflow: -1075, moderate: 383 },
};

const exponentGap = (numerator: Value, denominator: Value): Value =>
  biasedExponent(numerator).sub(biasedExponent(denominator));

/** `value` is one of the other two. The bool says whether the last step must undo the scaling. */
function scale(format: "f32" | "f64", value: Value, denominator: Value, numerator: Value): [Value, Value] {
  const { factor, nearOverflow, tinyNumerator, moderate } = LIMITS[format];
  const hugeQuotient = exponentGap(numerator, denominator).geS(nearOverflow);
  const tinyQuotient = numerator
    .abs()
    .mul(1 / SMALLEST_NORMAL[format])
    .lt(denominator.abs());
  const hugeDenominator = denominator.abs().gt(1 / SMALLEST_NORMAL[format]);
  const tinyOperand = biasedExponent(denominator).eq(0).or(biasedExponent(numerator).leS(tinyNumerator));

  const [up, down] = [constant(format, factor), constant(format, 1 / factor)];
  const isDenominator = value.eq(denominator);
  const forTinyQuotient = hugeDenominator.select(isDenominator.select(down, 1), isDenominator.select(1, up));
  const forBoth = hugeDenominator.select(down, tinyOperand.select(up, 1));
  const chosen = hugeQuotient.select(isDenominator.select(up, 1), tinyQuotient.select(forTinyQuotient, forBoth));
  const anyZero = numerator.eq(0).or(denominator.eq(0));
  const rescales = hugeQuotient.or(tinyQuotient).and(anyZero.not());
  const easy = areWithinExponent(moderate, numerator, denominator);
  return [easy.usually(value, anyZero.select(NaN, value.mul(chosen))), easy.usually(0, rescales)];
}

function lastStep(format: "f32" | "f64", [a, b, quotient]: Value[], rescales: Value, rounding: Rounding): Value {
  const { factor } = LIMITS[format];
  const plain = fma(a, b, quotient, rounding);
  // Scaling `plain` down to a denormal would round it twice, so the part that survives is set aside first.
  const coarse = quotient.mul(1 / factor);
  const shrunk = a.fma(b, quotient.sub(coarse.mul(factor))).fma(1 / factor, coarse);
  const rescaled = quotient.abs().ge(1).select(plain.mul(factor), shrunk);
  return rescales.not().usually(plain, rescales.select(rescaled, plain));
}

/** What LLVM's expansion of a division hands to `fixup`. With that, the whole is IEEE's division for all inputs. */
function compiledQuotient(format: "f32" | "f64", numerator: Value, denominator: Value): Value {
  const [divisor] = scale(format, denominator, denominator, numerator);
  const [dividend, rescales] = scale(format, numerator, denominator, numerator);
  const refine = (inverse: Value): Value => divisor.neg().fma(inverse, 1).fma(inverse, inverse);
  const residue = (quotient: Value): Value => divisor.neg().fma(quotient, dividend);
  const inverse = format === "f32" ? refine(reciprocal(format, divisor)) : refine(refine(reciprocal(format, divisor)));
  const guess = dividend.mul(inverse);
  const quotient = format === "f32" ? residue(guess).fma(inverse, guess) : guess;
  return lastStep(format, [residue(quotient), inverse, quotient], rescales, "nearest");
}

const liftScale = (format: "f32" | "f64"): Lifter =>
  computes((operands) => {
    const [value, denominator, numerator] = [0, 1, 2].map((source) => operands.read(source, format));
    const [scaled, rescales] = scale(format, value, denominator, numerator);
    operands.write(format, scaled);
    operands.writeMask(operands.instruction.operands[1], rescales);
  }, 2);

const liftLastStep = (format: "f32" | "f64"): Lifter =>
  computes((operands) => {
    const sources = [0, 1, 2].map((source) => decodeExactly(operands.readBits(source, format), format));
    operands.write(format, lastStep(format, sources, operands.wave.laneBit(VCC), roundingOf(operands.context, format)));
  });

const fixup = (format: FloatFormat, keepsOtherHalf = true): Operation =>
  uniform(
    format,
    3,
    ([quotient, denominator, numerator], _, { wave }) => {
      if (format !== "f16" && wave.isSame?.(quotient, compiledQuotient(format, numerator, denominator)))
        return numerator.div(denominator);
      const infinite = denominator.eq(0).or(isInfinite(numerator));
      const zero = numerator.eq(0).or(isInfinite(denominator));
      let magnitude = quotient.abs();
      if (format !== "f16") {
        const gap = exponentGap(numerator, denominator);
        // A step that overflowed leaves a NaN.
        const overflows = quotient.isNaN().and(gap.geS(LIMITS[format].nearOverflow));
        magnitude = gap.ltS(LIMITS[format].underflow).select(0, overflows.select(Infinity, magnitude));
      }
      const negative = topWord(numerator).xor(topWord(denominator)).ltS(0);
      const withSign = (value: Value): Value => negative.select(value.neg(), value);
      const signed = withSign(infinite.select(Infinity, zero.select(0, magnitude)));
      const result = infinite.and(zero).select(constant(signed.type, NaN).abs().neg(), signed);
      const input = numerator.isNaN().select(numerator, denominator);
      const easy = areWithinExponent(LIMITS[format === "f64" ? "f64" : "f32"].moderate, numerator, denominator);
      return easy.usually(withSign(quotient.abs()), input.isNaN().select(quieten(input), result));
    },
    { keepsOtherHalf },
  );

export const divisionOperations = (): Operations => ({
  v_div_fixup_legacy_f16: fixup("f16", false),
  v_div_fixup_f16: fixup("f16"),
  v_div_fixup_f32: fixup("f32"),
  v_div_fixup_f64: fixup("f64"),
});

export const divisionLifters = (): Lifters => ({
  v_div_scale_f32: liftScale("f32"),
  v_div_scale_f64: liftScale("f64"),
  v_div_fmas_f32: liftLastStep("f32"),
  v_div_fmas_f64: liftLastStep("f64"),
});
