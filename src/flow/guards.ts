// Compilers turn `if (threadIdx.x == 0 && first == 0) first = k` into a load by all threads, and then join the two tests
// as lane masks. The source reads `first` only in the waves where the other mask leaves the outcome open.
import { EXEC } from "../isa/registers.ts";
import type { MemoryStep } from "../isa/step.ts";
import { answer } from "./answers.ts";
import { type Line, lineAt } from "./listing.ts";
import { rangeOf, registersOf, vector } from "./registers.ts";

const MAX_BEFORE_JOIN = 16;
const MAX_INSTRUCTIONS = 48;
const JOIN = /^s_(and|or)_b(32|64)$/;
const ENDS_STRETCH = /^s_(barrier|endpgm|branch|setpc)/;

export interface Guard {
  /** Of the instruction that joins the masks. */
  offset: number;
  /** The scalar register with the other mask. */
  mask: number;
  /** The loaded value counts in the lanes whose bit is set, or else in those whose bit is clear. */
  countsIfSet: boolean;
}

function linesAfter(first: Line, most: number): Line[] {
  const lines: Line[] = [];
  for (let last = first; lines.length < most; ) {
    const offset = last.offset + last.instruction.size;
    const listed: Line | undefined = last.successors[0];
    const line = listed?.offset === offset ? listed : lineAt(last.source, offset);
    if (!line || ENDS_STRETCH.test(line.instruction.mnemonic)) break;
    lines.push(line);
    last = line;
  }
  return lines;
}

function guardAt({ instruction, offset }: Line, carriers: Set<number>): Guard | undefined {
  const [, operation] = JOIN.exec(instruction.mnemonic) ?? [];
  const sources = instruction.operands.slice(1).map((operand) => rangeOf(operand)?.first);
  const mask = sources.find((register) => register !== undefined && !carriers.has(register));
  return operation && mask !== undefined ? { offset, mask, countsIfSet: operation === "and" } : undefined;
}

/**
 * For a load whose value is used for nothing else, but within the `if`. It must look like a variable's: tested against
 * no value of a lane's own, or then stored.
 */
export const guardOfLoad = (load: Line): Guard | undefined => answer("guard", load, () => findGuard(load));

function findGuard(load: Line): Guard | undefined {
  // Most loads are done with here, before any arithmetic has been lifted.
  if (!linesAfter(load, MAX_BEFORE_JOIN).some(({ instruction }) => JOIN.test(instruction.mnemonic))) return undefined;
  const [{ space, offset: place, bytes }] = load.accesses;
  const storesThere = (it: MemoryStep): boolean =>
    it.operation === "store" && it.space === space && it.offset === place && it.bytes === bytes;
  const carriers = new Set(registersOf(load).writes);
  const isOtherVector = (register: number): boolean => register >= vector(0) && !carriers.has(register);
  let guard: Guard | undefined;
  let [meetsLanes, isStored, depth] = [false, false, 0];
  for (const line of linesAfter(load, MAX_INSTRUCTIONS)) {
    const { reads, writes } = registersOf(line);
    const uses = reads.some((register) => carriers.has(register));
    if (guard) {
      if (uses && !(guard.countsIfSet && depth > 0)) return undefined;
      if (writes.includes(EXEC)) depth += line.instruction.mnemonic.startsWith("s_and_saveexec") ? 1 : -1;
    } else if (line.has("branch") || (uses && line.has("memory"))) return undefined;
    else if (uses) [guard, meetsLanes] = [guardAt(line, carriers), meetsLanes || reads.some(isOtherVector)];
    // With no guard and nothing left that holds the value, none can follow.
    if (!guard && carriers.size === 0) return undefined;
    isStored ||= line.accesses.some(storesThere);
    for (const register of writes) {
      if (uses && !guard) carriers.add(register);
      else carriers.delete(register);
    }
  }
  return isStored || !meetsLanes ? guard : undefined;
}
