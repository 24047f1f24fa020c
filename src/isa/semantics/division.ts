// The three helpers around the Newton-Raphson steps of a correctly rounded division. `scale` moves the operands away
// from overflow and denormals, `fmas` takes the last step and undoes the scaling, and `fixup` handles special values.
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
import { roundingOf } from "./mode.ts";
import { fma } from "./rounding.ts";

/** All but `factor` are exponents or their differences. Two `moderate` operands need no care at all. */
const LIMITS = {
  f32: { factor: 2 ** 64, nearOverflow: 96, tinyNumerator: 23, underflow: -150, moderate: 47 },
  f64: { factor: 2 ** 128, nearOverflow: 768, tinyNumerator: 53, underflow: -1075, moderate: 383 },
};

const exponentGap = (numerator: Value, denominator: Value): Value =>
  biasedExponent(numerator).sub(biasedExponent(denominator));

const scale = (format: "f32" | "f64"): Lifter =>
  computes((operands) => {
    const { factor, nearOverflow, tinyNumerator, moderate } = LIMITS[format];
    const [value, denominator, numerator] = [0, 1, 2].map((source) => operands.read(source, format));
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
    operands.write(format, easy.usually(value, anyZero.select(NaN, value.mul(chosen))));
    operands.writeMask(operands.instruction.operands[1], easy.usually(0, rescales));
  }, 2);

const fusedStep = (format: "f32" | "f64"): Lifter =>
  computes((operands) => {
    const { factor } = LIMITS[format];
    const [a, b, quotient] = [0, 1, 2].map((source) => decodeExactly(operands.readBits(source, format), format));
    const plain = fma(a, b, quotient, roundingOf(operands.context, format));
    // Scaling `plain` down to a denormal would round it twice, so the part that survives is set aside first.
    const coarse = quotient.mul(1 / factor);
    const shrunk = a.fma(b, quotient.sub(coarse.mul(factor))).fma(1 / factor, coarse);
    const rescaled = quotient.abs().ge(1).select(plain.mul(factor), shrunk);
    const rescales = operands.wave.laneBit(VCC);
    operands.write(format, rescales.not().usually(plain, rescales.select(rescaled, plain)));
  });

const fixup = (format: FloatFormat, keepsOtherHalf = true): Operation =>
  uniform(
    format,
    3,
    ([quotient, denominator, numerator]) => {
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
  v_div_scale_f32: scale("f32"),
  v_div_scale_f64: scale("f64"),
  v_div_fmas_f32: fusedStep("f32"),
  v_div_fmas_f64: fusedStep("f64"),
});
