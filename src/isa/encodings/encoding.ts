import type { Instruction, Target } from "../instruction.ts";

/** Bits that lie within one dword of an instruction. Some register fields count in pairs or fours. */
export type Field = readonly [start: number, width: number, scale?: number];

/** One operand of an opcode, as the opcode table lists it. */
export interface Slot {
  /** A key of the encoding's `operands`, or "vcc" for that register where no field holds it. */
  field: string;
  /**
   * What the field holds: a vector or accumulator register's number; a source code (a register or a constant), in
   * which "C" takes vector registers for accumulator ones; or a signed or unsigned number.
   */
  holds: "v" | "a" | "c" | "C" | "i" | "u";
  /** Lane masks and matrices change size with the wave. */
  dwords: Readonly<Record<32 | 64, number>>;
  /** It is a 16-bit half of a register. */
  half: boolean;
}

/** The instruction being decoded. */
export interface Bits {
  readonly target: Target;
  readonly words: Uint32Array;
  readonly waveSize: 32 | 64;
}

export interface Encoding {
  name: string;
  /** The first dword's leading bits. A dot matches either value, and spaces are for the eye. */
  prefix: string;
  /** Without any literal, SDWA or DPP dword. */
  dwords: number;
  /** Lowest piece first. */
  opcode: readonly Field[];
  operands: Readonly<Record<string, Field>>;
  modifiers?: Readonly<Record<string, Field>>;
  /** Whether source code 255 may stand for a dword that follows. */
  allowsLiteral?: boolean;
  /** Applies what one field does to another's operand. `slots` parallels the operands. False rejects the bits. */
  refine?(instruction: Instruction, slots: readonly Slot[], bits: Bits): boolean;
  /** The second operation of a dual-issue encoding. */
  partner?: Encoding;
  /** For the table's generator: which mnemonics belong here, where two encodings share a prefix. */
  mnemonics?: RegExp;
  /** For the table's generator: settings to try in turn, until LLVM accepts one and shows all the operands. */
  probes?: readonly Readonly<Record<string, number>>[];
}

export function read(words: Uint32Array, [start, width]: Field): number {
  return ((words[start >> 5] >>> start) << (32 - width)) >>> (32 - width);
}

export function write(words: Uint32Array, [start, width]: Field, value: number): void {
  const mask = (2 ** width - 1) << start;
  words[start >> 5] = (words[start >> 5] & ~mask) | ((value << start) & mask);
}

export const signExtend = (value: number, width: number): number => (value << (32 - width)) >> (32 - width);

export const slotOf = (slots: readonly Slot[], field: string): number => slots.findIndex((s) => s.field === field);

/** A prefix as the dword of the bits that it fixes, and their values. */
export function patternOf(encoding: Encoding): { mask: number; match: number } {
  const prefix = encoding.prefix.replaceAll(" ", "").padEnd(32, ".");
  return {
    mask: Number.parseInt(prefix.replaceAll("0", "1").replaceAll(".", "0"), 2) | 0,
    match: Number.parseInt(prefix.replaceAll(".", "0"), 2) | 0,
  };
}
