// Finds the writes to global memory that may set a flag. Where atomic stores are plain instructions, only the waits and
// fences around one show what it is.
import { marksAtomicStores } from "../isa/scopes.ts";
import { type MemoryStep, Scope } from "../isa/step.ts";
import type { Line } from "./listing.ts";

const LONGEST_ATOMIC = 8;

export const mayBeGlobal = ({ space }: MemoryStep): boolean => space !== "lds" && space !== "private";

export const isWordSized = ({ bytes }: MemoryStep): boolean => bytes <= LONGEST_ATOMIC;

export const fencesBeyondGroup = ({ effects }: Line): boolean =>
  effects.some((step) => step.kind === "fence" && step.scope >= Scope.device);

const awaitsStores = ({ effects }: Line): boolean =>
  effects.some((step) => step.kind === "wait" && step.left.store === 0);

const vectorAccess = ({ accesses }: Line): MemoryStep | undefined =>
  accesses.find((step) => mayBeGlobal(step) && step.space !== "scalar");

/** Whether on some path the last access to global memory has been released: by a fence, or by a wait for it alone. */
function followsRelease(write: Line): boolean {
  const reached = new Map(write.predecessors.map((line) => [line, false]));
  for (const [line, waitedLater] of reached) {
    if (fencesBeyondGroup(line)) return true;
    const access = vectorAccess(line);
    if (access && access.operation !== "load") {
      if (waitedLater) return true;
      continue;
    }
    // gfx9 has one counter, so a wait that follows a load may be for that.
    const waited = awaitsStores(line) || (waitedLater && !(access && line.source.target.generation === 9));
    for (const before of line.predecessors) {
      // A line that was reached without a wait is visited again with one.
      if (waited && reached.get(before) === false) reached.delete(before);
      if (!reached.has(before)) reached.set(before, waited);
    }
  }
  return false;
}

export function maySignal(line: Line): boolean {
  const access = vectorAccess(line);
  if (!access || access.operation === "load" || !isWordSized(access)) return false;
  if (access.operation !== "store") return followsRelease(line);
  if (marksAtomicStores(line.source.target)) return access.coherent === true;
  // A volatile store is waited for at once.
  return line.successors.some(awaitsStores) || followsRelease(line);
}

/** Unoptimised code loads a store's value just before it, so on gfx9 a release's wait looks like one for that load. */
export const maySetNarrowFlag = ({ accesses: [{ space, operation, bytes }], predecessors }: Line): boolean =>
  space === "flat" && operation === "store" && bytes < 4 && predecessors.some(awaitsStores);
