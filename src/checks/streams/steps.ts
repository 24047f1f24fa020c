// Operations as actors of the model in ../order/model.ts. A stream is one actor, and so is the host.
import type { ByteSet } from "../../base/byte-set.ts";
import type { Call } from "../../machine/call.ts";
import type { Block } from "../../machine/memory/allocation.ts";
import type { Operation } from "../../machine/operation.ts";
import type { Stream } from "../../machine/stream.ts";
import { Clock } from "../order/clock.ts";
import { type Position, View } from "../order/model.ts";
import type { Source, TouchKind, Way } from "./events.ts";

export const HOST = 0;

/** An operation, or something that the host did outside any stream. */
export class Step {
  /** What the host knew when it submitted this. */
  hostClock = Clock.ZERO;
  /** Its predecessor in the stream and what it waited for in others, until it starts. */
  after: readonly Step[] = [];
  waitIds: readonly number[] = [];
  /** What precedes it by streams, events and the host; and the time at which it began. */
  startClock = Clock.ZERO;
  startTime = 0;
  /** When the first of its phases began that read a flag, or 0. */
  firstFlagTime = 0;
  /** What it follows by flags from its own GPU. */
  nearby = Clock.ZERO;
  finished = false;
  private current: View | undefined;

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
    return this.current as View;
  }

  set view(view: View) {
    this.current = view;
  }

  get taskKind(): string | undefined {
    return typeof this.what === "string" ? undefined : this.what.task.kind;
  }

  /** Does nothing the second time. Only the work of a halted process can follow a step that has not begun. */
  begin(time: number): void {
    if (this.current) return;
    let clock = Clock.ZERO;
    for (const { current } of this.after) if (current) clock = clock.join(current.ordered);
    this.startClock = clock.join(this.hostClock);
    this.startTime = time;
    this.current = View.after(this.startClock);
    this.after = [];
  }
}

/** Bytes of one block that one step touched in one way. A free is told apart from other writes. */
export interface Use extends Omit<Way, "kind">, Position {
  readonly step: Step;
  readonly kind: TouchKind | "free";
  readonly blockId: number;
  /** Kept here because it may be gone by the time that a race shows. */
  readonly block: Block | undefined;
  readonly bytes: ByteSet;
  /** For a kernel, the instructions that touched them. */
  readonly sources?: readonly Source[];
  /** Its step's when it ended. */
  view: View;
}

export const isAtomic = ({ kind, atomic }: Use): boolean =>
  kind === "atomic" || kind === "exchange" || atomic === "certainly";

export const writes = ({ kind }: Pick<Use, "kind">): boolean => kind !== "read" && kind !== "flag";

export const readsFlag = ({ kind }: Pick<Use, "kind">): boolean => kind === "flag" || kind === "exchange";

/** The steps that have been submitted and have not finished. `SmallSet` tells why they are no Set. */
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
