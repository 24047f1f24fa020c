/** Instruction sets that differ in their encodings. `gfx940` covers gfx942 and gfx950. */
export type Family = "gfx9" | "gfx90a" | "gfx940" | "gfx10" | "gfx11" | "gfx12";

export interface Target {
  /** LLVM's processor name, such as "gfx942" or "gfx11-generic". */
  readonly name: string;
  readonly family: Family;
  /** 9 to 12. */
  readonly generation: number;
}

export type Operand = (
  | /** `index` is as in `registers.ts`, whatever the target's encoding; `count` is in dwords. */
  { kind: "sgpr"; index: number; count: number }
  /** Accumulator registers start at `AGPR_BASE`. `half` is set for the `.l` and `.h` registers of gfx11 and later. */
  | { kind: "vgpr"; index: number; count: number; half?: "low" | "high" }
  /** An inline integer from -16 to 64. */
  | { kind: "integer"; value: number }
  /** An inline float such as 0.5; its bits depend on the type that the instruction reads. */
  | { kind: "float"; value: number }
  /** Unsigned 32 bits that follow the instruction. */
  | { kind: "literal"; value: number }
  /** A field of the instruction, such as simm16 or an SMEM offset, sign-extended where the hardware does so. */
  | { kind: "immediate"; value: number }
  /** "null", "off", "src_scc", "src_vccz", "src_execz", "src_shared_base", "src_private_limit" and so on. */
  | { kind: "special"; name: string }
) & {
  neg?: boolean;
  abs?: boolean;
  sext?: boolean;
  /** For a constant that code takes as a parameter: the scalar register that holds its value. */
  heldIn?: number;
};

/**
 * The raw values of an encoding's other fields, absent when the encoding lacks them.
 * Sources of VOP3P keep their signs in `negLo` and `negHi`, even for `v_fma_mix`, where `negHi` means abs.
 * `opSel`, `opSelHi`, `negLo` and `negHi` hold one bit a source from bit 0; bit 3 of `opSel` is the destination's.
 */
export interface Modifiers {
  clamp?: number;
  omod?: number;
  opSel?: number;
  opSelHi?: number;
  negLo?: number;
  negHi?: number;
  dstSel?: number;
  dstUnused?: number;
  src0Sel?: number;
  src1Sel?: number;
  dppCtrl?: number;
  dpp8?: number;
  rowMask?: number;
  bankMask?: number;
  boundCtrl?: number;
  fetchInactive?: number;
  /** The truth table of `v_bitop3`. */
  bitop3?: number;
  [field: string]: number | undefined;
}

export interface Instruction {
  /** Bytes. */
  size: number;
  /** As llvm-objdump prints it for the target, less any `_e32`, `_e64`, `_sdwa` or `_dpp` suffix. */
  mnemonic: string;
  /** "sop2", "smem", "vop2", "vop3", "vop3p", "vopd", "ds", "global", "mubuf" and so on. */
  encoding: string;
  /** As llvm-objdump lists them: destinations first, and `vcc` wherever it is printed. */
  operands: Operand[];
  modifiers: Modifiers;
  /** The second operation of a dual-issue instruction. */
  partner?: Instruction;
}
