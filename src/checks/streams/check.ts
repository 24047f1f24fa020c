// The `streams` check: two operations touch the same bytes, one writes, and nothing orders them. Each operation is
// compared, once it has finished, with the finished ones that are still in the history.

import { rangeSet } from "../../base/byte-set.ts";
import { SmallSet } from "../../exec/small-set.ts";
import type { Call } from "../../machine/call.ts";
import type { Machine } from "../../machine/machine.ts";
import { type Block, isHostMemory } from "../../machine/memory/allocation.ts";
import type { Operation, Touch } from "../../machine/operation.ts";
import type { Stream } from "../../machine/stream.ts";
import type { Check } from "../check.ts";
import { nothingCanJoin } from "./alone.ts";
import { conflict, isFlag, signals } from "./conflicts.ts";
import type { Footprint } from "./footprints.ts";
import { History } from "./history.ts";
import { FootprintInstrument } from "./instrument.ts";
import { Lane, Step, type Use } from "./order.ts";
import { raceSighting } from "./report.ts";
import { isChecked, UncheckedSteps } from "./unchecked.ts";

const RECENT_STEPS = 64;
/** How many finished steps may wait behind one whose flags a kernel that is still running may have set. */
const MAX_BACKLOG = 4096;
const SWEEP_EVERY = 64;
const NO_STEPS: readonly Step[] = [];

/** A finished step, or the host's having seen some complete when `at` was the latest id submitted. */
type Happening = Step | { seen: Step[]; at: number };

function useOf(step: Step, touch: Touch, kind: Use["kind"], seenAt: number): Use {
  const bytes = rangeSet(touch.offset, touch.bytes, touch.rows, touch.pitch);
  return { step, block: touch.block, kind, bytes, seenAt };
}

class StreamsCheck {
  private readonly lanes = new WeakMap<Stream, Lane>();
  private readonly hostLane = new Lane(undefined);
  private readonly history = new History();
  private readonly unchecked = new UncheckedSteps();
  private readonly running = new SmallSet<Step>();
  private readonly backlog: Happening[] = [];
  /** The blocks of the backlog's uses, which may be freed before their turn. */
  private readonly blocks = new Map<number, Block | undefined>();
  private readonly recent: Step[] = [];
  private judged: { operation: Operation; wait: object } | undefined;
  private latestId = 0;
  private horizon = 0;
  private moments = 0;
  private checked = 0;

  constructor(private readonly machine: Machine) {}

  submitted(operation: Operation): void {
    const { id, stream, call, after } = operation;
    const step = new Step(id, this.laneOf(stream), call, operation);
    step.after = this.stepsOf(stream.last ? [stream.last, ...after] : after);
    if (after.length > 0) step.waitIds = after.map((earlier) => earlier.id);
    this.latestId = id;
    operation.step = step;
    this.unchecked.add(step);
  }

  started(operation: Operation): void {
    const step = this.stepOf(operation);
    step.started = ++this.moments;
    if (operation.task.kind === "launch") this.running.add(step);
  }

  /** Recording what a kernel reads is costly, and of no use once nothing unordered can come to write it. */
  continued(operation: Operation): void {
    const { blocked } = operation.call.thread;
    if (!blocked || (this.judged?.operation === operation && this.judged.wait === blocked)) return;
    this.judged = { operation, wait: blocked };
    const { lane } = this.stepOf(operation);
    const isAlone =
      this.machine.scheduler.busy.size === 1 &&
      this.backlog.length === 0 &&
      !this.history.hasUsesBeside(lane) &&
      nothingCanJoin(operation);
    if (isAlone) operation.execution?.stopRecordingReads?.();
  }

  touchedByKernel(operation: Operation, footprints: Footprint[]): void {
    const step = this.stepOf(operation);
    for (const { block, kind, bytes, sources } of footprints) {
      this.addUse({ step, block, kind, bytes, sources, seenAt: Infinity });
    }
  }

  finished(operation: Operation): void {
    const step = this.stepOf(operation);
    const { kind } = operation.task;
    for (const touch of operation.touches ?? []) {
      if (touch.bytes === 0) continue;
      // What is submitted after a free is a use after free, or the next owner's.
      if (kind === "free") this.addUse(useOf(step, touch, "free", step.id));
      else this.addUse(useOf(step, touch, touch.write ? "write" : kind === "wait" ? "flag" : "read", Infinity));
    }
    if (kind === "signal" && step.uses.some(this.isOnHost)) this.signalledHost(operation);
    // The host may have set the flag after all that it has seen complete so far.
    if (step.uses.some((use) => isFlag(use) && this.isOnHost(use)))
      step.epoch = Math.max(step.epoch, this.latestId + 0.5);
    step.finished = ++this.moments;
    this.running.delete(step);
    this.happened(step);
  }

  /** A host that polls for the flag needs no other wait, and nothing tells whether it does. */
  signalledHost(operation: Operation): void {
    const step = this.stepOf(operation);
    if (step.seenAt < Infinity) return;
    step.seenAt = this.latestId;
    this.observed([operation]);
  }

  observed(operations: readonly Operation[]): void {
    this.happened({ seen: this.stepsOf(operations), at: this.latestId });
  }

  touchedByHost(call: Call, what: string, touches: readonly Touch[]): void {
    const step = new Step(this.latestId + 0.5, this.hostLane, call, what);
    for (const touch of touches) if (touch.bytes > 0) this.addUse(useOf(step, touch, "free", this.latestId));
    this.happened(step);
  }

  private readonly isOnHost = ({ block }: Use): boolean => this.machine.memory.block(block)?.home === undefined;

  private addUse(use: Use): void {
    use.step.uses.push(use);
    if (!this.history.of(use.block)) this.blocks.set(use.block, this.machine.memory.block(use.block));
  }

  private happened(happening: Happening): void {
    const { backlog } = this;
    backlog.push(happening);
    while (backlog.length > 0) {
      const [next] = backlog;
      if (next instanceof Step && backlog.length < MAX_BACKLOG && this.possibleSignallers(next).length > 0) return;
      backlog.shift();
      if (next instanceof Step) this.check(next);
      else this.markSeen(next.seen, next.at);
    }
    if (this.blocks.size > 0) this.blocks.clear();
  }

  /** Kernels that ran beside a step that read flags, and whose footprints are not known yet. */
  private possibleSignallers(step: Step): readonly Step[] {
    if (this.running.size === 0 || !step.uses.some(isFlag)) return NO_STEPS;
    return [...this.running].filter(({ started }) => started < step.finished);
  }

  private check(step: Step): void {
    this.order(step);
    step.after = undefined;
    for (const use of step.uses) {
      use.seenAt = Math.min(use.seenAt, step.seenAt);
      this.findRace(use);
    }
    for (const use of step.uses) {
      const block = this.history.of(use.block)?.block ?? this.blocks.get(use.block);
      if (use.kind === "free") this.history.forgetFreed(use);
      this.history.add(use, block ?? this.machine.memory.block(use.block));
    }
    step.uses = [];
    this.unchecked.countChecked();
    this.recent[this.checked++ % RECENT_STEPS] = step;
    if (this.checked % SWEEP_EVERY === 0) this.sweep();
  }

  /** Gives a step its clock. Those before it that are not checked yet have none, so it looks past them. */
  private order(step: Step): void {
    const { after = NO_STEPS } = step;
    if (after.every(isChecked) && !step.uses.some(isFlag)) {
      for (const earlier of after) step.follow(earlier, this.horizon);
      return;
    }
    const reached = new Set([step]);
    for (const next of reached) {
      if (next !== step) step.follow(next, this.horizon);
      if (isChecked(next)) continue;
      for (const earlier of [...(next.after ?? []), ...this.signallers(next)]) {
        if (earlier.lane !== step.lane || earlier.id < step.id) reached.add(earlier);
      }
    }
  }

  /** The steps that may have set the flags which a step read. */
  private signallers(step: Step): Step[] {
    const flags = step.uses.filter(isFlag);
    if (flags.length === 0) return [];
    const sources = [...this.possibleSignallers(step)];
    const beside = this.backlog.filter((it): it is Step => it instanceof Step && it.started < step.finished);
    for (const flag of flags) {
      for (const { lane, uses } of this.history.of(flag.block)?.tracks.values() ?? []) {
        const source = lane !== step.lane && uses.findLast((use) => signals(use, flag));
        if (source) sources.push(source.step);
      }
      for (const other of beside) if (other.uses.some((use) => signals(use, flag))) sources.push(other);
    }
    return sources;
  }

  private findRace(use: Use): void {
    const { step } = use;
    const history = this.history.of(use.block);
    if (!history) return;
    for (const { lane, uses } of history.tracks.values()) {
      if (lane === step.lane) continue;
      for (let at = uses.length - 1; at >= 0 && !step.follows(uses[at].step); at--) {
        const other = uses[at];
        const overlap = !step.followsUse(other) && !other.step.followsUse(use) && conflict(use, other);
        if (!overlap) continue;
        const [first, second] = other.step.id < step.id ? [other, use] : [use, other];
        const recent = [...this.recent, ...this.backlog.filter((it) => it instanceof Step)];
        this.machine.findings.add(raceSighting({ first, second, overlap, block: history.block, recent }));
        return;
      }
    }
  }

  private markSeen(steps: Step[], at: number): void {
    for (const step of steps) {
      if (!isChecked(step)) this.order(step);
      this.history.markSeen(step.lane, step.id, at);
      for (const [lane, id] of step.clock) this.history.markSeen(lane, id, at);
    }
    // A flag can have ordered a step that has yet to be checked.
    for (const step of [...this.running, ...this.backlog]) {
      if (step instanceof Step && step.id <= step.lane.seenId) step.seenAt = Math.min(step.seenAt, at);
    }
    this.sweep();
  }

  private sweep(): void {
    const { oldest } = this.unchecked;
    const waiting = this.backlog.find((it) => it instanceof Step && it.lane === this.hostLane) as Step | undefined;
    const horizon = Math.min(oldest?.id ?? Infinity, waiting?.id ?? Infinity, this.latestId + 0.5);
    if (horizon === this.horizon && oldest) return;
    this.horizon = horizon;
    this.history.forgetBefore(horizon);
  }

  private laneOf(stream: Stream): Lane {
    let lane = this.lanes.get(stream);
    if (!lane) {
      lane = new Lane(stream);
      this.lanes.set(stream, lane);
    }
    return lane;
  }

  private stepOf(operation: Operation): Step {
    return operation.step as Step;
  }

  private stepsOf(operations: readonly Operation[]): Step[] {
    return operations.map((operation) => this.stepOf(operation));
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
    .on("kernelEvent", (event, { operation }) => {
      if (event.type === "footprints") check.touchedByKernel(operation, event.footprints);
      const target = event.type === "flag-write" && operation.stream.process.space.current(event.address);
      if (target && isHostMemory(target)) check.signalledHost(operation);
    });
}

export const streams = {
  byDefault: true,
  listen,
  instrument: (bench) => new FootprintInstrument(bench),
} satisfies Check;
