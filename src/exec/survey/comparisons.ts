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

/** Given both operands in two successive rounds, whether they move apart, or meet or wrap only after so many more. */
export function lastsFor(rounds: number, { bits, signed }: Comparison, before: bigint[], now: bigint[]): boolean {
  const read = (value: bigint): bigint => (signed ? BigInt.asIntN(bits, value) : BigInt.asUintN(bits, value));
  const [a, b] = now.map(read);
  const [laterA, laterB] = [a, b].map((value, at) => value + (value - read(before[at])) * BigInt(rounds));
  if (laterA !== read(laterA) || laterB !== read(laterB)) return false;
  return a < b === laterA < laterB && a > b === laterA > laterB;
}

/** Learns from one survey of a launch to the next which counters start again at their bound, and so end no loop. */
export class Restarts {
  private readonly lastSeen = new Map<string, bigint>();
  private readonly instructions = new Set<number>();

  /** Takes what `lastsFor` does, and says whether this comparison's counter has ever been seen to go back. */
  note(instruction: number, wave: number, before: bigint[], now: bigint[]): boolean {
    const gap = now[0] - now[1];
    const growth = gap - (before[0] - before[1]);
    const key = `${instruction} ${wave}`;
    if ((gap - (this.lastSeen.get(key) ?? gap)) * growth < 0n) this.instructions.add(instruction);
    this.lastSeen.set(key, gap);
    return this.instructions.has(instruction);
  }
}
