// Follows a load's value through the code after it, as if no conditional branch were taken.
import { EXEC } from "../isa/registers.ts";
import type { MemoryStep } from "../isa/step.ts";
import { type Line, lineAt, listFrom, type MachineCode } from "./listing.ts";
import { registersOf, registersOfStep } from "./registers.ts";
import { resultsFrom } from "./word-uses.ts";

const MAX_INSTRUCTIONS = 64;
export const COMPARISON = /_cmp|_bitcmp/;
export const PASSES_ON = /^([sv]_(mov|and)_b(16|32|64)|v_readfirstlane_b32)/;
const SELECT = /^(v_cndmask|v_dual_cndmask|s_cselect)_/;

export interface LoadUses {
  /** The offsets of the instructions that use the value, or something computed from it. */
  offsets: number[];
  /** It is never used but as one choice of a select, as where a compiler has moved a load out of an `if`. */
  onlySelected: boolean;
  /** It is compared, and so may decide what its wave does. */
  compared: boolean;
  /** Nothing else is done with it, as with a flag. */
  onlyCompared: boolean;
}

const FOLLOWED = new Set(["compute", "memory", "wait", "fence", "sleep", "branch"]);

/** Finds no uses for an instruction that loads nothing. */
export function usesOfLoad(source: MachineCode, start: number): LoadUses {
  const offsets: number[] = [];
  /** The registers that hold the value or depend on it, and whether each has been read. */
  const carriers = new Map<number, boolean>();
  /** Those in which the other arm of an `if` has filled in other lanes. */
  const hidden: number[] = [];
  /** Those that hold what a comparison has made of it. */
  const verdicts = new Set<number>();
  let [selected, escaped, compared, computed, lanesChanged] = [false, false, false, false, false];
  for (let count = 0, offset = start; count < MAX_INSTRUCTIONS; count++) {
    const line = lineAt(source, offset);
    if (!line?.steps.every(({ kind }) => FOLLOWED.has(kind))) break;
    const { instruction } = line;
    const selects = [instruction, instruction.partner].some((it) => it && SELECT.test(it.mnemonic));
    for (const step of line.steps) {
      if (step.kind === "branch") continue;
      const { reads, writes } = registersOfStep(step, source.waveSize);
      const used = reads.filter((register) => carriers.has(register));
      const isMemory = step.kind === "memory";
      const compares = COMPARISON.test(instruction.mnemonic);
      const usesValue = used.some((register) => !verdicts.has(register));
      for (const register of used) carriers.set(register, true);
      if (used.length > 0) {
        offsets.push(offset);
        selected ||= selects;
        escaped ||= isMemory;
        compared ||= compares;
        computed ||= usesValue && !compares && !PASSES_ON.test(instruction.mnemonic);
      }
      const carries = count === 0 ? isMemory : used.length > 0 && !selects;
      for (const register of writes) {
        if (!carries && lanesChanged && carriers.get(register) === false) hidden.push(register);
        if (carries) carriers.set(register, false);
        else carriers.delete(register);
        if (count > 0 && (compares || !usesValue)) verdicts.add(register);
        else verdicts.delete(register);
      }
      if (!writes.includes(EXEC)) continue;
      lanesChanged = true;
      for (const register of hidden.splice(0)) carriers.set(register, false);
    }
    if (carriers.size + hidden.length === 0) break;
    const last = line.steps.at(-1);
    offset = last?.kind === "branch" && !last.condition ? last.target : offset + instruction.size;
  }
  return {
    offsets,
    compared,
    onlyCompared: compared && !computed,
    onlySelected: selected && !escaped && !compared && [...carriers.values()].every(Boolean),
  };
}

/** How far a search along all paths goes, since it must stay cheap in a huge kernel. */
export const MAX_LINES = 512;

/** For a line that reads a value: the registers in which it lives on, or nothing if this use ends the search. */
type PassOn = (line: Line, register: number) => readonly number[] | undefined;

/** Follows the values that an instruction leaves in some registers along all paths. True if the search has been ended, or cut short. */
export function mayEscape(
  source: MachineCode,
  start: number,
  registers: readonly number[],
  passOn: PassOn,
  seen = { lines: 0 },
): boolean {
  return registers.some((register) => {
    let escapes = false;
    const escapesBy = (line: Line): boolean => {
      const copies = passOn(line, register);
      return !copies || mayEscape(source, line.offset, copies, passOn, seen);
    };
    listFrom(source, start, (line) => {
      if (line.offset === start) return false;
      const { reads, writes } = registersOf(line);
      const isOpaque = line.has("jump") || line.instruction.mnemonic.includes("_movrel");
      escapes ||= isOpaque || ++seen.lines > MAX_LINES || (reads.includes(register) && escapesBy(line));
      return escapes || writes.includes(register);
    });
    return escapes;
  });
}

/** Compilers widen a scalar load to a power of two. Gives the bytes at its end that nothing reads. */
export function paddingOfLoad(source: MachineCode, start: number, { bytes, result = 0 }: MemoryStep): number {
  let used = bytes / 4;
  while (used - 1 > bytes / 8 && !mayEscape(source, start, [result + used - 1], resultsFrom)) used--;
  return bytes - 4 * used;
}

/** Whether one instruction may lead to another with no barrier between, perhaps through a call. */
export function mayLeadTo(source: MachineCode, start: number, later: number): boolean {
  let count = 0;
  const { lines, leaves } = listFrom(source, start, (line) => line.has("barrier") || ++count > MAX_LINES);
  return leaves || lines.some(({ offset }) => offset === later);
}
