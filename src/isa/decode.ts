import { type Bits, type Encoding, type Field, patternOf, read, type Slot, signExtend } from "./encodings/encoding.ts";
import { encodingsOf } from "./encodings/index.ts";
import { isValid, LITERAL_CODE, sourceOperand, toAccumulator, vectorRegister } from "./encodings/operands.ts";
import type { Instruction, Modifiers, Operand, Target } from "./instruction.ts";
import { findOpcode, type Opcode } from "./opcodes/table.ts";
import { AGPR_BASE, VCC } from "./registers.ts";
import { opcodeSetOf } from "./targets.ts";

/** An encoding made ready for one target, with the opcodes met so far. */
interface Format {
  encoding: Encoding;
  mask: number;
  match: number;
  modifiers: { name: string; field: Field }[];
  opcodeSet: number;
  opcodes: Map<number, Opcode | undefined>;
  partner?: Format;
}

const MAX_DWORDS = 4;
const words = new Uint32Array(MAX_DWORDS);
const formatsByTarget = new Map<string, Format[]>();

/** Instructions that have been met, by their first dword, then by their second if they have one, and so on. */
type Met = Map<number, Instruction | Met>;
const MAX_MET = 2 ** 15;
const metByTarget = new Map<string, { 32: Met; 64: Met }>();
let metCount = 0;

/**
 * The instruction at `offset`, or undefined if the bytes are none of this target's, or are cut short. Code repeats
 * itself, and is read by several passes, so equal bytes mostly give the same object.
 */
export function decode(target: Target, waveSize: 32 | 64, code: DataView, offset: number): Instruction | undefined {
  const instruction = recall(target, waveSize, code, offset);
  if (instruction?.mnemonic !== "v_mfma_ld_scale_b32") return instruction;
  return joinScales(instruction, decodeOne(target, waveSize, code, offset + instruction.size));
}

function metFor({ name }: Target): { 32: Met; 64: Met } {
  let met = metByTarget.get(name);
  if (!met) {
    met = { 32: new Map(), 64: new Map() };
    metByTarget.set(name, met);
  }
  return met;
}

function recall(target: Target, waveSize: 32 | 64, code: DataView, offset: number): Instruction | undefined {
  let met = metFor(target)[waveSize];
  let at = offset;
  for (; at >= 0 && at + 4 <= code.byteLength; at += 4) {
    const next = met.get(code.getInt32(at, true));
    if (!next) break;
    if (!(next instanceof Map)) return next;
    met = next;
  }
  const instruction = decodeOne(target, waveSize, code, offset);
  if (!instruction || at >= offset + instruction.size) return instruction;
  for (; at + 4 < offset + instruction.size; at += 4) {
    const next: Met = new Map();
    met.set(code.getInt32(at, true), next);
    met = next;
  }
  met.set(code.getInt32(at, true), instruction);
  if (++metCount % MAX_MET === 0) metByTarget.clear();
  return instruction;
}

function decodeOne(target: Target, waveSize: 32 | 64, code: DataView, offset: number): Instruction | undefined {
  const available = code.byteLength - offset;
  if (!(offset >= 0 && available >= 4)) return undefined;
  for (let i = 0; i < MAX_DWORDS; i++) words[i] = i * 4 + 4 <= available ? code.getUint32(offset + i * 4, true) : 0;
  const bits: Bits = { target, words, waveSize };
  let prefix: string | undefined;
  const formats = formatsOf(target);
  for (let index = 0; index < formats.length; index++) {
    const format = formats[index];
    if ((words[0] & format.mask) !== format.match) continue;
    prefix ??= format.encoding.prefix;
    if (format.encoding.prefix !== prefix) break;
    const instruction = decodeAs(format, bits);
    if (instruction) return instruction.size <= available ? instruction : undefined;
  }
  return undefined;
}

function formatsOf(target: Target): Format[] {
  let formats = formatsByTarget.get(target.name);
  if (!formats) {
    const opcodeSet = opcodeSetOf(target);
    formats = opcodeSet === undefined ? [] : encodingsOf(target).map((encoding) => prepare(encoding, opcodeSet));
    formatsByTarget.set(target.name, formats);
  }
  return formats;
}

function prepare(encoding: Encoding, opcodeSet: number): Format {
  return {
    encoding,
    ...patternOf(encoding),
    modifiers: Object.entries(encoding.modifiers ?? {}).map(([name, field]) => ({ name, field })),
    opcodeSet,
    opcodes: new Map(),
    partner: encoding.partner && prepare(encoding.partner, opcodeSet),
  };
}

function opcodeIn({ encoding, opcodes, opcodeSet }: Format): Opcode | undefined {
  const { 0: low, 1: high } = encoding.opcode;
  const number = read(words, low) | (high ? read(words, high) << low[1] : 0);
  if (!opcodes.has(number)) opcodes.set(number, findOpcode(opcodeSet, encoding.name, number));
  return opcodes.get(number);
}

function decodeAs(format: Format, bits: Bits): Instruction | undefined {
  const { encoding } = format;
  const opcode = opcodeIn(format);
  if (!opcode) return undefined;
  const modifiers: Modifiers = {};
  for (const { name, field } of format.modifiers) modifiers[name] = read(words, field);
  const operands = opcode.slots.map((slot) => readOperand(encoding, slot, bits));
  const size = 4 * (encoding.dwords + Number(operands.some(({ kind }) => kind === "literal")));
  const instruction: Instruction = { size, mnemonic: opcode.mnemonic, encoding: encoding.name, operands, modifiers };
  if (encoding.refine?.(instruction, opcode.slots, bits) === false || !operands.every(isValid)) return undefined;
  if (format.partner) {
    instruction.partner = decodeAs(format.partner, bits);
    if (!instruction.partner) return undefined;
    instruction.size = instruction.partner.size = Math.max(size, instruction.partner.size);
  }
  return instruction;
}

function readOperand(encoding: Encoding, { field: name, holds, dwords }: Slot, bits: Bits): Operand {
  const count = dwords[bits.waveSize];
  if (name === "vcc") return { kind: "sgpr", index: VCC, count };
  const field = encoding.operands[name];
  const value = read(words, field) * (field[2] ?? 1);
  if (name === "literal") return { kind: "literal", value };
  if (holds === "v") return vectorRegister(value, count);
  if (holds === "a") return vectorRegister(AGPR_BASE + value, count);
  if (holds === "i") return { kind: "immediate", value: signExtend(value, field[1]) };
  if (holds === "u") return { kind: "immediate", value };
  if (value === LITERAL_CODE && encoding.allowsLiteral) return { kind: "literal", value: words[encoding.dwords] };
  const operand = sourceOperand(bits.target, value, count);
  if (holds === "C") toAccumulator(operand);
  return operand;
}

/** gfx950's scaled matrix products are two instructions that act as one: the first names the scales. */
function joinScales(scales: Instruction, product: Instruction | undefined): Instruction {
  if (!product?.mnemonic.endsWith("f8f6f4")) return scales;
  const { opSel, opSelHi } = scales.modifiers;
  return {
    size: scales.size + product.size,
    mnemonic: product.mnemonic.replace("v_mfma", "v_mfma_scale"),
    encoding: product.encoding,
    operands: [...product.operands, ...scales.operands],
    modifiers: { ...product.modifiers, abid: 0, opSel, opSelHi },
  };
}
