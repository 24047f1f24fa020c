// Finds that nothing can make progress: every stream waits or spins, and no host thread will change that.
// stall.ts judges the devices and certainty.ts the host. Only a deadlock that is certain ends a program. One that is
// probable is shown as a warning and stands until its wait ends; it is an error if a process is stopped before that.

import type { Sighting } from "../../machine/findings.ts";
import { type OutsideThread, outsideThreads, workDone } from "../../machine/host-activity.ts";
import type { Machine } from "../../machine/machine.ts";
import type { Operation } from "../../machine/operation.ts";
import type { Check } from "../check.ts";
import { Certainty } from "./certainty.ts";
import { FlagWrites } from "./flag-writes.ts";
import { deadlockSighting } from "./report.ts";
import { findStall, type Stall } from "./stall.ts";
import { Suspicion } from "./suspicion.ts";
import { Writers } from "./writers.ts";

/** The machine is first looked at after this many turns and milliseconds in which nothing finished. */
const QUIET_TURNS = 32;
const FIRST_LOOK_MS = 50;
const LONGEST_INTERVAL_MS = 1000;
/** Looking takes at most about this part of the time. */
const TIME_SHARE = 1 / 10;
/** From then on loops that do not poll are stepped through too. */
const DEEP_AFTER_MS = 2000;
/** A longer time between turns is not the program's: hipsan was busy, or stopped by Ctrl-Z. */
const LONGEST_TURN_MS = 250;
/** Before a stall is called probable, and for a host that is visibly at work or asleep. */
const PATIENCE_MS = 2000;
const WORKING_HOST_PATIENCE_MS = 20_000;
/** Of `--deadlock-grace`. A host that can reach the polled word with a store may simply have nothing to say yet. */
const HOST_MEMORY_FACTOR = 3;
/** In pages since the last look. */
const SIGN_OF_WORK = 16;

/** A stall, since when nothing has been seen to move, and since when the host has shown no sign of work. */
interface Watched {
  stall: Stall;
  since: number;
  hostIdleSince: number;
  threads: OutsideThread[];
  work: number;
}

class DeadlockWatch {
  private readonly writers: Writers;
  private readonly certainty: Certainty;
  private readonly suspicion: Suspicion;
  /** Milliseconds that the streams have had. */
  private clock = 0;
  private lastTurn = 0;
  private quietTurns = 0;
  private quietSince = 0;
  private nextLook = 0;
  private watched: Watched | undefined;

  constructor(private readonly machine: Machine) {
    this.writers = new Writers(machine, this.moved);
    this.certainty = new Certainty(machine);
    this.suspicion = new Suspicion(machine, () => this.clock);
  }

  readonly moved = (): void => {
    this.watched = undefined;
  };

  readonly restart = (): void => {
    this.quietTurns = 0;
    this.watched = undefined;
  };

  readonly finished = (operation: Operation): void => {
    this.restart();
    this.suspicion.review(operation);
  };

  readonly turned = (): void => {
    this.suspicion.review();
    if (++this.quietTurns < QUIET_TURNS) return;
    this.tick();
    if (this.quietTurns === QUIET_TURNS) {
      this.quietSince = this.clock;
      this.nextLook = this.clock + FIRST_LOOK_MS;
    }
    if (this.watched?.stall.hostHasAnswered()) this.watched = undefined;
    if (this.clock < this.nextLook) return;
    const quiet = this.clock - this.quietSince;
    const deep = quiet > DEEP_AFTER_MS;
    const before = process.cpuUsage();
    const stall = findStall(this.machine, deep ? "deep" : "quick");
    // On a crowded host most of the time that has passed was others'.
    const spent = Math.min(this.tick(), process.cpuUsage(before).user / 1000);
    // A stall holds up nothing but hipsan, until it has been shown.
    const cost = spent / (stall && !this.suspicion.stands ? 1 : TIME_SHARE);
    this.nextLook = this.clock + Math.max(Math.min(quiet / 2, LONGEST_INTERVAL_MS), cost);
    if (deep && !stall) this.suspicion.sawNoStall();
    this.follow(stall);
  };

  /** Returns the time since the last. */
  private tick(): number {
    const elapsed = performance.now() - this.lastTurn;
    this.lastTurn += elapsed;
    this.clock += Math.min(elapsed, LONGEST_TURN_MS);
    return elapsed;
  }

  private follow(stall: Stall | undefined): void {
    const { machine, clock: now } = this;
    const earlier = stall && this.watched?.stall.signature === stall.signature ? this.watched : undefined;
    this.watched = undefined;
    if (!stall) return;
    // Work that a program left behind may have been meant to end with it.
    const leftBehind = stall.processes.filter(({ hostEnd }) => hostEnd);
    for (const process of leftBehind) process.halt("the process has ended");
    if (leftBehind.length > 0) return;

    const threads = outsideThreads(machine);
    const work = [...new Set(threads.map(({ pid }) => pid))].reduce((sum, pid) => sum + workDone(pid), 0);
    const watched = { since: now, hostIdleSince: now, ...earlier, stall, threads, work };
    this.watched = watched;
    if (earlier) this.judge(watched, earlier);
  }

  private judge(watched: Watched, earlier: Watched): void {
    const { machine, writers, suspicion, clock: now } = this;
    const { stall, threads } = watched;
    const hasRun = ({ tid, switches }: OutsideThread): boolean =>
      earlier.threads.find((it) => it.tid === tid)?.switches !== switches;
    const stirs = (it: OutsideThread): boolean => hasRun(it) || it.state === "running" || it.state === "sleeping";
    // A thread that is in one long sleep will wake, and may then do anything.
    const asleep = threads.some((thread) => thread.state === "sleeping" && !hasRun(thread));
    // So may a host function, however long it computes.
    const computes = stall.callsHost && threads.some(stirs);
    if (asleep || computes || Math.abs(watched.work - earlier.work) > SIGN_OF_WORK) watched.hostIdleSince = now;

    // One that is gone has ended, has called HIP, or has returned from a host function that will now count as done.
    const noneLeft = earlier.threads.every(({ tid }) => threads.some((it) => it.tid === tid));
    const certain = noneLeft && this.certainty.holds(stall, threads, stirs);
    const [stalled, idle] = [now - watched.since, now - watched.hostIdleSince];
    const sighting = (): Sighting =>
      deadlockSighting({ machine, stall, writers, threads, certain, seconds: Math.round(stalled / 1000) });
    const grace = 1000 * (machine.options.deadlockGrace ?? Infinity);
    if (certain || idle > grace * (stall.hostPids.size > 0 ? HOST_MEMORY_FACTOR : 1)) {
      suspicion.supersede();
      machine.findings.add(sighting());
      for (const process of stall.processes) process.halt("the process has deadlocked", "SIGKILL");
      this.watched = undefined;
    } else if (idle > PATIENCE_MS || (stalled > WORKING_HOST_PATIENCE_MS && !computes)) {
      suspicion.raise(stall, watched.since, sighting);
    }
  }
}

function listen(machine: Machine): void {
  const watch = new DeadlockWatch(machine);
  machine.events.on("started", watch.restart).on("finished", watch.finished).on("turned", watch.turned);
}

export const deadlock = { listen, instrument: (bench) => new FlagWrites(bench) } satisfies Check;
