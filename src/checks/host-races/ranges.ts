// The ranges that a program has been told to protect. Those of one allocation that meet are one.
import type { BackedAllocation } from "../../machine/memory/allocation.ts";
import { type HostSide, MOST_WATCHED_RANGES, type WatchedRange } from "../../machine/memory/host-view/program.ts";
import type { Range } from "../../machine/memory/range-index.ts";

const hull = (a: Range, b: Range): Range => ({ low: Math.min(a.low, b.low), high: Math.max(a.high, b.high) });

const covers = (a: Range | undefined, b: Range | undefined): boolean =>
  !b || (!!a && a.low <= b.low && a.high >= b.high);

export class Ranges {
  private readonly slots: WatchedRange[] = [];
  private readonly slotsOf = new Map<BackedAllocation, number[]>();
  private readonly changed = new Set<number>();

  get isEmpty(): boolean {
    return this.slots.length === 0;
  }

  /** Returns how many bytes are new, or nothing if there is no room. */
  add(view: BackedAllocation, range: WatchedRange): number | undefined {
    const { slots } = this;
    const own = this.slotsOf.get(view) ?? [];
    const meets = ({ low, high, onlyWrites }: WatchedRange): boolean =>
      onlyWrites === range.onlyWrites && low <= range.high && high >= range.low;
    const slot = own.findLast((it) => meets(slots[it])) ?? slots.length;
    const old: WatchedRange | undefined = slots[slot];
    if (slot === MOST_WATCHED_RANGES) return undefined;
    if (covers(old, range) && covers(old.targets, range.targets)) return 0;
    const targets = old?.targets && range.targets ? hull(old.targets, range.targets) : (old?.targets ?? range.targets);
    slots[slot] = { ...range, ...hull(old ?? range, range), targets };
    if (!old) this.slotsOf.set(view, [...own, slot]);
    this.changed.add(slot);
    return slots[slot].high - slots[slot].low - (old ? old.high - old.low : 0);
  }

  send(host: HostSide): void {
    for (const slot of this.changed) host.watch(slot, this.slots[slot]);
    this.changed.clear();
  }
}
