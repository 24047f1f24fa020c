// The cache bits keep their gfx9 names on gfx940, where LLVM calls glc, slc and scc "sc0", "nt" and "sc1".
import type { Family, Instruction, Target } from "../instruction.ts";
import { type Bits, type Encoding, type Field, read, type Slot, signExtend, slotOf } from "./encoding.ts";
import { nullCode, sourceOperand, special, toAccumulator, vectorRegister } from "./operands.ts";

type Fields = Record<string, Field>;
const bit = (start: number): Field => [start, 1];
const hasAccumulators = (family: Family): boolean => family === "gfx90a" || family === "gfx940";
const GFX12_CACHE: Fields = { scope: [50, 2], th: [52, 3] };

export function memoryEncodings(target: Target): Encoding[] {
  return [scalarMemory(target), dataShare(target), ...flatEncodings(target), ...bufferEncodings(target)];
}

/** Whether an atomic gives back the value that it found. */
export const returnsOldValue = ({ modifiers }: Instruction): boolean =>
  ((modifiers.glc ?? modifiers.th ?? 0) & 1) === 1;

function scalarMemory({ generation }: Target): Encoding {
  const offset: Field = [32, generation === 12 ? 24 : 21];
  const modifiers: Record<number, Fields> = {
    9: { offset, soe: bit(14), glc: bit(16), imm: bit(17) },
    10: { offset, dlc: bit(14), glc: bit(16) },
    11: { offset, dlc: bit(13), glc: bit(14) },
    12: { offset, scope: [21, 2], th: [23, 2] },
  };
  return {
    name: "smem",
    prefix: generation === 9 ? "110000" : "111101",
    dwords: 2,
    opcode: [generation === 12 ? [13, 6] : [18, 8]],
    operands: { sdata: [6, 7], sbase: [0, 6, 2], soffset: [57, 7], ...(generation === 12 && { offset }) },
    modifiers: modifiers[generation],
    probes: generation === 9 ? [{ soe: 1, imm: 1 }, {}] : [{}],
    refine: (instruction, slots, bits) => refineScalarMemory(instruction, slots, bits, offset[1]),
  };
}

/** Leaves `modifiers.offset` as the constant part in every form. The operand is the register, if there is one. */
function refineScalarMemory({ operands, modifiers }: Instruction, slots: readonly Slot[], bits: Bits, width: number) {
  const at = slotOf(slots, "soffset");
  const field = modifiers.offset ?? 0;
  const offset = modifiers.imm === 0 ? 0 : signExtend(field, width);
  modifiers.offset = offset;
  if (at < 0) return true;
  const hasRegister = modifiers.soe ?? read(bits.words, [57, 7]) !== nullCode(bits.target);
  if (hasRegister) return true;
  operands[at] =
    modifiers.imm === 0 ? sourceOperand(bits.target, field & 127, 1) : { kind: "immediate", value: offset };
  return true;
}

function dataShare({ generation, family }: Target): Encoding {
  return {
    name: "ds",
    prefix: "110110",
    dwords: 2,
    opcode: [[generation === 9 ? 17 : 18, 8]],
    operands: { vdst: [56, 8], vaddr: [32, 8], vdata: [40, 8], vdata1: [48, 8] },
    modifiers: {
      offset: [0, 16],
      offset0: [0, 8],
      offset1: [8, 8],
      ...(generation < 12 && { gds: bit(generation === 9 ? 16 : 17) }),
      ...(hasAccumulators(family) && { acc: bit(25) }),
    },
    probes: generation < 12 ? [{}, { gds: 1 }] : [{}],
    refine(instruction, slots) {
      moveDataToAccumulators(instruction, slots);
      return true;
    },
  };
}

function moveDataToAccumulators({ operands, modifiers, mnemonic }: Instruction, slots: readonly Slot[]): void {
  if (!modifiers.acc) return;
  // The data of the global wave sync instructions lies in the address field.
  const all = mnemonic.startsWith("ds_gws");
  for (const [at, { field }] of slots.entries()) if (all || field !== "vaddr") toAccumulator(operands[at]);
}

function flatEncodings(target: Target): Encoding[] {
  const { generation, family } = target;
  const gfx9: Fields = { offset: [0, 13], glc: bit(16), slc: bit(17) };
  const modifiers: Record<Family, Fields> = {
    gfx9: { ...gfx9, lds: bit(13) },
    gfx90a: { ...gfx9, lds: bit(13), scc: bit(25), acc: bit(55) },
    gfx940: { ...gfx9, sve: bit(13), scc: bit(25), acc: bit(55) },
    gfx10: { ...gfx9, offset: [0, 12], dlc: bit(12), lds: bit(13) },
    gfx11: { offset: [0, 13], dlc: bit(13), glc: bit(14), slc: bit(15), sve: bit(55) },
    gfx12: { offset: [72, 24], sve: bit(49), ...GFX12_CACHE },
  };
  const operands: Fields =
    generation === 12
      ? { vdst: [32, 8], vaddr: [64, 8], vdata: [55, 8], saddr: [0, 7] }
      : { vdst: [56, 8], vaddr: [32, 8], vdata: [40, 8], saddr: [48, 7] };
  const noBase = generation === 9 ? 127 : nullCode(target);
  const returning = generation === 12 ? { th: 1 } : { glc: 1 };
  const prefix = generation === 12 ? "111011" : `110111 ${".".repeat(generation === 11 ? 8 : 10)}`;
  return ["flat", "scratch", "global"].map((name, segment): Encoding => {
    const form: Record<string, number> = name === "scratch" && "sve" in modifiers[family] ? { sve: 1 } : {};
    const bases: Record<string, number>[] = [form, { ...form, saddr: noBase }];
    return {
      name,
      prefix: prefix + segment.toString(2).padStart(2, "0"),
      dwords: generation === 12 ? 3 : 2,
      opcode: [generation === 12 ? [14, 8] : [18, 7]],
      operands,
      modifiers: modifiers[family],
      probes: bases.flatMap((base) => [{ ...base, ...returning }, base]) as Encoding["probes"],
      refine: (instruction, slots, bits) =>
        refineFlat(instruction, slots, bits, operands, modifiers[family].offset[1], noBase),
    };
  });
}

function refineFlat(
  instruction: Instruction,
  slots: readonly Slot[],
  { words, target }: Bits,
  fields: Fields,
  offsetWidth: number,
  noBase: number,
): boolean {
  const { operands, modifiers, encoding, mnemonic } = instruction;
  if (encoding !== "flat" || target.generation === 12)
    modifiers.offset = signExtend(modifiers.offset ?? 0, offsetWidth);
  moveDataToAccumulators(instruction, slots);
  const base = read(words, fields.saddr);
  // In gfx10's scratch instructions, 127 switches off both parts of the address.
  const neither = encoding === "scratch" && target.generation === 10 && base === 127;
  const hasBase = base !== noBase && !neither;
  const saddr = slotOf(slots, "saddr");
  const vaddr = slotOf(slots, "vaddr");
  if (saddr >= 0 && !hasBase) operands[saddr] = special("off");
  if (vaddr >= 0 && encoding !== "flat") {
    const index = read(words, fields.vaddr);
    if (encoding === "global") operands[vaddr] = vectorRegister(index, hasBase ? 1 : 2);
    else operands[vaddr] = (modifiers.sve ?? (!hasBase && !neither)) ? vectorRegister(index, 1) : special("off");
  }
  const dropsResult = mnemonic.includes("_atomic_") ? !returnsOldValue(instruction) : modifiers.lds;
  if (dropsResult && slots[0]?.field === "vdst") operands.shift();
  return true;
}

function bufferEncodings({ generation, family }: Target): Encoding[] {
  if (generation === 12) {
    const common = {
      dwords: 3,
      opcode: [[14, 7]],
      operands: { vdata: [32, 8], vaddr: [64, 8], srsrc: [41, 7], soffset: [0, 7] },
      modifiers: { offset: [72, 24], tfe: bit(22), format: [55, 7], offen: bit(62), idxen: bit(63), ...GFX12_CACHE },
      probes: [{ offen: 1, th: 1 }, { offen: 1 }, {}] as Encoding["probes"],
      refine: refineBuffer,
    } as const;
    return [
      { ...common, name: "mubuf", prefix: "110001 .... 0" },
      { ...common, name: "mtbuf", prefix: "110001 .... 1" },
    ];
  }
  const shared: Fields = { offset: [0, 12], glc: bit(14), offen: bit(12), idxen: bit(13) };
  const last: Fields = hasAccumulators(family) ? { acc: bit(55) } : { tfe: bit(55) };
  const gfx10: Fields = { ...shared, ...last, dlc: bit(15), slc: bit(54) };
  const gfx11: Fields = { ...shared, slc: bit(12), dlc: bit(13), tfe: bit(53), offen: bit(54), idxen: bit(55) };
  const untyped: Record<number, Fields> = {
    9: { ...shared, ...last, lds: bit(16), slc: bit(17), ...(hasAccumulators(family) && { scc: bit(15) }) },
    10: { ...gfx10, lds: bit(16) },
    11: gfx11,
  };
  const typed: Record<number, Fields> = {
    9: { ...shared, ...last, slc: bit(54), ...(hasAccumulators(family) && { scc: bit(53) }) },
    10: gfx10,
    11: gfx11,
  };
  const common = {
    dwords: 2,
    operands: { vdata: [40, 8], vaddr: [32, 8], srsrc: [48, 5, 4], soffset: [56, 8] },
    probes: [{ offen: 1, glc: 1 }, { offen: 1 }, {}, { lds: 1 }] as Encoding["probes"],
    refine: refineBuffer,
  } as const;
  return [
    {
      ...common,
      name: "mubuf",
      prefix: "111000",
      opcode: [[18, generation === 9 ? 7 : 8]],
      modifiers: untyped[generation],
    },
    {
      ...common,
      name: "mtbuf",
      prefix: "111010",
      opcode: generation === 10 ? [[16, 3], bit(53)] : [[15, 4]],
      modifiers: { ...typed[generation], format: [19, 7] },
    },
  ];
}

function refineBuffer(instruction: Instruction, slots: readonly Slot[]): boolean {
  const { operands, modifiers } = instruction;
  moveDataToAccumulators(instruction, slots);
  const at = slotOf(slots, "vaddr");
  const address = operands[at];
  if (address?.kind === "vgpr") {
    address.count = (modifiers.offen ?? 0) + (modifiers.idxen ?? 0);
    if (address.count === 0) operands[at] = special("off");
  }
  const [data] = operands;
  if (slots[0]?.field !== "vdata" || data.kind !== "vgpr") return true;
  if (modifiers.lds) operands.shift();
  else if (modifiers.tfe) data.count++;
  return true;
}
