import type { Instruction, Target } from "../instruction.ts";
import { type Bits, type Encoding, type Field, read, type Slot, slotOf } from "./encoding.ts";
import { applyExtension, setSigns } from "./extensions.ts";
import { FIRST_VECTOR_CODE, toAccumulator } from "./operands.ts";

const SHORT = { vdst: [17, 8], src0: [0, 9], src1: [9, 8] } as const;
const LONG = { vdst: [0, 8], src0: [32, 9], src1: [41, 9], src2: [50, 9] } as const;
const SOURCES = ["src0", "src1", "src2"];
const ABS: Field = [8, 3];
const NEG: Field = [61, 3];
const V0 = FIRST_VECTOR_CODE;

// LLVM wants zero in the fields that an opcode does not use, and the right bank in those that it does.
const LONG_PROBES: Encoding["probes"] = [
  { src0: V0, src1: V0, src2: V0 },
  { src0: V0, src1: V0 },
  { src0: V0 },
  { src1: V0 },
  {},
];

export function vectorEncodings({ name, generation, family }: Target): Encoding[] {
  const short = {
    dwords: 1,
    allowsLiteral: true,
    refine: refineShort,
    probes: [{ src0: V0 }, {}] as Encoding["probes"],
  };
  const long = { dwords: 2, allowsLiteral: generation >= 10, probes: LONG_PROBES };
  const vop3p: Encoding = {
    ...long,
    name: "vop3p",
    prefix: generation === 9 ? "110100111" : "110011000",
    opcode: [[16, 7]],
    operands: LONG,
    modifiers: { negHi: ABS, opSel: [11, 3], opSelHi2: [14, 1], clamp: [15, 1], opSelHi: [59, 2], negLo: NEG },
    refine: refinePacked,
    mnemonics: /^(?!v_mfma_(?!ld)|v_smfmac)/,
    probes: LONG_PROBES?.flatMap((probe) => [{ ...probe, opSelHi: 3, opSelHi2: 1 }, probe]),
  };
  const mfma: Encoding = {
    ...long,
    name: "mfma",
    prefix: vop3p.prefix,
    opcode: vop3p.opcode,
    operands: LONG,
    modifiers: { cbsz: [8, 3], abid: [11, 4], blgp: NEG },
    refine: refineMfma,
    mnemonics: /^(v_mfma_(?!ld)|v_smfmac)/,
  };
  return [
    { ...short, name: "vop1", prefix: "0111111", opcode: [[9, 8]], operands: { vdst: SHORT.vdst, src0: SHORT.src0 } },
    { ...short, name: "vopc", prefix: "0111110", opcode: [[17, 8]], operands: { src0: SHORT.src0, src1: SHORT.src1 } },
    { ...short, name: "vop2", prefix: "0", opcode: [[25, 6]], operands: { ...SHORT, literal: [32, 32] } },
    vop3p,
    ...(name === "gfx908" || family === "gfx90a" || family === "gfx940" ? [mfma] : []),
    {
      ...long,
      name: "vop3",
      prefix: generation === 9 ? "110100" : "110101",
      opcode: [[16, 10]],
      operands: { ...LONG, sdst: [8, 7] },
      modifiers: { opSel: [11, 4], clamp: [15, 1], omod: [59, 2] },
      refine: refineLong,
    },
    ...(generation >= 11 ? [dualEncoding()] : []),
  ];
}

function dualEncoding(): Encoding {
  const common = { name: "vopd", prefix: "110010", dwords: 2, allowsLiteral: true };
  const literal: Field = [64, 32];
  const firstOpcode: Field = [22, 4];
  const firstDestination: Field = [56, 8];
  const move = 8;
  return {
    ...common,
    opcode: [firstOpcode],
    operands: { ...SHORT, vdst: firstDestination, literal },
    partner: {
      ...common,
      opcode: [[17, 5]],
      operands: { vdst: [49, 7, 2], src0: [32, 9], src1: [41, 8], literal },
      modifiers: { firstOpcode, firstDestination },
      probes: [{ src0: V0, firstOpcode: move, firstDestination: 1 }],
      refine(instruction, _slots, bits) {
        // The two destinations lie in different banks, so the second's low bit is not stored.
        const [destination] = instruction.operands;
        if (destination.kind === "vgpr") destination.index |= ~read(bits.words, firstDestination) & 1;
        instruction.modifiers = {};
        return true;
      },
    },
  };
}

function refineShort(instruction: Instruction, slots: readonly Slot[], bits: Bits): boolean {
  if (!applyExtension(instruction, slots, bits, read(bits.words, SHORT.src0))) return false;
  for (const [at, operand] of instruction.operands.entries()) {
    if (!slots[at].half || operand.kind !== "vgpr") continue;
    operand.half = operand.index & 128 ? "high" : "low";
    operand.index &= 127;
  }
  return true;
}

function refineLong(instruction: Instruction, slots: readonly Slot[], bits: Bits): boolean {
  if (!applyExtension(instruction, slots, bits, read(bits.words, LONG.src0))) return false;
  const { modifiers, operands } = instruction;
  let neg = read(bits.words, NEG);
  let abs = read(bits.words, ABS);
  if (slotOf(slots, "sdst") >= 0) {
    // The scalar destination takes the place of these fields.
    abs = 0;
    modifiers.opSel = 0;
  } else if (instruction.mnemonic.startsWith("v_bitop3")) {
    modifiers.bitop3 = ((modifiers.omod ?? 0) << 6) | (abs << 3) | neg;
    modifiers.omod = abs = neg = 0;
  }
  for (const [at, operand] of operands.entries()) {
    const source = SOURCES.indexOf(slots[at].field);
    if (source >= 0) setSigns(operand, neg >> source, abs >> source);
    if (slots[at].half && operand.kind === "vgpr") {
      operand.half = ((modifiers.opSel ?? 0) >> (source < 0 ? 3 : source)) & 1 ? "high" : "low";
    }
  }
  return true;
}

function refinePacked(instruction: Instruction, slots: readonly Slot[], bits: Bits): boolean {
  const { opSelHi2 = 0, opSelHi = 0, ...others } = instruction.modifiers;
  instruction.modifiers = { ...others, opSelHi: opSelHi | (opSelHi2 << 2) };
  return applyExtension(instruction, slots, bits, read(bits.words, LONG.src0));
}

/** Dwords a lane for each format of the f8f6f4 products: fp8, bf8, fp6, bf6, fp4. */
const SMALL_FLOAT_DWORDS = [8, 8, 6, 6, 4];

function refineMfma({ mnemonic, operands, modifiers }: Instruction, _slots: readonly Slot[], bits: Bits): boolean {
  const [d, a, b, c] = operands;
  if (read(bits.words, [59, 1])) toAccumulator(a);
  if (read(bits.words, [60, 1])) toAccumulator(b);
  if (read(bits.words, [15, 1])) {
    toAccumulator(d);
    // A sparse product's last operand holds its indices.
    if (!mnemonic.startsWith("v_smfmac")) toAccumulator(c);
  }
  if (a.kind !== "vgpr" || b.kind !== "vgpr") return false;
  if (!mnemonic.endsWith("f8f6f4")) return true;
  a.count = SMALL_FLOAT_DWORDS[modifiers.cbsz ?? 0];
  b.count = SMALL_FLOAT_DWORDS[modifiers.blgp ?? 0];
  return a.count !== undefined && b.count !== undefined;
}
