// Which uses of the same bytes order two steps, and which need them to be ordered.
import { firstOverlap } from "../../base/byte-set.ts";
import { Scope } from "../../isa/step.ts";
import { needsFences } from "../../machine/memory/grain.ts";
import { type Distance, fencesNeeded, type Order } from "../order/model.ts";
import { isAtomic, type Use, writes } from "./steps.ts";

export interface Overlap {
  offset: number;
  bytes: number;
}

/** The first bytes on which two uses of one block race, if nothing orders them. */
export function conflict(a: Use, b: Use): Overlap | undefined {
  const [first, second] = a.step.id < b.step.id ? [a, b] : [b, a];
  // What is submitted after a free is a use after free, or the next owner's.
  if (first.kind === "free") return undefined;
  const isHarmless =
    a.kind === "flag" ||
    b.kind === "flag" ||
    !(writes(a) || writes(b)) ||
    (isAtomic(a) && isAtomic(b)) ||
    // The store that opens a lock.
    (a.kind === "exchange" && b.atomic) ||
    (b.kind === "exchange" && a.atomic);
  return isHarmless && second.kind !== "free" ? undefined : firstOverlap(a.bytes, b.bytes);
}

/** Whether the source may have both as atomics, which do not race. */
export const mayBothBeAtomic = (a: Use, b: Use): boolean => [a, b].every((use) => use.atomic || isAtomic(use));

export const distanceOf = (a: Use, b: Use): Distance =>
  a.step.stream?.device === b.step.stream?.device ? Scope.device : Scope.system;

/** For two uses of which `earlier` ended first. It may have read a flag that `later` set in passing. */
export function orderOf(earlier: Use, later: Use, judgesFences: boolean): Order {
  const order = later.view.judge(earlier);
  if (order === "unordered") return earlier.view.judge(later);
  const { block, step } = later;
  if (!judgesFences || !block || !step.stream || !needsFences(block, later.bytes.low, step.stream.device.model))
    return order;
  const [before, after] = [earlier, later].map((use) => ({ writes: writes(use), reach: use.reach }));
  return later.view.judge(earlier, fencesNeeded(before, after, distanceOf(earlier, later)));
}

/**
 * Whether `flag` may have read what `source` stored. A release store can be a plain store instruction, so any write will
 * do. But a fill or copy under an atomic, which is among `beside`, sets up a counter: it is no signal.
 */
export function signals(source: Use, flag: Use, beside: readonly Use[]): boolean {
  if (source.kind === "free") return false;
  const isTransfer = source.step.taskKind === "copy" || source.step.taskKind === "fill";
  const counters = isTransfer ? beside.filter((use) => use.blockId === flag.blockId && isAtomic(use)) : [];
  const except = counters.map(({ bytes }) => bytes);
  return firstOverlap(source.bytes, flag.bytes, except) !== undefined;
}
