// The `streams` check: two operations touch the same bytes, one writes, and nothing orders them. ../order/model.ts has
// the rules. Here the actors are streams and the host, and a launch is a chain of phases (see phases.ts). Each use of
// memory is compared, once it has ended, with those that are still in the history.
import { rangeSet } from "../../base/byte-set.ts";
import { Scope } from "../../isa/step.ts";
import type { Call } from "../../machine/call.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Machine } from "../../machine/machine.ts";
import { grainAt } from "../../machine/memory/grain.ts";
import type { Operation, Touch } from "../../machine/operation.ts";
import type { HostThread } from "../../machine/process.ts";
import type { Stream } from "../../machine/stream.ts";
import type { Check } from "../check.ts";
import { Clock } from "../order/clock.ts";
import { View } from "../order/model.ts";
import { nothingCanJoin } from "./alone.ts";
import { Board } from "./board.ts";
import { conflict, distanceOf, mayBothBeAtomic, orderOf, signals } from "./conflicts.ts";
import type { FirstWrite, Phase } from "./events.ts";
import { Handshakes, isCoarse } from "./handshakes.ts";
import { covers, History, type ShelfName, shelfOf } from "./history.ts";
import { Inbox } from "./inbox.ts";
import { FootprintInstrument } from "./instrument.ts";
import { OpenWrites } from "./open-writes.ts";
import { Overruns } from "./overruns.ts";
import { raceSighting } from "./report.ts";
import { HOST, readsFlag, Step, UnfinishedSteps, type Use, writes } from "./steps.ts";

const RECENT_STEPS = 64;

/** For a use on each shelf, those that may hold one that it races with. */
const RIVALS: Record<ShelfName | "free", readonly ShelfName[]> = {
  reads: ["writes", "atomics"],
  flags: ["writes"],
  writes: ["writes", "reads", "atomics"],
  atomics: ["writes", "reads"],
  free: ["writes", "reads", "atomics", "flags"],
};
const SOURCES: readonly ShelfName[] = ["writes", "atomics"];

type Touched = Pick<Use, "kind" | "reach" | "atomic" | "polled" | "bytes" | "sources">;

const stepOf = (operation: Operation): Step => operation.step as Step;
const isOnHost = ({ block }: Use): boolean => block?.home === undefined;

class StreamsCheck {
  private readonly board: Board;
  private readonly inbox = new Inbox();
  private readonly history = new History();
  private readonly unfinished = new UnfinishedSteps();
  private readonly openWrites = new OpenWrites();
  private readonly overruns: Overruns;
  private readonly handshakes: Handshakes;
  private readonly judgesFences: boolean;
  private readonly actors = new WeakMap<Stream, number>();
  private actorCount = HOST;
  /** All that a host thread may have learnt of, and all that has finished. */
  private hostClock = Clock.ZERO;
  private finishedClock = Clock.ZERO;
  /** For timelines. */
  private readonly recent: Step[] = [];
  private readonly eventUsers = new WeakSet<HostThread>();
  private begun = 0;
  private judged: { operation: Operation; wait: object } | undefined;

  constructor(private readonly machine: Machine) {
    this.board = new Board(machine.arena);
    this.overruns = new Overruns(machine);
    this.handshakes = new Handshakes(machine);
    this.judgesFences = machine.options.checks.has("races");
    this.board.add("followsFences", Number(this.judgesFences));
  }

  submitted(operation: Operation): void {
    const { id, stream, call, after } = operation;
    if (!this.actors.has(stream)) this.actors.set(stream, ++this.actorCount);
    const step = new Step(id, this.actors.get(stream) as number, stream, call, operation);
    step.after = (stream.last ? [stream.last, ...after] : after).map(stepOf);
    if (after.length > 0) step.waitIds = after.map((earlier) => earlier.id);
    if (operation.task.kind === "marker") this.eventUsers.add(call.thread);
    operation.step = step;
    this.now(() => {
      step.hostClock = this.hostClock;
      this.unfinished.add(step);
    });
  }

  started({ task }: Operation): void {
    if (task.kind !== "launch") return;
    this.board.add("launches", 1);
    this.board.add("starts", 1);
  }

  /** Recording what a kernel reads is costly, and of no use once nothing unordered can come to write it. */
  continued(operation: Operation): void {
    const { blocked } = operation.call.thread;
    if (!blocked || operation.task.kind !== "launch") return;
    if (this.judged?.operation === operation && this.judged.wait === blocked) return;
    if (!this.inbox.isEmpty || this.machine.scheduler.busy.size > 1) return;
    this.judged = { operation, wait: blocked };
    const step = stepOf(operation);
    this.begin(step, this.board.nextTime);
    const followsAll = step.startClock.includes(this.finishedClock);
    if (followsAll && nothingCanJoin(operation)) operation.execution?.stopRecordingReads?.();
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
    const step = stepOf(running.operation);
    const uses = phase.footprints.map((footprint) => this.useOf(step, phase.from, footprint.block, footprint));
    this.openWrites.arrived(phase, uses);
    this.afterFlags(step, phase.time, uses, (time) => {
      this.openWrites.remove(phase);
      if (phase.fence) {
        const cached = [Clock.ZERO.with(step.actor, time), step.nearby.with(step.actor, time)] as const;
        step.view = step.view.fenced(phase.fence, cached);
      }
      this.record(uses);
      for (const wait of phase.waits ?? []) this.overruns.waited(wait, running, { actor: step.actor, time });
      // With nothing before it to release, an atomic store can look like any other.
      if (uses.some((use) => use.atomic && isOnHost(use) && use.bytes.high - use.bytes.low <= 8))
        this.tellHost(step, time);
    });
  }

  finished(operation: Operation): void {
    const step = stepOf(operation);
    const { kind } = operation.task;
    if (kind === "launch" && operation.state === "running") this.board.add("launches", -1);
    const time = this.board.takeTime();
    const kindOf = ({ write }: Touch) => (kind === "free" ? kind : write ? "write" : kind === "wait" ? "flag" : "read");
    const uses = this.usesOf(step, time, operation.touches ?? [], kindOf);
    this.afterFlags(step, time, uses, () => {
      step.view = View.after(step.view.ordered);
      this.record(uses);
      if (kind === "signal" && uses.some(isOnHost)) this.tellHost(step, time);
      this.finishedClock = this.finishedClock.with(step.actor, time);
      this.unfinished.finish(step);
      this.handshakes.finished(step);
      if (!this.unfinished.oldest) this.overruns.report();
    });
  }

  observed(operations: readonly Operation[]): void {
    this.now((time) => {
      for (const step of operations.map(stepOf)) {
        this.begin(step, time);
        this.hostClock = this.hostClock.join(step.view.ordered);
      }
      if (this.unfinished.oldest || !this.hostClock.includes(this.finishedClock)) return;
      this.history.clear();
      this.overruns.clear();
    });
  }

  touchedByHost(call: Call, what: string, touches: readonly Touch[]): void {
    const step = new Step(this.machine.scheduler.lastSubmitted + 0.5, HOST, undefined, call, what);
    const time = this.board.takeTime();
    const uses = this.usesOf(step, time, touches, () => "free");
    this.inbox.put(time, () => {
      step.hostClock = this.hostClock;
      this.begin(step, time);
      this.record(uses);
    });
  }

  private now(handler: (time: number) => void): void {
    this.inbox.put(this.board.takeTime(), handler);
  }

  private begin(step: Step, time: number): void {
    if (step.startTime > 0) return;
    step.begin(time);
    this.recent[this.begun++ % RECENT_STEPS] = step;
  }

  /** A host that polls for a flag needs no other wait, and nothing tells whether it does. */
  private tellHost({ view, actor }: Step, time: number): void {
    this.hostClock = this.hostClock.join(view.ordered).with(actor, time);
  }

  private useOf(step: Step, time: number, blockId: number, touched: Touched): Use {
    const { reach, atomic, polled, bytes, sources } = touched;
    const block = this.machine.memory.block(blockId);
    // A non-temporal load sees another's store only in memory that its cache does not keep.
    const polls = touched.kind === "read" && polled && block && grainAt(block, bytes.low) !== "coarse";
    const [kind, { actor, view }] = [polls ? "flag" : touched.kind, step];
    return { kind, reach, atomic, polled, bytes, sources, step, actor, time, blockId, block, view };
  }

  private usesOf(step: Step, time: number, touches: readonly Touch[], kindOf: (touch: Touch) => Use["kind"]): Use[] {
    const atomic = step.taskKind === "signal" ? "certainly" : undefined;
    return touches.flatMap((touch) => {
      if (touch.bytes === 0) return [];
      const bytes = rangeSet(touch.offset, touch.bytes, touch.rows, touch.pitch);
      return this.useOf(step, time, touch.block, { kind: kindOf(touch), reach: Scope.system, atomic, bytes });
    });
  }

  /** Goes on once the step's view has been brought up to a time, which needs the phases that may have set its flags. */
  private afterFlags(step: Step, time: number, uses: readonly Use[], then: (time: number) => void): void {
    const flags = uses.filter(readsFlag);
    const isReady = (): boolean => {
      const waits = flags.some((flag) => this.openWrites.awaits(flag));
      if (waits) this.board.add("flushes", 1);
      return !waits;
    };
    const handle = (): void => {
      this.begin(step, uses[0]?.time ?? time);
      this.readFlags(step, time, flags, uses);
      then(time);
    };
    this.inbox.put(time, handle, isReady);
  }

  private readFlags(step: Step, time: number, flags: readonly Use[], uses: readonly Use[]): void {
    let view = step.view.with({ actor: step.actor, time });
    for (const flag of flags) {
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
        read(source, source.view);
        return flag.kind !== "exchange" || source.kind === "write" || !covers(flag, source);
      });
      for (const source of this.openWrites.beside(flag)) read(source, source.step.view.with(source));
      // The host may have set it after all that it has seen so far.
      if (isOnHost(flag) || (flag.polled && !isCoarse(flag))) view = view.meeting(View.after(this.hostClock));
    }
    step.view = view;
  }

  private record(uses: readonly Use[]): void {
    for (const use of uses) use.view = use.step.view;
    for (const use of uses) this.findRace(use);
    for (const use of uses) {
      this.history.add(use);
      if (!writes(use)) continue;
      this.handshakes.written(use);
      this.overruns.written(use, this.inbox.isEmpty);
    }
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
    this.history.visit(use, RIVALS[isFree ? "free" : shelfOf(use)], isFree, (other) => {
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
      const isPassed = overlap || use.view.judge(other) === "ordered";
      return !(shelfOf(use) === "writes" && other.kind !== "free" && isPassed && covers(use, other));
    });
  }
}

function listen(machine: Machine): void {
  const check = new StreamsCheck(machine);
  machine.events
    .on("submitted", (operation) => check.submitted(operation))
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
