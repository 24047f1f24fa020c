// SDWA, DPP and DPP8: a dword after a vector instruction, announced by a code in src0, that holds the real src0.
import type { Instruction, Operand } from "../instruction.ts";
import { type Bits, type Slot, slotOf } from "./encoding.ts";
import { sourceOperand, vectorRegister } from "./operands.ts";

const DPP8 = 233;
const DPP8_FETCH_INACTIVE = 234;
const SDWA = 249;
const DPP = 250;

/** Applies the extension that `code`, the src0 field, announces, if it announces one. */
export function applyExtension(instruction: Instruction, slots: readonly Slot[], bits: Bits, code: number): boolean {
  if (code !== DPP && code !== SDWA && code !== DPP8 && code !== DPP8_FETCH_INACTIVE) return true;
  const { generation } = bits.target;
  const short = instruction.encoding !== "vop3" && instruction.encoding !== "vop3p";
  const src0 = slotOf(slots, "src0");
  if (src0 < 0) return true;
  if (instruction.size !== (short ? 4 : 8) || (!short && generation < 11)) return false;
  const word = bits.words[instruction.size / 4];
  instruction.size += 4;
  instruction.operands[src0] = vectorRegister(word & 255, slots[src0].dwords[bits.waveSize]);
  if (code === SDWA) {
    applySdwa(instruction, slots, bits, word);
    const { src0Sel, src1Sel, dstSel, dstUnused } = instruction.modifiers;
    return generation < 11 && ![src0Sel, src1Sel, dstSel].includes(7) && dstUnused !== 3;
  }
  const { modifiers, operands } = instruction;
  if (code !== DPP) {
    modifiers.dpp8 = word >>> 8;
    modifiers.fetchInactive = code - DPP8;
    return generation >= 10;
  }
  modifiers.dppCtrl = (word >>> 8) & 511;
  if (generation >= 10) modifiers.fetchInactive = (word >>> 18) & 1;
  modifiers.boundCtrl = (word >>> 19) & 1;
  modifiers.bankMask = (word >>> 24) & 15;
  modifiers.rowMask = word >>> 28;
  if (short) {
    setSigns(operands[src0], word >>> 20, word >>> 21);
    setSigns(operands[slotOf(slots, "src1")], word >>> 22, word >>> 23);
  }
  return true;
}

/** Looks at bit 0 of `neg` and `abs`. */
export function setSigns(operand: Operand | undefined, neg: number, abs: number): void {
  if (operand && neg & 1) operand.neg = true;
  if (operand && abs & 1) operand.abs = true;
}

function applySdwa({ modifiers, operands, encoding }: Instruction, slots: readonly Slot[], bits: Bits, word: number) {
  for (const [field, control] of [
    ["src0", word >>> 16],
    ["src1", word >>> 24],
  ] as const) {
    const at = slotOf(slots, field);
    let operand = operands[at];
    if (operand?.kind !== "vgpr") continue;
    if (control & 128) operands[at] = operand = sourceOperand(bits.target, operand.index, 1);
    modifiers[`${field}Sel`] = control & 7;
    if (control & 8) operand.sext = true;
    setSigns(operand, control >> 4, control >> 5);
  }
  if (encoding !== "vopc") {
    modifiers.dstSel = (word >>> 8) & 7;
    modifiers.dstUnused = (word >>> 11) & 3;
    modifiers.clamp = (word >>> 13) & 1;
    modifiers.omod = (word >>> 14) & 3;
  } else if (word & 0x8000 && slots[0].field === "vcc") {
    operands[0] = sourceOperand(bits.target, (word >>> 8) & 127, bits.waveSize / 32);
  }
}
