// The uses of memory that something may yet race with. A use goes once all work that is left follows it, or a later one
// stands for it, and no sooner. Finding those that a new use meets costs about as much as there are such.
import { type ByteSet, firstOverlap } from "../../base/byte-set.ts";
import { Intervals } from "../../base/intervals.ts";
import { LatestTimes } from "../order/clock.ts";
import type { Shelf, Use } from "./steps.ts";

/** So many of the latest uses are looked at one by one, and most are replaced before they need an index. */
const UNINDEXED = 16;
/** A set of more is indexed as one range. */
const MOST_RUNS = 256;
const FEWEST_BEFORE_SWEEP = 64;

export function covers({ bytes: big }: Use, { bytes: small }: Use): boolean {
  if (small.low < big.low || small.high > big.high) return false;
  return ("runs" in big && big.runs.length === 2) || !firstOverlap(small, small, [big]);
}

/** Whether the later use makes every race of the earlier one a race of its own. */
const replaces = (later: Use, earlier: Use): boolean =>
  later.kind === earlier.kind && covers(later, earlier) && later.follows(earlier);

const rangesOf = (bytes: ByteSet): readonly number[] =>
  "runs" in bytes && bytes.runs.length <= 2 * MOST_RUNS ? bytes.runs : [bytes.low, bytes.high];

interface Filed {
  /** Gone once it has been dropped. */
  use: Use | undefined;
  lastSearch: number;
}

class ShelvedUses {
  /** Of all that it has held. */
  readonly times = new LatestTimes();
  private latest: Use[] = [];
  private readonly older: Filed[] = [];
  /** Made when it is needed, which on one stream it never is. */
  private index: Intervals<Filed> | undefined;
  private indexed = 0;
  private searches = 0;

  /** Oldest first. */
  get uses(): Use[] {
    return [...this.older.flatMap(({ use }) => use ?? []), ...this.latest];
  }

  /** Returns how many more it holds then. */
  add(use: Use): number {
    const { latest } = this;
    const before = latest.length;
    let kept = 0;
    for (const earlier of latest) if (!replaces(use, earlier)) latest[kept++] = earlier;
    latest[kept++] = use;
    while (latest.length > kept) latest.pop();
    if (kept > UNINDEXED) this.older.push({ use: latest.shift(), lastSearch: 0 });
    this.times.note(use.actor, use.time);
    return kept - before;
  }

  visit(bytes: ByteSet, keep: (use: Use) => boolean): void {
    const stays = (use: Use): boolean => use.bytes.high <= bytes.low || use.bytes.low >= bytes.high || keep(use);
    this.latest = this.latest.reverse().filter(stays).reverse();
    if (this.older.length === 0) return;
    const [search, ranges] = [++this.searches, rangesOf(bytes)];
    const look = (filed: Filed): boolean => {
      if (filed.use && filed.lastSearch !== search && !stays(filed.use)) filed.use = undefined;
      filed.lastSearch = search;
      return filed.use !== undefined;
    };
    if (ranges.length > this.older.length) this.older.forEach(look);
    else for (let at = 0; at < ranges.length; at += 2) this.updatedIndex().visit(ranges[at], ranges[at + 1], look);
  }

  private updatedIndex(): Intervals<Filed> {
    this.index ??= new Intervals();
    while (this.indexed < this.older.length) {
      const filed = this.older[this.indexed++];
      const ranges = filed.use ? rangesOf(filed.use.bytes) : [];
      for (let at = 0; at < ranges.length; at += 2) this.index.add(ranges[at], ranges[at + 1], filed);
    }
    return this.index;
  }
}

const isBefore = (shelf: ShelvedUses | undefined, { step, actor }: Use): boolean =>
  !shelf || shelf.times.areKnownTo(step.startClock, actor);

export class History {
  private blocks = new Map<number, (ShelvedUses | undefined)[]>();
  private added = 0;
  private survivors = 0;

  /** Until then a sweep is not worth its cost. */
  get needsSweep(): boolean {
    return this.added >= 2 * this.survivors + FEWEST_BEFORE_SWEEP;
  }

  add(use: Use): void {
    let shelves = this.blocks.get(use.blockId);
    if (!shelves) {
      shelves = [undefined, undefined, undefined, undefined];
      this.blocks.set(use.blockId, shelves);
    }
    const shelf = shelves[use.shelf] ?? new ShelvedUses();
    shelves[use.shelf] = shelf;
    this.added += shelf.add(use);
  }

  /** Whether streams and events have put all that is on these shelves before the use. */
  precedes(use: Use, names: readonly Shelf[]): boolean {
    const shelves = this.blocks.get(use.blockId);
    if (shelves) for (const name of names) if (!isBefore(shelves[name], use)) return false;
    return true;
  }

  /**
   * Shows `keep` the uses that share a byte with this one, and drops those for which it returns false. It may show more,
   * and unless `all`, may leave out those that streams and events have put before it.
   */
  visit(use: Use, names: readonly Shelf[], all: boolean, keep: (use: Use) => boolean): void {
    const shelves = this.blocks.get(use.blockId);
    for (const name of names) if (all || !isBefore(shelves?.[name], use)) shelves?.[name]?.visit(use.bytes, keep);
  }

  clear(): void {
    if (this.blocks.size > 0) this.blocks = new Map();
    this.added = this.survivors = 0;
  }

  sweep(isSettled: (use: Use) => boolean): void {
    const uses = [...this.blocks.values()].flatMap((shelves) => shelves.flatMap((it) => it?.uses ?? []));
    const newest = new Map<string, Use>();
    const survivors = uses.reverse().filter((use) => {
      if (isSettled(use)) return false;
      const place = `${use.blockId} ${use.bytes.low} ${use.bytes.high} ${use.kind} ${use.actor}`;
      const later = newest.get(place);
      if (!later) newest.set(place, use);
      return !later || !replaces(later, use);
    });
    this.clear();
    for (const use of survivors.reverse()) this.add(use);
    this.survivors = survivors.length;
  }
}
