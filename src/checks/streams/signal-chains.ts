// Each store to a flag remembers those before it, for ../order/late-polls.ts.
import { type Chain, earliestIn, extended } from "../order/late-polls.ts";
import type { View } from "../order/model.ts";
import type { LatePoll } from "./events.ts";
import type { History } from "./history.ts";
import { Shelf, type Use } from "./steps.ts";

const chains = new WeakMap<Use, Chain<View>>();

/** Call this before the store joins the history. */
export function linkSignal(store: Use, history: History): void {
  const { change } = store;
  if (!change || change.to <= change.from) return;
  history.visit(store, [Shelf.writes, Shelf.atomics], true, (last) => {
    if (last.actor === store.actor && last.bytes.low === store.bytes.low && last.change?.to === change.from)
      chains.set(store, extended(chains.get(last), change.from, last.view));
    return true;
  });
}

/** The least that a flag which met this write must follow. */
export function viewThrough(source: Use, { sources, bytes }: Use, late: LatePoll | undefined): View {
  const isLate = late && sources?.length === 1 && sources[0].instruction === late.instruction;
  // Eight bytes may be two counters, and the chain has the values of the first.
  const { low, high } = source.bytes;
  const readsLowWord = high - low === 4 || (bytes.low === low && bytes.high <= high);
  return (isLate && readsLowWord && earliestIn(chains.get(source), late)) || source.view;
}
