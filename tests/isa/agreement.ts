// Compares the decoder with llvm-objdump's text: mnemonic, size, operands and modifiers.
import { decode } from "../../src/isa/decode.ts";
import type { Instruction, Operand, Target } from "../../src/isa/instruction.ts";
import { type Listed, type Printed, parseOperation } from "../../src/isa/opcodes/llvm.ts";
import { AGPR_BASE, EXEC, FLAT_SCRATCH, M0, TTMP0, VCC, XNACK_MASK } from "../../src/isa/registers.ts";

/** Instructions that are decoded only as far as their name. */
export const GRAPHICS = /^(image_|exp(ort)?$|v_interp|l?ds_(param|direct)_load)/;

const PAIRS = { [VCC]: "vcc", [EXEC]: "exec", [FLAT_SCRATCH]: "flat_scratch", [XNACK_MASK]: "xnack_mask" };

function registerName({ kind, index, count, half }) {
  const range = (bank, first) => (count === 1 ? `${bank}${first}` : `${bank}[${first}:${first + count - 1}]`);
  if (kind === "vgpr") return range(index < AGPR_BASE ? "v" : "a", index % AGPR_BASE) + (half ? `.${half[0]}` : "");
  if (index === M0) return "m0";
  const pair = PAIRS[index & ~1];
  if (pair) return count === 2 ? pair : `${pair}_${index & 1 ? "hi" : "lo"}`;
  return index >= TTMP0 ? range("ttmp", index - TTMP0) : range("s", index);
}

const floatBits = (value) => new Uint32Array(Float32Array.of(value).buffer)[0];
const HALF_BITS = { 0.5: 0x3800, 1: 0x3c00, 2: 0x4000, 4: 0x4400 };

function sameValue(operand: Operand, text: string) {
  if (operand.kind === "sgpr" || operand.kind === "vgpr") return registerName(operand) === text;
  if (operand.kind === "special") return operand.name === text;
  // Symbolic forms of a 16-bit field, such as hwreg(...).
  if (operand.kind === "immediate" && /^[a-zA-Z(]/.test(text)) return text !== "null" || operand.value === 0;
  const { kind, value } = operand;
  // A literal that could have been an inline constant.
  if (text.startsWith("lit(")) return kind === "literal" && value === Number(text.slice(4, -1));
  const number = text.startsWith("-") ? -Number(text.slice(1)) : Number(text);
  if (kind === "integer") return number === value;
  if (kind === "immediate") return number === value || number === (value & 0xffff);
  // Where an operation reads 16 bits, LLVM prints an inline float's bits, and only the low half of a literal.
  const half = (float) => (HALF_BITS[Math.abs(float)] ?? 0x3118) | (float < 0 ? 0x8000 : 0);
  if (kind === "float") return Math.abs(number - value) < 1e-7 || [floatBits(value), half(value)].includes(number);
  if (text.includes(".")) return floatBits(number) === value || half(number) === (value & 0xffff);
  return [value, value | 0, value & 0xffff, (value << 16) >> 16].includes(number);
}

function sameOperand(operand: Operand, printed: string) {
  const inner = printed.replace(/^neg\((.*)\)$|^-(?!\d)/, "$1");
  const negated = inner !== printed;
  const abs = /^\|(.*)\|$/.exec(inner);
  const sext = /^sext\((.*)\)$/.exec(inner);
  // VOP3 has no bit for sext: LLVM prints an integer source's neg bit so.
  const signs = sext ? operand.sext || operand.neg : !operand.sext && negated === Boolean(operand.neg);
  return signs && Boolean(abs) === Boolean(operand.abs) && sameValue(operand, (abs ?? sext)?.[1] ?? inner);
}

const SELECTS = ["BYTE_0", "BYTE_1", "BYTE_2", "BYTE_3", "WORD_0", "WORD_1", "DWORD"];
const SYMBOLS = {
  ...Object.fromEntries(SELECTS.map((name, value) => [name, value])),
  ...{ UNUSED_PAD: 0, UNUSED_SEXT: 1, UNUSED_PRESERVE: 2, SCOPE_SE: 1, SCOPE_DEV: 2, SCOPE_SYS: 3 },
};
const RENAMED = { sc0: "glc", nt: "slc", sc1: "scc", fi: "fetchInactive" };
const DPP_BASES = {
  ...{ row_shl: 0x100, row_shr: 0x110, row_ror: 0x120, row_share: 0x150, row_newbcast: 0x150, row_xmask: 0x160 },
  ...{ wave_shl: 0x12f, wave_rol: 0x133, wave_shr: 0x137, wave_ror: 0x13b, row_mirror: 0x13f, row_half_mirror: 0x140 },
};
const packed = (list: string, bits: number) =>
  JSON.parse(list).reduce((sum, value, at) => sum | (value << (at * bits)), 0);

/** The fields that the printed modifiers imply. NaN stands for a symbolic value that is not compared. */
function printedFields({ modifiers, operands }: Printed, instruction: Instruction) {
  const fields: Record<string, number> = {};
  for (const token of modifiers) {
    const [name, text = "1"] = token.split(/:(.*)/);
    const value = text.startsWith("[") && !name.includes("format") ? packed(text, 1) : (SYMBOLS[text] ?? text);
    const number = typeof value === "number" ? value : value.startsWith("-") ? -Number(value.slice(1)) : Number(value);
    if (name === "quad_perm") fields.dppCtrl = packed(text, 2);
    else if (name === "dpp8") fields.dpp8 = packed(text, 3);
    else if (name === "row_bcast") fields.dppCtrl = number === 15 ? 0x142 : 0x143;
    else if (name in DPP_BASES) fields.dppCtrl = DPP_BASES[name] + number;
    else if (name === "mul" || name === "div") fields.omod = name === "div" ? 3 : number / 2;
    else if (name === "neg") fields.blgp = number;
    else if (name === "index_key") fields.opSel = number;
    else if (name === "byte_sel")
      fields.opSel = operands.length > 2 ? number << 2 : (number >> 1) | ((number & 1) << 1);
    else if (name === "op_sel" && instruction.encoding === "vop3" && !/^v_(permlane|cmp)/.test(instruction.mnemonic)) {
      // The last entry is the destination's.
      const last = 1 << (text.split(",").length - 1);
      fields.opSel = (number & (last - 1)) | (number & last ? 8 : 0);
    } else fields[RENAMED[name] ?? name.replace(/_(.)/g, (_, letter) => letter.toUpperCase())] = number;
  }
  return fields;
}

/** Fields that show in the operands, or that LLVM prints only when they differ from a value other than zero. */
const SHOWN_OTHERWISE = new Set(["acc", "sve", "soe", "imm", "format"]);

function modifierDifference(instruction: Instruction, printed: Printed) {
  const expected = printedFields(printed, instruction);
  const actual = { ...instruction.modifiers };
  const { encoding, mnemonic, operands } = instruction;
  // On gfx90a these two cache bits are part of the opcode.
  if (mnemonic === "buffer_wbl2" && printed.modifiers.length === 0 && actual.glc && actual.scc) return undefined;
  // This one shows its halves only on the registers.
  if (mnemonic === "v_cndmask_b16") expected.opSel ??= actual.opSel;
  if (encoding === "ds") {
    const twoPlaces = /(read|write|xchg)2|2addr/.test(mnemonic) || "offset0" in expected || "offset1" in expected;
    for (const name of twoPlaces ? ["offset"] : ["offset0", "offset1"]) delete actual[name];
  }
  if (encoding === "smem" && operands.some(({ kind }) => kind === "immediate")) expected.offset ??= actual.offset;
  if (encoding === "vop3p" || mnemonic.startsWith("v_mfma_scale")) {
    const sources = 2 ** (encoding === "mfma" || mnemonic.includes("ld_scale") ? 2 : operands.length - 1) - 1;
    actual.opSelHi &= sources;
    expected.opSelHi ??= /_mix|scale/.test(mnemonic) ? 0 : /_pk_|dot2/.test(mnemonic) ? sources : actual.opSelHi;
  }
  if (/^v_permlane\d+_swap/.test(mnemonic) && encoding === "vop3") {
    expected.opSel = (expected.fetchInactive ?? 0) | ((expected.boundCtrl ?? 0) << 1);
    expected.fetchInactive = expected.boundCtrl = 0;
  }
  for (const name of new Set([...Object.keys(actual), ...Object.keys(expected)])) {
    if (SHOWN_OTHERWISE.has(name) || Number.isNaN(expected[name])) continue;
    if ((actual[name] ?? 0) !== (expected[name] ?? 0)) return `${name} is ${actual[name]}`;
  }
}

function difference(instruction: Instruction, printed: Printed) {
  const { mnemonic, encoding, modifiers } = instruction;
  if (mnemonic !== printed.mnemonic) return `mnemonic is ${mnemonic}`;
  if (GRAPHICS.test(mnemonic)) return undefined;
  if (encoding === "sopp" && !/^(0x)?[\da-f]+$/.test(printed.operands[0] ?? "")) return undefined;
  let { operands } = instruction;
  if (mnemonic.includes("_mix")) {
    // These print their VOP3P sign fields on the operands.
    const signs = (at) => ({ neg: Boolean((modifiers.negLo >> at) & 1), abs: Boolean((modifiers.negHi >> at) & 1) });
    operands = operands.map((operand, at) => (at ? { ...operand, ...signs(at - 1) } : operand));
    instruction = { ...instruction, modifiers: { ...modifiers, negLo: 0, negHi: 0 } };
  }
  if (operands.length !== printed.operands.length) return `${operands.length} operands`;
  const wrong = operands.findIndex((operand, at) => !sameOperand(operand, printed.operands[at]));
  return wrong >= 0
    ? `operand ${wrong} is ${JSON.stringify(operands[wrong])}`
    : modifierDifference(instruction, printed);
}

export const decodeWords = (target: Target, waveSize: 32 | 64, words: ArrayLike<number>) =>
  decode(target, waveSize, new DataView(Uint32Array.from(words).buffer), 0);

/** Says how the decoder differs from LLVM on one instruction, if it does. */
export function disagreement(target: Target, waveSize: 32 | 64, { words, text }: Listed): string | undefined {
  const instruction = decodeWords(target, waveSize, words);
  const [first, second] = text.split(" :: ").map(parseOperation);
  let problem: string | undefined;
  if (!instruction) problem = "not decoded";
  else if (instruction.size !== words.length * 4) problem = `size is ${instruction.size}`;
  else if (Boolean(second) !== Boolean(instruction.partner)) problem = "not a pair in both";
  else problem = difference(instruction, first) ?? (second && difference(instruction.partner, second));
  return problem && `${problem}: ${text} [${words.map((word) => word.toString(16)).join(" ")}]`;
}
