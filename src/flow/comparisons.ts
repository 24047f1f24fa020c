// Follows a load's value, and its copies, along all paths to the instructions that compare it.
import { type Line, listFrom } from "./listing.ts";
import { COMPARISON, MAX_LINES, PASSES_ON, usesOfLoad } from "./load-uses.ts";
import { registersOf } from "./registers.ts";

interface Comparisons {
  /** Each with the register that holds the value there. */
  found: { line: Line; register: number }[];
  /** It may be put to another use, at which the search has stopped. */
  escapes: boolean;
}

const overwrites = (line: Line, register: number): boolean => registersOf(line).writes.includes(register);

export function comparisonsOf(load: Line): Comparisons {
  const result: Comparisons = { found: [], escapes: false };
  let lines = 0;
  const follow = ({ offset }: Line, register: number): unknown =>
    listFrom(load.source, offset, (line) => {
      if (line.offset === offset) return false;
      const { reads, writes } = registersOf(line);
      const { mnemonic } = line.instruction;
      result.escapes ||= line.has("jump") || mnemonic.includes("_movrel") || ++lines > MAX_LINES;
      if (!result.escapes && reads.includes(register)) {
        if (COMPARISON.test(mnemonic)) result.found.push({ line, register });
        else if (PASSES_ON.test(mnemonic)) for (const copy of writes) follow(line, copy);
        else result.escapes = true;
      }
      return result.escapes || overwrites(line, register);
    });
  for (const register of registersOf(load).writes) follow(load, register);
  return result;
}

/** As a cached count is, in each round of a loop. */
function mayCompareAgain({ line: { source, offset }, register }: Comparisons["found"][number]): boolean {
  let count = 0;
  const { lines } = listFrom(source, offset, (line) => ++count > MAX_LINES || overwrites(line, register));
  return count > MAX_LINES || lines[0].predecessors.length > 0;
}

/** The instruction whose one result is all that a load's value decides, if there is such. */
export function onlyComparisonOf(load: Line): Line | undefined {
  const { found, escapes } = comparisonsOf(load);
  const isOne = !escapes && new Set(found.map(({ line }) => line.offset)).size === 1 && !found.some(mayCompareAgain);
  // That one knows of a value that lives on in some lanes of a register that was overwritten.
  return isOne && usesOfLoad(load.source, load.offset).onlyCompared ? found[0].line : undefined;
}
