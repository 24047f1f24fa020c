// Conversions to and from the 8-, 6- and 4-bit floats, with scaling and stochastic rounding. Their names are parsed.
import type { Value } from "../value.ts";
import { packFields, unpackFields } from "./bits.ts";
import { computes, type Lifter } from "./definition.ts";
import { biasedExponent, powerOfTwo } from "./floats.ts";
import { decode, encode, type Format, widthOf } from "./formats.ts";
import { nextRandom } from "./integer.ts";
import { saturatesOverflow } from "./mode.ts";
import type { Operands } from "./operands.ts";
import { decodeSmall, encodeSmall, OPEN_FORMATS, smallFormat } from "./small-floats.ts";

interface Conversion {
  small: string;
  wide: Format;
  count: number;
  scaled: boolean;
  stochastic: boolean;
  /** Two sources give alternate elements. */
  interleaved: boolean;
}

/** Only the exponent of a scale counts. Gives an f64. */
function readScale(operands: Operands, source: number): Value {
  const exponent = biasedExponent(operands.readBits(source, "f32").as("f32"));
  return exponent.eq(255).select(NaN, powerOfTwo("f64", exponent.sub(127)));
}

function readElements(operands: Operands, source: number, format: Format, count: number): Value[] {
  if (count === 1) return [operands.read(source, format)];
  const width = widthOf(format);
  const fields = unpackFields(operands.readWords(source, (count * width) / 32, format), width, count);
  return fields.map((bits) => decode(operands.context, bits, format, operands.operand(source)));
}

/** The words that hold the small elements; if they fill less than one, from bit 0 of the first. */
function readSmallWords(operands: Operands, bits: number, scaled: boolean): Value[] {
  if (bits > 32) return operands.readWords(0, bits / 32);
  if (bits === 16) return [operands.read(0, "b16")];
  const opSel = (operands.modifiers.opSel ?? 0) & 3;
  // The unscaled instructions hold the byte's number with its two bits exchanged.
  const byte = scaled ? opSel : (opSel >> 1) | ((opSel & 1) << 1);
  return [operands.read(0, "b32").shrU(byte * 8)];
}

const widen = ({ small, wide, count, scaled }: Conversion): Lifter =>
  computes((operands) => {
    const format = smallFormat(small, operands.context.target);
    const words = readSmallWords(operands, format.width * count, scaled);
    const results = unpackFields(words, format.width, count)
      .map((bits) => decodeSmall(format, bits))
      .map((value) => (scaled ? value.resize("f64").mul(readScale(operands, 1)) : value));
    if (count === 1 && wide !== "f32") operands.write(wide, results[0], true);
    else {
      const encoded = results.map((value) => encode(operands.context, value, wide));
      operands.writeWords(packFields(encoded, widthOf(wide)));
    }
  });

function readWideElements(operands: Operands, { wide, count, interleaved }: Conversion): Value[] {
  if (!interleaved) return readElements(operands, 0, wide, count);
  const odd = readElements(operands, 1, wide, count / 2);
  return readElements(operands, 0, wide, count / 2).flatMap((even, index) => [even, odd[index]]);
}

const narrow = (conversion: Conversion): Lifter =>
  computes((operands) => {
    const { context, instruction, modifiers } = operands;
    const format = smallFormat(conversion.small, context.target);
    const saturation = format.width === 8 && format.specials !== "fnuz" ? "all" : "finite";
    const saturate = saturatesOverflow(context) ? saturation : undefined;
    const scaleSource = conversion.interleaved || conversion.stochastic ? 2 : 1;
    let noise = conversion.stochastic ? operands.read(1, "b32") : undefined;
    const results = readWideElements(operands, conversion).map((element) => {
      const value = conversion.scaled ? element.resize("f64").div(readScale(operands, scaleSource)) : element;
      const bits = encodeSmall(format, value, { rounding: noise, saturate });
      noise &&= nextRandom(noise);
      return bits;
    });
    const words = packFields(results, format.width);
    const bits = format.width * conversion.count;
    if (bits > 32) operands.writeWords(words);
    else if (bits === 16) operands.writeField(words[0], operands.isHigh(instruction.operands[0], 3) ? 16 : 0, 16);
    else operands.writeField(words[0], ((modifiers.opSel ?? 0) >> 2) * 8, 8);
  });

const NAME = /^v_cvt_(scalef32_)?(sr_)?(pk_|pk32_|2xpk16_)?(f32|b?f16|[bf][fp][468])_(f32|b?f16|[bf][fp][468])$/;

export function findSmallConversion(mnemonic: string): Lifter | undefined {
  const match = NAME.exec(mnemonic);
  if (!match) return undefined;
  const [, scaled, stochastic, packing, to, from] = match;
  const widens = /\D[468]$/.test(from);
  const conversion: Conversion = {
    small: widens ? from : to,
    wide: (widens ? to : from) as Format,
    count: packing === undefined ? 1 : packing === "pk_" ? 2 : 32,
    scaled: scaled !== undefined,
    stochastic: stochastic !== undefined,
    interleaved: packing === "2xpk16_" || (packing === "pk_" && from === "f32" && !stochastic),
  };
  if (!(conversion.small in OPEN_FORMATS)) return undefined;
  return widens ? widen(conversion) : narrow(conversion);
}
