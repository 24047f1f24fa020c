// Operations as actors of the model in ../order/model.ts. A stream is one actor, and so is the host.
import type { ByteSet } from "../../base/byte-set.ts";
import type { Call } from "../../machine/call.ts";
import type { Block } from "../../machine/memory/allocation.ts";
import { grainAt } from "../../machine/memory/grain.ts";
import type { Operation } from "../../machine/operation.ts";
import type { Stream } from "../../machine/stream.ts";
import { Clock } from "../order/clock.ts";
import { type Position, View } from "../order/model.ts";
import type { Footprint, Source, TouchKind, Way } from "./events.ts";

export const HOST = 0;

/**
 * An operation, or something that the host did outside any stream. Most learn nothing as they run, and then their views
 * follow from a few numbers and a clock that they share with their predecessors. So views are made only when asked for.
 */
export class Step {
  /** What the host knew when it submitted this. */
  hostClock = Clock.ZERO;
  /** Its predecessor in the stream and what it waited for in others, until it starts. */
  previous: Step | undefined;
  waits: readonly Step[] | undefined;
  waitIds: readonly number[] | undefined;
  /** What of other actors precedes it by streams, events and the host; and the time at which it began, or 0. */
  startClock = Clock.ZERO;
  startTime = 0;
  /** How far it has come, and how far its predecessor did. */
  time = 0;
  private previousTime = 0;
  /** When the first of its phases began that read a flag, or 0. */
  firstFlagTime = 0;
  /** What it follows by flags from its own GPU. */
  nearby = Clock.ZERO;
  /** What it follows only because its polls came late. */
  byLuck = Clock.ZERO;
  /** How often the scheduler has let it run. */
  turns = 0;
  finished = false;
  /** Its view at its latest flag or fence. */
  learnt: View | undefined;

  constructor(
    /** Grows with submission. */
    readonly id: number,
    readonly actor: number,
    readonly stream: Stream | undefined,
    readonly call: Call,
    /** An operation, or a noun for what the host did. */
    readonly what: Operation | string,
  ) {}

  /** Its view now. It must have begun. */
  get view(): View {
    return this.viewAt(this.time, this.learnt);
  }

  /** All that precedes what follows it. */
  get clock(): Clock {
    return this.others.with(this.actor, this.time);
  }

  get taskKind(): string | undefined {
    return typeof this.what === "string" ? undefined : this.what.task.kind;
  }

  viewAt(time: number, learnt: View | undefined): View {
    const { actor } = this;
    return (learnt ?? View.after(this.startClock.with(actor, this.previousTime))).with({ actor, time });
  }

  /** Does nothing the second time. Only the work of a halted process can follow a step that has not begun. */
  begin(time: number): void {
    if (this.startTime > 0) return;
    const { previous, waits } = this;
    let clock = previous?.others ?? Clock.ZERO;
    if (waits) for (const step of waits) clock = clock.join(step.clock);
    this.startClock = clock.join(this.hostClock);
    this.startTime = time;
    this.time = this.previousTime = previous?.time ?? 0;
    this.previous = this.waits = undefined;
  }

  private get others(): Clock {
    return this.learnt?.ordered ?? this.startClock;
  }
}

/** Uses on one shelf of the history are kept apart from the others, since most never need to be compared with each other. */
export const Shelf = { reads: 0, flags: 1, writes: 2, atomics: 3 } as const;
export type Shelf = (typeof Shelf)[keyof typeof Shelf];

export type Touched = Pick<Use, "kind" | "reach" | "atomic" | "polled" | "bytes" | "sources" | "change">;

/** Bytes of one block that one step touched in one way. A free is told apart from other writes. */
export class Use implements Omit<Way, "kind">, Position {
  readonly kind: TouchKind | "free";
  readonly reach: Way["reach"];
  readonly atomic?: Way["atomic"];
  readonly polled?: boolean;
  readonly bytes: ByteSet;
  /** For a kernel, the instructions that touched them. */
  readonly sources?: readonly Source[];
  readonly change?: Footprint["change"];
  readonly actor: number;
  readonly shelf: Shelf;
  private endTime = 0;
  private learnt: View | undefined;
  private madeView: View | undefined;

  constructor(
    readonly step: Step,
    readonly time: number,
    readonly blockId: number,
    /** Kept here because it may be gone by the time that a race shows. */
    readonly block: Block | undefined,
    { kind, reach, atomic, polled, bytes, sources, change }: Touched,
  ) {
    // A non-temporal load sees another's store only in memory that its cache does not keep.
    const polls = kind === "read" && polled && block && grainAt(block, bytes.low) !== "coarse";
    this.kind = polls ? "flag" : kind;
    this.reach = reach;
    this.atomic = atomic;
    this.polled = polled;
    this.bytes = bytes;
    this.sources = sources;
    this.change = change;
    this.actor = step.actor;
    if (writes(this)) this.shelf = isAtomic(this) ? Shelf.atomics : Shelf.writes;
    else this.shelf = this.kind === "read" ? Shelf.reads : Shelf.flags;
  }

  /** Its step's when it ended. All but a kernel's uses end with their operation, which needs no fence. */
  get view(): View {
    if (!this.madeView) {
      const view = this.step.viewAt(this.endTime, this.learnt);
      this.madeView = this.sources ? view : View.after(view.ordered);
    }
    return this.madeView;
  }

  end(): void {
    this.endTime = this.step.time;
    this.learnt = this.step.learnt;
  }

  follows(earlier: Use): boolean {
    return earlier.actor === this.actor ? earlier.time <= this.endTime : this.view.judge(earlier) === "ordered";
  }
}

export const isAtomic = ({ kind, atomic }: Use): boolean =>
  kind === "atomic" || kind === "exchange" || atomic === "certainly";

export const writes = ({ kind }: Pick<Use, "kind">): boolean => kind !== "read" && kind !== "flag";

export const readsFlag = ({ kind }: Pick<Use, "kind">): boolean => kind === "flag" || kind === "exchange";

/** The steps that have been submitted and have not finished. `SmallMap` tells why they are no Set. */
export class UnfinishedSteps {
  /** In the order submitted, with some that have finished, as all before `first` have. */
  private steps: Step[] = [];
  private first = 0;
  private finished = 0;

  get oldest(): Step | undefined {
    const { steps } = this;
    while (steps[this.first]?.finished) this.first++;
    return steps[this.first];
  }

  add(step: Step): void {
    this.steps.push(step);
  }

  finish(step: Step): void {
    step.finished = true;
    if (++this.finished <= this.steps.length / 2) return;
    this.steps = this.steps.filter(({ finished }) => !finished);
    this.first = this.finished = 0;
  }
}
