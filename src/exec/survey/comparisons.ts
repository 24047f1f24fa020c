// The integer comparisons of a waiting loop: what they compare, and how long their outcome will last.
import type { Instruction, Operand } from "../../isa/instruction.ts";
import { sgprOffset, vgprOffset } from "../../jit/layout.ts";

/** A billion polls take a GPU a quarter of an hour. */
export const FOREVER = 2 ** 30;

export interface Comparison {
  operands: [Operand, Operand];
  bits: 32 | 64;
  signed: boolean;
  /** It tests for equality. */
  exact: boolean;
}

export function comparisonOf({ mnemonic, operands, modifiers, partner }: Instruction): Comparison | undefined {
  const [, name, type, bits] = /^(?:s_cmpk?|v_cmpx?)_([a-z]+)_([iu])(32|64)$/.exec(mnemonic) ?? [];
  if (!name || partner || modifiers.src0Sel !== undefined || modifiers.dppCtrl !== undefined) return undefined;
  const pair = operands.slice(-2) as [Operand, Operand];
  if (pair.some(({ kind }) => kind === "special" || kind === "float")) return undefined;
  return { operands: pair, bits: bits === "64" ? 64 : 32, signed: type === "i", exact: /^(eq|ne|lg)$/.test(name) };
}

/** The arena index of a register's word for a lane. */
export const scalarWord = (wave: number, index: number): number => (wave + sgprOffset(index)) / 4;
export const vectorWord = (wave: number, index: number, lane: number): number => (wave + vgprOffset(index)) / 4 + lane;

/** Lowest first; none for a constant. */
export function operandWords(operand: Operand, bits: number, wave: number, lane: number): number[] {
  if (operand.kind !== "sgpr" && operand.kind !== "vgpr") return [];
  return (bits === 64 ? [operand.index, operand.index + 1] : [operand.index]).map((index) =>
    operand.kind === "sgpr" ? scalarWord(wave, index) : vectorWord(wave, index, lane),
  );
}

export const joined = (words: Int32Array, indexes: number[]): bigint =>
  indexes.reduce((sum, index, at) => sum | (BigInt(words[index] >>> 0) << BigInt(32 * at)), 0n);

/** Given both operands in two successive rounds, whether they move apart, or meet or wrap only after `FOREVER`. */
export function lastsForever({ bits, signed }: Comparison, before: bigint[], now: bigint[]): boolean {
  const read = (value: bigint): bigint => (signed ? BigInt.asIntN(bits, value) : BigInt.asUintN(bits, value));
  const [a, b] = now.map(read);
  const [laterA, laterB] = [a, b].map((value, at) => value + (value - read(before[at])) * BigInt(FOREVER));
  if (laterA !== read(laterA) || laterB !== read(laterB)) return false;
  return a < b === laterA < laterB && a > b === laterA > laterB;
}
