// Finds the loads that may be polling: a loop can bring a wave back to one, at the same address, with no work between,
// and its value may decide whether it does.
import type { MemoryStep } from "../isa/step.ts";
import { answer } from "./answers.ts";
import { comparisonsOf } from "./comparisons.ts";
import { type Line, type Listing, lineAt } from "./listing.ts";
import { type LoadUses, usesOfLoad } from "./load-uses.ts";
import { addressRegistersOf, registersOf } from "./registers.ts";

const MOVE = /^[sv]_(mov|dual_mov|accvgpr)/;

const inLoops = new WeakMap<Listing, Set<Line>>();

/** The lines that a backward branch spans. */
function loopLines(listing: Listing): Set<Line> {
  let lines = inLoops.get(listing);
  if (lines) return lines;
  lines = new Set();
  let start = Infinity;
  for (const line of listing.lines.toSorted((a, b) => b.offset - a.offset)) {
    for (const { offset } of line.successors) if (offset <= line.offset) start = Math.min(start, offset);
    if (line.offset >= start) lines.add(line);
  }
  inLoops.set(listing, lines);
  return lines;
}

/** A thread that polls global memory for its block may put each value in LDS, as in `while (!(command = *mailbox))`. */
export const mayShareValue = (load: MemoryStep, { operation, space }: MemoryStep): boolean =>
  operation === "store" && space === "lds" && load.space === "global" && load.coherent === true;

const doesWork = (line: Line, load: MemoryStep): boolean =>
  line.has("barrier") ||
  line.accesses.some(
    (step) => step.operation === "store" && ["global", "lds"].includes(step.space) && !mayShareValue(load, step),
  );

/** Unoptimised code puts each value straight into a variable in memory, where it is not followed. */
function goesToVariable({ source, accesses }: Line, { offsets }: LoadUses): boolean {
  if (accesses[0].space !== "flat") return false;
  const users = offsets.flatMap((use) => lineAt(source, use) ?? []);
  return users.find(({ instruction }) => !MOVE.test(instruction.mnemonic))?.has("memory") === true;
}

function mayBe(use: "compared" | "onlyCompared", load: Line): boolean {
  const uses = usesOfLoad(load.source, load.offset);
  return uses[use] || goesToVariable(load, uses);
}

export const mayDecide = (load: Line): boolean =>
  answer("decides", load, () => mayBe("compared", load) || comparisonsOf(load).found.length > 0);

/** As a flag's value does. */
export const mayOnlyDecide = (load: Line): boolean => mayBe("onlyCompared", load);

/** For a line that reads memory. */
export const mayPoll = (load: Line, listing: Listing): boolean => answer("polls", load, () => findPoll(load, listing));

function findPoll(load: Line, listing: Listing): boolean {
  const loops = loopLines(listing);
  const [access] = load.accesses;
  if (!loops.has(load)) return false;
  // Unoptimised code works its addresses out anew in each round.
  if (access.space === "flat") return mayDecide(load);
  // Walks backwards, with the registers that the address will be taken from.
  const reached = new Map(load.predecessors.map((line) => [line, addressRegistersOf(access)]));
  for (const [line, needed] of reached) {
    if (!loops.has(line) || doesWork(line, access)) continue;
    const { reads, writes } = registersOf(line);
    const kept = needed.filter((register) => !writes.includes(register));
    const changes = kept.length < needed.length;
    if (changes && !MOVE.test(line.instruction.mnemonic)) continue;
    if (line === load) return mayDecide(load);
    for (const before of line.predecessors) {
      if (!reached.has(before)) reached.set(before, changes ? [...kept, ...reads] : needed);
    }
  }
  return false;
}
