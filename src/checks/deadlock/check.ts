// Finds that nothing can make progress: every stream waits or spins, and no host thread will change that.

import { type OutsideThread, outsideThreads, workDone } from "../../machine/host-activity.ts";
import type { Machine } from "../../machine/machine.ts";
import type { Check } from "../check.ts";
import { FlagWrites } from "./flag-writes.ts";
import { deadlockSighting } from "./report.ts";
import { findStall, type Stall } from "./stall.ts";
import { Writers } from "./writers.ts";

const DEFAULT_GRACE_SECONDS = 30;
/** The machine is first looked at after this many turns and milliseconds in which nothing finished. */
const QUIET_TURNS = 32;
const FIRST_LOOK_MS = 50;
const LONGEST_INTERVAL_MS = 1000;
/** Looking takes at most about this part of the time. */
const TIME_SHARE = 1 / 10;
/** From then on loops that do not poll are stepped through too. */
const DEEP_AFTER_MS = 2000;
/** For hosts whose threads all wait for each other: a message may be on its way. */
const SETTLING_MS = 2000;
/** A host that can reach the polled word with a store may simply have nothing to say yet. */
const HOST_MEMORY_FACTOR = 3;
/** In pages since the last look. */
const SIGN_OF_WORK = 16;

/** A stall, and since when nothing has been seen to move. */
interface Suspicion {
  stall: Stall;
  since: number;
  hostQuietSince: number;
  threads: OutsideThread[];
  work: number;
}

class DeadlockWatch {
  private readonly writers: Writers;
  private quietTurns = 0;
  private quietSince = 0;
  private nextLook = 0;
  private suspicion: Suspicion | undefined;

  constructor(private readonly machine: Machine) {
    this.writers = new Writers(machine, this.moved);
  }

  readonly moved = (): void => {
    this.suspicion = undefined;
  };

  readonly finished = (): void => {
    this.quietTurns = 0;
    this.suspicion = undefined;
  };

  readonly turned = (): void => {
    if (++this.quietTurns < QUIET_TURNS) return;
    const now = performance.now();
    if (this.quietTurns === QUIET_TURNS) {
      this.quietSince = now;
      this.nextLook = now + FIRST_LOOK_MS;
    }
    if (this.suspicion?.stall.hostHasAnswered()) this.suspicion = undefined;
    if (now < this.nextLook) return;
    const quiet = now - this.quietSince;
    this.look(quiet > DEEP_AFTER_MS);
    const end = performance.now();
    this.nextLook =
      end + Math.max(Math.min(quiet / 2, LONGEST_INTERVAL_MS), (end - now) / TIME_SHARE / (this.suspicion ? 10 : 1));
  };

  private look(deep: boolean): void {
    const stall = findStall(this.machine, deep ? "deep" : "quick");
    const earlier = stall && this.suspicion?.stall.signature === stall.signature ? this.suspicion : undefined;
    this.suspicion = undefined;
    if (!stall) return;
    const now = performance.now();
    const threads = outsideThreads(this.machine);
    const work = [...new Set(threads.map(({ pid }) => pid))].reduce((sum, pid) => sum + workDone(pid), 0);
    const suspicion = { since: now, hostQuietSince: now, ...earlier, stall, threads, work };
    this.suspicion = suspicion;
    if (!earlier) return;

    const hasRun = ({ tid, switches }: OutsideThread): boolean =>
      earlier.threads.find((it) => it.tid === tid)?.switches !== switches;
    // Launchers and libraries always have threads that listen. Those matter if they could call HIP or store to the flag.
    const canAnswer = (thread: OutsideThread): boolean =>
      thread.process !== undefined || stall.hostPids.has(thread.pid);
    const active = threads.filter(
      (thread) => hasRun(thread) || (thread.state === "listening" ? canAnswer(thread) : thread.state !== "waiting"),
    );
    if (active.length > 0) suspicion.hostQuietSince = now;
    // A thread that is in one long sleep will wake, and may then do anything.
    const asleep = active.some((thread) => thread.state === "sleeping" && !hasRun(thread));
    // So may a host function, however long it computes.
    const computes = stall.callsHost && active.some((thread) => thread.state !== "listening" || hasRun(thread));
    if (asleep || computes || Math.abs(work - earlier.work) > SIGN_OF_WORK) suspicion.since = now;

    const grace = 1000 * (this.machine.options.deadlockGrace ?? DEFAULT_GRACE_SECONDS);
    const limit = grace * (stall.hostPids.size > 0 && active.length > 0 ? HOST_MEMORY_FACTOR : 1);
    const stuck = stall.verdict === "stuck";
    const certain = stuck && active.length === 0 && !threads.some(({ process }) => process);
    const settled = stuck && now - suspicion.hostQuietSince > SETTLING_MS;
    if (certain || settled || now - suspicion.since > limit) this.report(suspicion, certain);
  }

  private report({ stall, since, threads }: Suspicion, certain: boolean): void {
    const { machine, writers } = this;
    const seconds = Math.round((performance.now() - since) / 1000);
    machine.findings.add(deadlockSighting({ machine, stall, writers, threads, certain, seconds }));
    const involved = new Set([...machine.scheduler.busy].map(({ process }) => process));
    for (const process of machine.processes.values()) {
      if (involved.has(process) || [...process.threads].some(({ blocked }) => blocked))
        process.halt("the process has deadlocked", "SIGKILL");
    }
    this.finished();
  }
}

function listen(machine: Machine): void {
  const watch = new DeadlockWatch(machine);
  machine.events.on("finished", watch.finished).on("turned", watch.turned);
}

export const deadlock = { listen, instrument: (bench) => new FlagWrites(bench) } satisfies Check;
