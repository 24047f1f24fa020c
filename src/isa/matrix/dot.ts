// Dot products of the elements packed in two registers, added to a third.
import type { Instruction } from "../instruction.ts";
import { field, signedField } from "../semantics/bits.ts";
import { computes } from "../semantics/definition.ts";
import { decodeExactly } from "../semantics/formats.ts";
import type { Operands } from "../semantics/operands.ts";
import { hasBit } from "../semantics/packed.ts";
import { decodeSmall, encodeSmall, smallFormat } from "../semantics/small-floats.ts";
import type { LiftContext, Step } from "../step.ts";
import type { Value } from "../value.ts";

const DOT = /^v_(?:dual_)?dot(\d)(c|acc)?_([a-z]+\d+)_([a-z]+\d+)(?:_(\w+))?$/;

interface Dot {
  count: number;
  /** The destination is the addend. */
  accumulates: boolean;
  result: string;
  types: [string, string];
}

export function liftDot(instruction: Instruction, context: LiftContext): Step[] | undefined {
  const [, count, accumulates, result, first, second = first] = DOT.exec(instruction.mnemonic) ?? [];
  if (!count) return undefined;
  const dot: Dot = { count: Number(count), accumulates: Boolean(accumulates), result, types: [first, second] };
  return computes((operands) => (result.includes("f") ? floatDot : integerDot)(dot, operands))(instruction, context);
}

/** The two 16-bit elements of a source, in the low bits of each value. */
function halves(operands: Operands, source: number, format: "f16" | "bf16" | "b32"): Value[] {
  const { modifiers, instruction } = operands;
  const [word] = operands.readWords(source, 1, format);
  const isInline = ["float", "integer"].includes(operands.operand(source).kind);
  // Without VOP3P's selectors, and for bfloats, an inline constant fills both halves.
  if (isInline && format !== "b32" && (format === "bf16" || instruction.encoding !== "vop3p")) return [word, word];
  if (instruction.encoding !== "vop3p") return [word, word.shrU(16)];
  return [modifiers.opSel, modifiers.opSelHi].map((select) => (hasBit(select, source) ? word.shrU(16) : word));
}

function integerDot({ count, accumulates, result, types }: Dot, operands: Operands): void {
  const { modifiers } = operands;
  const width = 32 / count;
  const [a, b] = types.map((type, source) => {
    const signed = type.startsWith("iu") ? hasBit(modifiers.negLo, source) : type.startsWith("i");
    const extract = signed ? signedField : field;
    if (count === 2) return halves(operands, source, "b32").map((half) => extract(half, 0, 16));
    const [word] = operands.readWords(source, 1);
    return Array.from({ length: count }, (_, at) => extract(word, at * width, width));
  });
  const addend = accumulates ? operands.destinationWord(0) : operands.readWords(2, 1)[0];
  if (!modifiers.clamp) {
    operands.writeWords([a.reduce((sum, element, at) => sum.add(element.mul(b[at])), addend)]);
    return;
  }
  // A double holds the sum exactly, and its conversion saturates.
  const convert = (value: Value, type: "i32" | "f64"): Value =>
    result === "i32" ? value.convertS(type) : value.convertU(type);
  const terms = a.map((element, at) => element.convertS("f64").mul(b[at].convertS("f64")));
  operands.writeWords([
    convert(
      terms.reduce((sum, term) => sum.add(term), convert(addend, "f64")),
      "i32",
    ),
  ]);
}

function floatElements(operands: Operands, source: number, type: string): Value[] {
  const { modifiers, context, instruction } = operands;
  const format = smallFormat(type, context.target);
  if (type !== "f16" && type !== "bf16") {
    const [word] = operands.readWords(source, 1);
    return [0, 8, 16, 24].map((shift) => decodeSmall(format, word.shrU(shift)));
  }
  const { neg, abs } = operands.operand(source);
  return halves(operands, source, type).map((bits, high) => {
    let value = decodeSmall(format, bits);
    if (context.target.family === "gfx90a")
      value = value
        .abs()
        .lt(2 ** (1 - format.bias))
        .select(0, value);
    if (instruction.encoding === "vop3p")
      return hasBit(high ? modifiers.negHi : modifiers.negLo, source) ? value.neg() : value;
    // The accumulating forms take abs for the high element's sign.
    if (/dot2(c|acc)_/.test(instruction.mnemonic)) return (high ? abs : neg) ? value.neg() : value;
    if (abs) value = value.abs();
    return neg ? value.neg() : value;
  });
}

function floatDot({ accumulates, result, types }: Dot, operands: Operands): void {
  const { modifiers } = operands;
  const [a, b] = types.map((type, source) => floatElements(operands, source, type));
  const format = result === "f16" || result === "bf16" ? result : "f32";
  const bits = accumulates ? operands.destinationWord(0) : operands.readBits(2, format);
  // Only the 8-bit forms have a modifier for the addend's magnitude.
  const sign = { neg: hasBit(modifiers.negLo, 2), abs: a.length === 4 && hasBit(modifiers.negHi, 2) };
  const sum = a.reduce(
    (total, element, at) => total.add(element.resize("f64").mul(b[at].resize("f64"))),
    decodeExactly(bits, format, sign).resize("f64"),
  );
  const limited = modifiers.clamp ? sum.gt(0).select(sum.gt(1).select(1, sum), 0) : sum;
  if (format === "f32") operands.writeWords([limited.resize("f32").as("i32")]);
  else operands.write("b16", encodeSmall(smallFormat(format, operands.context.target), limited, {}));
}
