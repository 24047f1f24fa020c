// Which uses of the same bytes order two steps, and which need them to be ordered.
import { firstOverlap } from "../../base/byte-set.ts";
import type { Step, Use } from "./order.ts";

export interface Overlap {
  offset: number;
  bytes: number;
}

const taskKind = ({ what }: Step): string | undefined => (typeof what === "string" ? undefined : what.task.kind);

const meet = (a: Use, b: Use): boolean => a.bytes.low < b.bytes.high && b.bytes.low < a.bytes.high;

const isAtomic = ({ kind }: Use): boolean => kind === "atomic" || kind === "exchange";
const writes = (use: Use): boolean => use.kind === "write" || isAtomic(use);

export const isFlag = ({ kind }: Use): boolean => kind === "flag" || kind === "exchange";

/**
 * Whether `flag` may have read what `source` stored, and so acquired all that precedes it. A release store can be a
 * plain store instruction, so any write will do. But a fill or copy under an atomic sets up a counter: it is no signal.
 */
export function signals(source: Use, flag: Use): boolean {
  if (source.block !== flag.block || !writes(source) || !meet(source, flag)) return false;
  const isTransfer = taskKind(source.step) === "copy" || taskKind(source.step) === "fill";
  const counters = isTransfer ? flag.step.uses.filter((use) => use.block === flag.block && isAtomic(use)) : [];
  return (
    firstOverlap(
      source.bytes,
      flag.bytes,
      counters.map(({ bytes }) => bytes),
    ) !== undefined
  );
}

/** The first bytes on which two uses of one block race, if nothing orders them. */
export function conflict(a: Use, b: Use): Overlap | undefined {
  if (!meet(a, b)) return undefined;
  if (a.kind === "free" || b.kind === "free") return a.kind === b.kind ? undefined : firstOverlap(a.bytes, b.bytes);
  if (a.kind === "flag" || b.kind === "flag" || !(writes(a) || writes(b))) return undefined;
  return isAtomic(a) && isAtomic(b) ? undefined : firstOverlap(a.bytes, b.bytes);
}
