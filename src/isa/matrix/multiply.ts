// MFMA, SMFMAC, WMMA and SWMMAC: from the mnemonic and modifiers to a `Product`.
import type { Instruction, Operand } from "../instruction.ts";
import { smallFormat } from "../semantics/small-floats.ts";
import type { LiftContext, RegisterRange, Step } from "../step.ts";
import { f32, f64, i32, type Value } from "../value.ts";
import { type Element, F32, F64, integer, resultElement, scaleFactor, smallFloat, XF32 } from "./elements.ts";
import { mfmaInput, mfmaOutput, wmmaInput, wmmaOutput } from "./layouts.ts";
import { type Matrix, type Product, SCALE_BLOCK, type Shape, type Words } from "./product.ts";

const PRODUCT = /^v_(mfma|smfmac|wmma|swmmac)_(?:scale_)?(\w+?)_(\d+)x\d+x(\d+)_?(?:\d+b_)?(\w+?)(?:_(fp8|bf8)|_1k)?$/;
const SELECTABLE_FLOATS = ["fp8", "bf8", "fp6", "bf6", "fp4"];

const bitOf = (bits: number | undefined, at: number): number => ((bits ?? 0) >> at) & 1;
const registersOf = (operand: Operand): RegisterRange | undefined =>
  operand.kind === "vgpr" ? { first: operand.index, count: operand.count } : undefined;
const constantOf = (operand: Operand): string | undefined =>
  operand.kind === "integer" || operand.kind === "float" ? `${operand.kind} ${operand.value}` : undefined;

export function liftProduct(instruction: Instruction, context: LiftContext): Step[] | undefined {
  const { mnemonic, operands, modifiers } = instruction;
  const [, kind, resultName, side, depth, typeA, typeB = typeA] = PRODUCT.exec(mnemonic) ?? [];
  if (!kind) return undefined;
  const registers = operands.map(registersOf);
  const constants = operands.map(constantOf);
  const [d, a, b, third] = registers;
  const sparse = kind.startsWith("s");
  if (!d || !a || !b || (sparse && !third) || registers.some((range, at) => !range && !constants[at])) return undefined;

  const isMfma = instruction.encoding === "mfma";
  const result = resultElement(resultName, Boolean(modifiers.clamp));
  const m = Number(side);
  const shape: Shape = { m, k: Number(depth), blocks: isMfma ? (d.count * 64 * 32) / (result.bits * m * m) : 1 };
  const type = resultName === "i32" || typeA === "f32" ? "f32" : "f64";
  const signed = signsOf(instruction, context, resultName);

  const [left, right] = [typeA, typeB].map((name, source): Matrix => {
    const { bits, read } = inputElement(name, source, instruction, context);
    const length = sparse && source === 0 ? shape.k / 2 : shape.k;
    const broadcasts = isMfma && !sparse && !/^f(64|8f6f4)$/.test(typeA);
    return {
      register: (source ? b : a).first,
      bits,
      length,
      layout: (isMfma ? mfmaInput : wmmaInput)({ ...shape, k: length }, bits, context),
      actualLane: broadcasts ? (lane) => broadcastLane(lane, source, instruction) : undefined,
      value(words, element) {
        const value = signed(read(words, element), source, element);
        return value.type === "i32" ? value.convertS(type) : value.resize(type);
      },
    };
  });
  const addend = operands[sparse ? 0 : 3];
  const product: Product = {
    form: `${mnemonic} ${context.target.name} ${context.waveSize} ${JSON.stringify(modifiers)} ${constants}`,
    shape,
    type,
    hasExactTerms: typeA !== "f32" && typeA !== "f64",
    a: left,
    b: right,
    c: {
      register: registersOf(addend)?.first,
      bits: result.bits,
      length: m,
      layout: isMfma ? mfmaOutput(shape, result.bits) : wmmaOutput(result.bits, bitOf(modifiers.opSel, 2), context),
      value(words, element) {
        const value = signed(constantAddend(addend, resultName, result) ?? result.read(words, element), 2, 0);
        return value.type === "i32" ? value : value.resize(type);
      },
    },
    d: d.first,
    start: result.start,
    finish: result.finish,
  };
  if (sparse && third) product.indices = indicesOf(third, left, instruction);
  if (operands.length > 4) product.scales = [scalesOf(0, shape, instruction), scalesOf(1, shape, instruction)];
  // A 16-bit result may share its register with a half that stays.
  const reads = registers.slice(sparse || result.bits === 16 ? 0 : 1).filter((range) => range !== undefined);
  return [{ kind: "whole-wave", reads, writes: [d], product }];
}

function inputElement(name: string, source: number, { modifiers }: Instruction, { target }: LiftContext): Element {
  if (name === "f32" || name === "f64" || name === "xf32") return name === "f32" ? F32 : name === "f64" ? F64 : XF32;
  if (name[0] === "i") return integer(Number(name.at(-1)), name === "i8" || bitOf(modifiers.negLo, source) === 1);
  const chosen = name === "f8f6f4" ? SELECTABLE_FLOATS[(source ? modifiers.blgp : modifiers.cbsz) ?? 0] : name;
  return smallFloat(smallFormat(chosen, target), target.family === "gfx90a");
}

/** MFMA can take A from one block of lanes for all blocks, and B from other lanes than its own. */
function broadcastLane(lane: number, source: number, { modifiers }: Instruction): number {
  const { cbsz = 0, abid = 0, blgp = 0 } = modifiers;
  const lanes = 64 >> Math.min(cbsz, 4);
  if (source === 0) return ((lane % lanes) + lanes * abid) % 64;
  if (blgp === 0 || blgp === 3) return (lane + (blgp ? 16 : 0)) % 64;
  return blgp < 3 ? (lane % 32) + 32 * (blgp - 1) : (lane % 16) + 16 * (blgp - 4);
}

/** Applies the modifiers of A, B or C, which are sources 0 to 2. Even and odd elements have a sign each. */
function signsOf({ modifiers }: Instruction, { target }: LiftContext, resultName: string) {
  const { negLo, negHi } = resultName === "i32" ? { negLo: 0, negHi: 0 } : modifiers;
  const signs = resultName === "f64" && target.family === "gfx940" ? [modifiers.blgp, modifiers.blgp] : [negLo, negHi];
  return (value: Value, source: number, element: number): Value => {
    const magnitude = source === 2 && bitOf(negHi, 2) ? value.abs() : value;
    return bitOf(signs[element & 1], source) ? magnitude.neg() : magnitude;
  };
}

/** An integer stands for its bits, with its sign in a second word. */
const integerWords =
  (value: number): Words =>
  (register) =>
    i32(register === 0 ? value : value >> 31);

function constantAddend(operand: Operand, name: string, type: Element): Value | undefined {
  if (operand.kind === "integer") return type.read(integerWords(operand.value), 0);
  if (operand.kind !== "float") return undefined;
  return name === "i32" ? f32(operand.value).as("i32") : f64(operand.value);
}

function indicesOf({ first }: RegisterRange, { length, layout }: Matrix, { encoding, modifiers }: Instruction): Matrix {
  const perLane = layout(0, 0, length - 1)[1] + 1;
  const chosen = encoding === "mfma" ? ((modifiers.cbsz ?? 0) & 3 ? 0 : modifiers.abid) : modifiers.opSel;
  const skipped = ((chosen ?? 0) * perLane) % 16;
  const { bits, read } = integer(2, false);
  return { register: first, bits, length, layout, value: (words, element) => read(words, skipped + element) };
}

function scalesOf(source: number, { m, k }: Shape, { operands, modifiers }: Instruction): Matrix {
  const operand = operands[4 + source];
  const byte = bitOf(modifiers.opSel, source) | (bitOf(modifiers.opSelHi, source) << 1);
  const { bits, read } = integer(8, false);
  const exponent = (words: Words): Value => {
    if (operand.kind === "float") return f32(operand.value).as("i32").shrU(23).and(255);
    return read(operand.kind === "integer" ? integerWords(operand.value) : words, byte);
  };
  return {
    register: registersOf(operand)?.first,
    bits,
    length: k / SCALE_BLOCK,
    layout: (_, line, group) => [line + m * group, byte],
    value: (words) => scaleFactor(exponent(words)),
  };
}
