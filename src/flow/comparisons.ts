// Follows a load's value, and its copies, along all paths to the instructions that compare it.
import { type Line, listFrom } from "./listing.ts";
import { COMPARISON, MAX_LINES, mayEscape, PASSES_ON, usesOfLoad } from "./load-uses.ts";
import { registersOf } from "./registers.ts";

interface Comparisons {
  /** Each with the register that holds the value there. */
  found: { line: Line; register: number }[];
  /** It may be put to another use, at which the search has stopped. */
  escapes: boolean;
}

const overwrites = (line: Line, register: number): boolean => registersOf(line).writes.includes(register);

export function comparisonsOf(load: Line): Comparisons {
  const found: Comparisons["found"] = [];
  const escapes = mayEscape(load.source, load.offset, registersOf(load).writes, (line, register) => {
    const { mnemonic } = line.instruction;
    if (!COMPARISON.test(mnemonic)) return PASSES_ON.test(mnemonic) ? registersOf(line).writes : undefined;
    found.push({ line, register });
    return [];
  });
  return { found, escapes };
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
