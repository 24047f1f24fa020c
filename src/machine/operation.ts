import type { Execution } from "../exec/launch.ts";
import type { Call } from "./call.ts";
import type { Stream } from "./owners.ts";

export type TaskKind = "launch" | "copy" | "fill" | "allocate" | "free" | "callback" | "wait" | "signal" | "marker";

/** Bytes of a physical block (`Region.block`) that something other than a kernel reads or writes. A free writes. */
export interface Touch {
  block: number;
  offset: number;
  bytes: number;
  write: boolean;
  /** For pitched memory: `bytes` are touched `rows` times, `pitch` apart. */
  rows?: number;
  pitch?: number;
}

/** Work for a stream. A graph starts the same task many times, so the state of one run belongs in its `Execution`. */
export interface Task {
  readonly kind: TaskKind;
  /** What the task was made from, for a graph node to give back. */
  readonly parameters?: object;
  /** For reports: "copy of 256 bytes". */
  describe(): string;
  /** For a copy or fill: its `Operation.touches`, as far as can be told before it runs. */
  willTouch?(): Touch[];
  /** Called when all that precedes it is done. Returns nothing if it has done its work already. */
  start(operation: Operation): Execution | undefined;
}

/** Does nothing, at its place in a stream. */
export const MARKER: Task = { kind: "marker", describe: () => "marker", start: () => undefined };

export const NO_OPERATIONS: readonly Operation[] = [];

/** One run of a task on a stream. */
export class Operation {
  state: "queued" | "running" | "done" = "queued";
  execution: Execution | undefined;
  /** The task sets this by the time that it ends, for the streams check. */
  touches: readonly Touch[] | undefined;
  /** The host has stored to memory that it may read, so its reads must be known even if no other work can race. */
  followsHostStore = false;
  /** Its successor in the stream, until it is done. */
  next: Operation | undefined;
  /** For the scheduler: how many of `after` it has seen done. */
  awaitedSoFar = 0;
  /** Milliseconds on the machine's clock, for markers that are done. */
  time = 0;
  /** The streams check's record of it. In a WeakMap, these cost a tenth of a launch. */
  step: object | undefined;
  private listeners: (() => void)[] | undefined;

  constructor(
    /** Grows in the order of submission, over the whole machine. */
    readonly id: number,
    readonly task: Task,
    readonly stream: Stream,
    readonly call: Call,
    /** What it waits for in other streams. Emptied when it is done, so that history can be collected. */
    public after: readonly Operation[],
  ) {}

  get done(): boolean {
    return this.state === "done";
  }

  whenDone(listener: () => void): void {
    if (this.done) listener();
    else if (this.listeners) this.listeners.push(listener);
    else this.listeners = [listener];
  }

  /** For the scheduler. */
  finish(): void {
    const { listeners } = this;
    this.state = "done";
    this.execution = this.touches = this.next = this.listeners = undefined;
    this.after = NO_OPERATIONS;
    if (listeners) for (const listener of listeners) listener();
  }
}
