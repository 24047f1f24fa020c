// The `streams` check: two operations touch the same bytes, one writes, and nothing orders them. ../order/model.ts has
// the rules. Here the actors are streams and the host, and a launch is a chain of phases (see phases.ts). Each use of
// memory is compared, once it has ended, with those that are still in the history.
import { rangeSet } from "../../base/byte-set.ts";
import { Scope } from "../../isa/step.ts";
import type { Call } from "../../machine/call.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Machine } from "../../machine/machine.ts";
import type { Operation, Touch } from "../../machine/operation.ts";
import type { HostThread } from "../../machine/process.ts";
import { WaitValueTask } from "../../machine/value-tasks.ts";
import type { Check } from "../check.ts";
import { Clock, LatestTimes } from "../order/clock.ts";
import { View } from "../order/model.ts";
import { nothingCanJoin } from "./alone.ts";
import { Board, Field } from "./board.ts";
import { conflict, distanceOf, mayBothBeAtomic, orderOf, signals } from "./conflicts.ts";
import type { FirstWrite, LatePoll, Phase } from "./events.ts";
import { Handshakes, isCoarse } from "./handshakes.ts";
import { covers, History } from "./history.ts";
import { Inbox } from "./inbox.ts";
import { FootprintInstrument } from "./instrument.ts";
import { OpenWrites } from "./open-writes.ts";
import { Overruns } from "./overruns.ts";
import { raceSighting } from "./report.ts";
import { linkSignal, viewThrough } from "./signal-chains.ts";
import { HOST, readsFlag, Shelf, Step, UnfinishedSteps, Use, writes } from "./steps.ts";

const RECENT_STEPS = 64;

const SOURCES: readonly Shelf[] = [Shelf.writes, Shelf.atomics];
/** For a use on each shelf, those that may hold one that it races with. */
const RIVALS: Record<Shelf, readonly Shelf[]> = {
  [Shelf.reads]: SOURCES,
  [Shelf.flags]: [Shelf.writes],
  [Shelf.writes]: [Shelf.writes, Shelf.reads, Shelf.atomics],
  [Shelf.atomics]: [Shelf.writes, Shelf.reads],
};
const RIVALS_OF_A_FREE = [...RIVALS[Shelf.writes], Shelf.flags];

const NO_USES: readonly Use[] = [];

const stepOf = (operation: Operation): Step => operation.step as Step;
const isOnHost = ({ block }: Use): boolean => block?.home === undefined;
/** With nothing before it to release, an atomic store can look like any other. */
const maySignalHost = (use: Use): boolean => !!use.atomic && isOnHost(use) && use.bytes.high - use.bytes.low <= 8;

class StreamsCheck {
  private readonly board: Board;
  private readonly inbox = new Inbox();
  private readonly history = new History();
  private readonly unfinished = new UnfinishedSteps();
  private readonly openWrites = new OpenWrites();
  private readonly overruns: Overruns;
  private readonly handshakes: Handshakes;
  private readonly judgesFences: boolean;
  private actorCount = HOST;
  /** All that a host thread may have learnt of, and all that has finished. */
  private hostClock = Clock.ZERO;
  private readonly finishTimes = new LatestTimes();
  /** For timelines. */
  private readonly recent: Step[] = [];
  private readonly eventUsers = new WeakSet<HostThread>();
  private begun = 0;
  private judged: { operation: Operation; wait: object; turns: number } | undefined;

  constructor(private readonly machine: Machine) {
    this.board = new Board(machine.arena);
    this.overruns = new Overruns(machine);
    this.handshakes = new Handshakes(machine);
    this.judgesFences = machine.options.checks.has("races");
    this.board.add(Field.followsFences, Number(this.judgesFences));
  }

  submitted(operation: Operation): void {
    const { id, stream, call, after } = operation;
    const previous = stream.last && stepOf(stream.last);
    const step = new Step(id, previous?.actor ?? ++this.actorCount, stream, call, operation);
    step.previous = previous;
    if (after.length > 0) {
      step.waits = after.map(stepOf);
      step.waitIds = after.map((earlier) => earlier.id);
    }
    if (operation.task.kind === "marker") this.eventUsers.add(call.thread);
    operation.step = step;
    if (this.board.isNext(this.inbox.nextTime)) this.queue(step);
    else this.inbox.put(this.board.takeTime(), () => this.queue(step));
  }

  returning({ name, thread }: Call): void {
    if (name === "hipEventSynchronize" || name === "hipEventQuery") this.eventUsers.add(thread);
  }

  started({ task }: Operation): void {
    if (task.kind !== "launch") return;
    this.board.add(Field.launches, 1);
    this.board.add(Field.starts, 1);
  }

  /** Recording what a kernel reads is costly, and of no use once nothing unordered can come to write it. */
  continued(operation: Operation): void {
    const { blocked } = operation.call.thread;
    const step = stepOf(operation);
    const turnsSoFar = step.turns++;
    if (!blocked || operation.task.kind !== "launch") return;
    if (!this.inbox.isEmpty || this.machine.scheduler.busy.size > 1) return;
    if (this.judged?.operation !== operation || this.judged.wait !== blocked)
      this.judged = { operation, wait: blocked, turns: 0 };
    // At the wait's first turn, and then ever more rarely, since other threads may come to rest.
    const turns = ++this.judged.turns;
    if (turns & (turns - 1)) return;
    this.begin(step, this.board.nextTime);
    const followsAll = this.finishTimes.areKnownTo(step.startClock, step.actor);
    if (followsAll && nothingCanJoin(operation, turnsSoFar)) operation.execution?.stopRecordingReads?.();
  }

  firstWrite(operation: Operation, write: FirstWrite): void {
    const step = stepOf(operation);
    this.inbox.put(write.time, (time) => {
      this.begin(step, write.from);
      this.openWrites.add(step, write);
      if (write.signalsHost) this.tellHost(step, time);
    });
  }

  phaseEnded(running: RunningLaunch, phase: Phase): void {
    const { memory } = this.machine;
    const step = stepOf(running.operation);
    const uses: Use[] = [];
    for (const it of phase.footprints) uses.push(new Use(step, phase.from, it.block, memory.block(it.block), it));
    this.openWrites.arrived(phase, uses);
    if (this.isDue(phase.time, uses)) this.endPhase(running, phase, uses);
    else this.afterSources(phase.time, uses, () => this.endPhase(running, phase, uses));
  }

  finished(operation: Operation): void {
    const { task, touches } = operation;
    const step = stepOf(operation);
    if (task.kind === "launch" && operation.state === "running") this.board.add(Field.launches, -1);
    const time = this.board.takeTime();
    const uses = touches ? this.usesOf(step, time, touches, task.kind === "free") : NO_USES;
    if (this.isDue(time, uses)) this.endStep(step, time, uses);
    else this.afterSources(time, uses, () => this.endStep(step, time, uses));
  }

  observed(operations: readonly Operation[]): void {
    this.inbox.put(this.board.takeTime(), (time) => {
      for (const step of operations.map(stepOf)) {
        this.begin(step, time);
        this.hostClock = this.hostClock.join(step.clock);
      }
      if (this.unfinished.oldest || !this.finishTimes.areKnownTo(this.hostClock)) return;
      this.history.clear();
      this.overruns.clear();
    });
  }

  touchedByHost(call: Call, what: string, touches: readonly Touch[]): void {
    const step = new Step(this.machine.scheduler.lastSubmitted + 0.5, HOST, undefined, call, what);
    const time = this.board.takeTime();
    const uses = this.usesOf(step, time, touches, true);
    this.inbox.put(time, () => {
      step.hostClock = this.hostClock;
      this.begin(step, time);
      this.record(uses);
    });
  }

  private queue(step: Step): void {
    step.hostClock = this.hostClock;
    this.unfinished.add(step);
  }

  private begin(step: Step, time: number): void {
    if (step.startTime > 0) return;
    step.begin(time);
    this.recent[this.begun++ % RECENT_STEPS] = step;
  }

  private endPhase(running: RunningLaunch, phase: Phase, uses: readonly Use[]): void {
    const { time, fence, waits, late } = phase;
    const step = stepOf(running.operation);
    this.advance(step, time, uses, late);
    this.openWrites.remove(phase);
    if (fence) {
      const cached = [Clock.ZERO.with(step.actor, time), step.nearby.with(step.actor, time)] as const;
      step.learnt = step.view.fenced(fence, cached);
    }
    this.record(uses);
    if (waits)
      for (const wait of waits) this.overruns.waited({ ...wait, step, wave: { running, place: wait.place } }, time);
    if (uses.some(maySignalHost)) this.tellHost(step, time);
  }

  private endStep(step: Step, time: number, uses: readonly Use[]): void {
    this.advance(step, time, uses);
    if (uses.length > 0) {
      this.record(uses);
      const { task } = step.what as Operation;
      if (task.kind === "signal" && uses.some(isOnHost)) this.tellHost(step, time);
      if (task instanceof WaitValueTask && task.condition === "equals") {
        const { address, bytes, value, mask } = task;
        const [block, offset] = [uses[0].blockId, uses[0].bytes.low];
        this.overruns.waited({ address, bytes, value, mask, block, offset, step }, time);
      }
    }
    this.finishTimes.note(step.actor, time);
    this.unfinished.finish(step);
    this.handshakes.finished(step);
    if (!this.unfinished.oldest) this.overruns.report();
  }

  /** A host that polls for a flag needs no other wait, and nothing tells whether it does. */
  private tellHost({ clock, actor }: Step, time: number): void {
    this.hostClock = this.hostClock.join(clock).with(actor, time);
  }

  private usesOf(step: Step, time: number, touches: readonly Touch[], frees: boolean): Use[] {
    const atomic = step.taskKind === "signal" ? "certainly" : undefined;
    return touches.flatMap(({ block, offset, bytes: count, rows, pitch, write }) => {
      if (count === 0) return [];
      const kind = frees ? "free" : write ? "write" : step.taskKind === "wait" ? "flag" : "read";
      const touched = { kind, reach: Scope.system, atomic, bytes: rangeSet(offset, count, rows, pitch) } as const;
      return new Use(step, time, block, this.machine.memory.block(block), touched);
    });
  }

  private isDue(time: number, uses: readonly Use[]): boolean {
    return !uses.some(readsFlag) && this.inbox.admits(time);
  }

  /** Goes on in its turn, once the phases that may have set its flags have been told of. */
  private afterSources(time: number, uses: readonly Use[], then: () => void): void {
    this.inbox.put(time, then, () => {
      const waits = uses.some((use) => readsFlag(use) && this.openWrites.awaits(use));
      if (waits) this.board.add(Field.flushes, 1);
      return !waits;
    });
  }

  /** Brings the step's view up to a time. */
  private advance(step: Step, time: number, uses: readonly Use[], late?: LatePoll): void {
    this.begin(step, uses.length > 0 ? uses[0].time : time);
    step.time = time;
    if (uses.some(readsFlag)) this.readFlags(step, uses, late);
  }

  private readFlags(step: Step, uses: readonly Use[], late: LatePoll | undefined): void {
    let { view } = step;
    for (const flag of uses.filter(readsFlag)) {
      const read = (source: Use, sourceView: View): void => {
        if (!signals(source, flag, uses)) return;
        this.handshakes.read(flag, source);
        if (source.step === step) return;
        view = view.reading(sourceView);
        if (distanceOf(source, flag) === Scope.device) step.nearby = step.nearby.join(sourceView.ordered);
      };
      step.firstFlagTime ||= flag.time;
      this.handshakes.polled(flag);
      this.history.visit(flag, SOURCES, flag.polled === true, (source) => {
        const least = viewThrough(source, flag, late);
        if (least !== source.view) step.byLuck = step.byLuck.join(source.view.ordered);
        read(source, least);
        return flag.kind !== "exchange" || source.kind === "write" || !covers(flag, source);
      });
      for (const source of this.openWrites.beside(flag)) read(source, source.step.view.with(source));
      // The host may have set it after all that it has seen so far.
      if (isOnHost(flag) || (flag.polled && !isCoarse(flag))) view = view.meeting(View.after(this.hostClock));
    }
    step.learnt = view;
  }

  private record(uses: readonly Use[]): void {
    for (const use of uses) {
      use.end();
      linkSignal(use, this.history);
    }
    for (const use of uses)
      if (use.kind === "free" || !this.history.precedes(use, RIVALS[use.shelf])) this.findRace(use);
    for (const use of uses) {
      this.history.add(use);
      if (!writes(use)) continue;
      this.handshakes.written(use);
      this.overruns.written(use, this.inbox.isEmpty);
    }
    if (this.history.needsSweep) this.sweep();
  }

  private sweep(): void {
    const { oldest } = this.unfinished;
    const known = oldest?.hostClock ?? this.hostClock;
    this.history.sweep(({ kind, step, actor, time }) =>
      kind === "free" ? step.id < (oldest?.id ?? Infinity) : known.timeOf(actor) >= time,
    );
  }

  private findRace(use: Use): void {
    const isFree = use.kind === "free";
    const { recent, eventUsers } = this;
    let found = false;
    this.history.visit(use, isFree ? RIVALS_OF_A_FREE : RIVALS[use.shelf], isFree, (other) => {
      const order = other.step === use.step ? "ordered" : orderOf(other, use, this.judgesFences);
      const overlap = order !== "ordered" && conflict(other, use);
      if (order !== "ordered" && overlap && !found) {
        const mayBeAtomic = mayBothBeAtomic(other, use);
        found = !mayBeAtomic;
        const race = { earlier: other, later: use, order, overlap, mayBeAtomic, recent, eventUsers };
        this.machine.findings.add(raceSighting(race));
      }
      // Freed bytes start afresh: whoever gets them next is ordered by the allocator.
      if (isFree) return false;
      const isPassed = overlap || use.follows(other);
      return !(use.shelf === Shelf.writes && other.kind !== "free" && isPassed && covers(use, other));
    });
  }
}

function listen(machine: Machine): void {
  const check = new StreamsCheck(machine);
  machine.events
    .on("submitted", (operation) => check.submitted(operation))
    .on("returning", (call) => check.returning(call))
    .on("started", (operation) => check.started(operation))
    .on("continued", (operation) => check.continued(operation))
    .on("finished", (operation) => check.finished(operation))
    .on("observed", (operations) => check.observed(operations))
    .on("hostTouched", (call, what, touches) => check.touchedByHost(call, what, touches))
    .on("kernelEvent", (event, running) => {
      if (event.type === "footprints") check.phaseEnded(running, event);
      if (event.type === "first-write") check.firstWrite(running.operation, event);
    });
}

export const streams = {
  byDefault: true,
  listen,
  instrument: (bench) => new FootprintInstrument(bench),
} satisfies Check;
