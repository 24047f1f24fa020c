// A poll for "at least" that came late reads a value that vouches for more than it waited for. Had it come sooner, an earlier
// store would have ended it, and so it follows only that one. Each store to a flag therefore remembers those before it.
import type { View } from "../order/model.ts";
import type { Phase } from "./events.ts";
import type { History } from "./history.ts";
import { Shelf, type Use } from "./steps.ts";

/** How far back a poll is tried, in values, and so in stores. */
export const LONGEST_LAG = 32;

/** Oldest first, with rising values. Each replaced the one before it, from the same stream. */
const chains = new WeakMap<Use, readonly { value: number; view: View }[]>();

/** Call this before the store joins the history. */
export function linkSignal(store: Use, history: History): void {
  const { change } = store;
  if (!change || change.to <= change.from) return;
  history.visit(store, [Shelf.writes, Shelf.atomics], true, (last) => {
    if (last.actor === store.actor && last.bytes.low === store.bytes.low && last.change?.to === change.from)
      chains.set(store, [...(chains.get(last) ?? []).slice(1 - LONGEST_LAG), { value: change.from, view: last.view }]);
    return true;
  });
}

/** The least that a flag which met this write must follow. */
export function viewThrough(source: Use, { sources }: Use, late: Phase["late"]): View {
  if (!late || sources?.length !== 1 || sources[0].instruction !== late.instruction) return source.view;
  return (chains.get(source)?.find(({ value }) => value >= late.least && value <= late.most) ?? source).view;
}
