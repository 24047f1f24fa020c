// A schedule that follows from a seed, after Burckhardt et al., "A randomized scheduler with probabilistic guarantees of
// finding bugs": streams have random priorities, the highest runs, and at a few random points it drops to the lowest.
// Each choice is a hash of the seed and of what is chosen for, so that it does not depend on the host's timing.

import { FUEL, type Progress } from "../exec/launch.ts";
import { chance, mix } from "../exec/random.ts";
import { outsideThreads } from "./host-activity.ts";
import type { Machine } from "./owners.ts";
import type { Context } from "./process.ts";
import type { Policy } from "./scheduler.ts";
import type { Stream } from "./stream.ts";

/** The odds that a stream drops after a slice. A seed takes one. */
const DROP_ODDS = [0, 1 / 16, 1 / 4, 1 / 2];
/** Only the first slices of an operation are points to drop at: how long one spins can depend on the host. */
const EARLY_SLICES = 4;
/** A loop can wait without polling, so no stream runs more slices than this in a row, or stands aside for more. */
const LONGEST_RUN = 256;
/** How long a host that does not block holds back the work that it has queued. It halves each time that it runs out. */
const FIRST_PATIENCE_MS = 1000;
const LEAST_PATIENCE_MS = 2;

interface Standing {
  key: number;
  priority: number;
  operations: number;
  slices: number;
  isRanked: boolean;
}

const hashText = (text: string): number => mix(...Buffer.from(text.slice(0, 1000)));

export class SeededPolicy implements Policy {
  private readonly standings = new WeakMap<Stream, Standing>();
  private readonly streamsSeen = new WeakMap<Context, number>();
  /** By rising priority, with some that have no work; and those that are to be put there, or put there anew. */
  private readonly ranked: Stream[] = [];
  private readonly unranked = new Set<Stream>();
  /** Streams that may be waiting for the others. */
  private readonly aside = new Set<Stream>();
  private readonly dropOdds: number;
  private readonly ranksDevices: boolean;
  /** A stream that stands aside stays there for as long as any other can run. */
  private readonly starves: boolean;
  private lowest = 0;
  private turns = 0;
  /** Set while the host may still queue more. */
  private withheldSince: number | undefined;
  private patience = FIRST_PATIENCE_MS;
  private lastSeen: string | undefined;

  constructor(
    private readonly machine: Machine,
    private readonly seed: number,
  ) {
    this.dropOdds = DROP_ODDS[mix(seed, 1) % DROP_ODDS.length];
    this.ranksDevices = chance(seed, 2) < 0.5;
    this.starves = chance(seed, 3) < 0.5;
    const withhold = (): void => {
      this.withheldSince = performance.now();
      this.lastSeen = undefined;
    };
    machine.events
      .on("submitted", withhold)
      .on("observed", withhold)
      .on("polled", () => {
        this.withheldSince = undefined;
      });
  }

  seedFor(stream: Stream): number {
    const { key, operations } = this.standingOf(stream);
    return mix(key, operations);
  }

  joined(stream: Stream): void {
    this.unranked.add(stream);
  }

  turn(streams: ReadonlySet<Stream>, run: (stream: Stream, fuel: number) => Progress | "blocked"): boolean {
    const { ranked } = this;
    if (this.withheldSince !== undefined && !this.hasHalted(streams) && !this.hostHasPaused(this.withheldSince))
      return false;
    for (const stream of this.unranked) this.rank(stream);
    this.unranked.clear();
    if (++this.turns % LONGEST_RUN === 0) this.aside.clear();
    const setAside: Stream[] = [];
    for (let at = ranked.length - 1; at >= 0; at--) {
      const stream = ranked[at];
      if (!streams.has(stream)) this.unrank(at);
      else if (this.aside.has(stream)) setAside.push(stream);
      else if (this.slice(stream, run)) return true;
    }
    this.aside.clear();
    setAside.some((stream) => this.slice(stream, run));
    return true;
  }

  private hasHalted(streams: ReadonlySet<Stream>): boolean {
    const anyHas = [...this.machine.processes.values()].some(({ halted }) => halted);
    return anyHas && [...streams].some(({ process }) => process.halted);
  }

  private rank(stream: Stream): void {
    const { ranked } = this;
    const standing = this.standingOf(stream);
    if (standing.isRanked) this.unrank(ranked.lastIndexOf(stream));
    let [low, high] = [0, ranked.length];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if (this.standingOf(ranked[middle]).priority < standing.priority) low = middle + 1;
      else high = middle;
    }
    ranked.splice(low, 0, stream);
    standing.isRanked = true;
  }

  private unrank(at: number): void {
    this.standingOf(this.ranked.splice(at, 1)[0]).isRanked = false;
  }

  /** Returns whether the stream surely got further. */
  private slice(stream: Stream, run: (stream: Stream, fuel: number) => Progress | "blocked"): boolean {
    const standing = this.standingOf(stream);
    const progress = run(stream, FUEL);
    if (progress === "blocked") return false;
    const { key, operations } = standing;
    const slice = standing.slices++;
    if (slice < EARLY_SLICES && chance(key, operations, slice) < this.dropOdds) {
      standing.priority = --this.lowest;
      this.unranked.add(stream);
    }
    if (progress === "done" || progress === "stopped") {
      standing.operations++;
      standing.slices = 0;
    } else if (
      progress !== "running" ||
      stream.head?.execution?.mayBeWaiting?.() ||
      standing.slices % LONGEST_RUN === 0
    ) {
      this.aside.add(stream);
      return false;
    }
    if (!this.starves) this.aside.clear();
    return true;
  }

  private standingOf(stream: Stream): Standing {
    let standing = this.standings.get(stream);
    if (standing) return standing;
    const { context, process, device } = stream;
    const number = (this.streamsSeen.get(context) ?? 0) + 1;
    this.streamsSeen.set(context, number);
    const deviceKey = mix(this.seed, device.index, hashText(process.rank ?? ""));
    const key = mix(deviceKey, stream.number, stream.inGraph ? number : 0);
    standing = {
      key,
      priority: chance(key) + (this.ranksDevices ? mix(deviceKey) : 0),
      operations: 0,
      slices: 0,
      isRanked: false,
    };
    this.standings.set(stream, standing);
    return standing;
  }

  /** Work waits until no host thread can queue more, so that every run has the same work to choose from. */
  private hostHasPaused(since: number): boolean {
    const threads = outsideThreads(this.machine);
    // A thread may be waiting for the answer to a call that has not been read yet, so look twice.
    const seen = threads.every(({ state }) => state !== "running" && state !== "sleeping")
      ? threads.map((it) => it.switches).join()
      : undefined;
    const paused = seen !== undefined && seen === this.lastSeen;
    this.lastSeen = seen;
    if (!paused && performance.now() - since < this.patience) return false;
    if (!paused) this.patience = Math.max(LEAST_PATIENCE_MS, this.patience / 2);
    this.withheldSince = undefined;
    return true;
  }
}
