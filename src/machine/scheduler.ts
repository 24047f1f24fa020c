import type { EventEmitter } from "node:events";
import { FUEL, LONG_FUEL, type Progress } from "../exec/launch.ts";
import type { Call } from "./call.ts";
import type { MachineEvents } from "./machine-events.ts";
import { Operation, type Task } from "./operation.ts";
import type { Process } from "./process.ts";
import type { Stream } from "./stream.ts";

/** Decides what runs next, and nothing else does. */
export interface Policy {
  /**
   * Gives one turn to the streams that have work. `run` advances a stream's first operation by about `fuel` wave
   * instructions; it answers "blocked" when that waits for another stream. A stream leaves the set then, and when it is empty.
   * Returns false if it withholds the work for now.
   */
  turn(streams: ReadonlySet<Stream>, run: (stream: Stream, fuel: number) => Progress | "blocked"): boolean;
  /** The stream has been added to the set. */
  joined?(stream: Stream): void;
  /** `Launch.schedule` for the stream's first operation. */
  seedFor?(stream: Stream): number;
}

/** Short operations in a row before the host gets its turn. */
const BURST = 64;
/** After so many in all, the host gets its turn before the other streams do. One that goes on counts as several. */
const MOST_OPERATIONS = 512;
const COST_OF_GOING_ON = 32;

/** Such a launch takes long turns if it has the machine to itself. */
const isAwaited = ({ head }: Stream): boolean =>
  head?.execution !== undefined && head.call.thread.blocked !== undefined && !head.execution.mayBeWaiting?.();

/**
 * No stream runs several operations in a row while another could run. So a wait ends at the first value that can end it,
 * which orders least and shows the checks most.
 */
class RoundRobin implements Policy {
  /** The streams that the last turn did not get to. */
  private rest: Iterator<Stream> | undefined;

  turn(streams: ReadonlySet<Stream>, run: (stream: Stream, fuel: number) => Progress | "blocked"): boolean {
    const rounds = this.rest ? [this.rest, streams.values()] : [streams.values()];
    let cost = 0;
    this.rest = undefined;
    for (const rest of rounds) {
      for (let next = rest.next(); !next.done; next = rest.next()) {
        const stream = next.value;
        const fuel = (): number => (streams.size === 1 && isAwaited(stream) ? LONG_FUEL : FUEL);
        for (let left = BURST; left > 0 && stream.head; left--) {
          const progress = run(stream, fuel());
          cost += progress === "running" || progress === "spinning" ? COST_OF_GOING_ON : Number(progress === "done");
          if (progress !== "done" || streams.size > 1) break;
        }
        if (cost < MOST_OPERATIONS) continue;
        this.rest = rest;
        return true;
      }
    }
    return true;
  }
}

/**
 * What a turn came to, and so what the driver should do before the next:
 * - "running": poll the host and go on.
 * - "spinning": only polling loops ran, which the host may end by a store: give it some time.
 * - "waiting": sleep until a worker (`engine.wait`) or the host has something to say.
 * - "idle": sleep until the host has.
 */
export type Activity = "running" | "spinning" | "waiting" | "idle";

const URGENCY: Record<Activity, number> = { idle: 0, waiting: 1, spinning: 2, running: 3 };

/** Runs the streams of all devices and processes together. */
export class Scheduler {
  policy: Policy = new RoundRobin();
  /** The streams that have work. */
  readonly busy = new Set<Stream>();
  /** Those of them that are not known to wait for another stream. */
  private readonly ready = new Set<Stream>();
  /** The id of the newest operation. */
  lastSubmitted = 0;
  /** The highest id among those that have begun. */
  newestStarted = 0;
  /** How many operations are not done. */
  unfinished = 0;
  private activity: Activity = "idle";

  constructor(private readonly events: EventEmitter<MachineEvents>) {}

  /** Use `Stream.enqueue`, which adds the null stream's rules. */
  submit(stream: Stream, call: Call, task: Task, after: readonly Operation[]): Operation {
    const operation = new Operation(++this.lastSubmitted, task, stream, call, after);
    this.unfinished++;
    if (stream.head && stream.last) {
      stream.last.next = operation;
    } else {
      stream.head = operation;
      this.busy.add(stream);
      this.makeReady(stream);
    }
    this.events.emit("submitted", operation);
    stream.last = operation;
    return operation;
  }

  /** Runs a short slice. The driver must let promises settle between turns: blocked calls go on through them. */
  turn(): Activity {
    this.activity = "idle";
    if (this.busy.size === 0) return "idle";
    if (!this.policy.turn(this.ready, this.run)) return "spinning";
    this.events.emit("turned");
    return this.activity;
  }

  /** Blocks the calling thread until the operations are done, which orders them before all later work. */
  async wait(call: Call, operations: readonly Operation[]): Promise<void> {
    call.thread.blocked = { call, operations };
    for (const operation of operations) {
      if (!operation.done) await new Promise<void>((resolve) => operation.whenDone(resolve));
    }
    call.thread.blocked = undefined;
    this.observe(call, operations);
  }

  /** Tells the calling thread whether the operations are done. A yes orders them as `wait` does. */
  query(call: Call, operations: readonly Operation[]): boolean {
    const done = operations.every((operation) => operation.done);
    if (done) this.observe(call, operations);
    else this.events.emit("polled");
    return done;
  }

  /** Stops a process's running work and skips the rest. Returns what must be done before its memory may go. */
  abandon(process: Process): Operation[] {
    const last = this.lastOperations(process);
    for (const { stream } of last) {
      stream.head?.execution?.cancel();
      this.makeReady(stream);
    }
    return last;
  }

  /** When these are done, so is all that the process has queued. */
  lastOperations(process: Process): Operation[] {
    return [...this.busy].flatMap((stream) => (stream.process === process && stream.last) || []);
  }

  private makeReady(stream: Stream): void {
    this.ready.add(stream);
    this.policy.joined?.(stream);
  }

  private observe(call: Call, operations: readonly Operation[]): void {
    for (const operation of operations) {
      const { stream } = operation;
      if (stream.last !== operation) continue;
      stream.context.aheadOfNull.delete(stream);
      if (stream.destroyed) stream.context.streams.delete(stream);
    }
    this.events.emit("observed", operations, call);
  }

  private readonly run = (stream: Stream, fuel: number): Progress | "blocked" => {
    const operation = stream.head;
    if (!operation) return "blocked";
    if (operation.state === "queued" && !stream.process.halted) {
      if (this.park(operation)) return "blocked";
      operation.state = "running";
      this.newestStarted = Math.max(this.newestStarted, operation.id);
      this.events.emit("started", operation);
      operation.execution = operation.task.start(operation);
    }
    if (operation.execution) this.events.emit("continued", operation);
    const progress = operation.execution?.advance(fuel) ?? "done";
    const ended = progress === "done" || progress === "stopped";
    if (ended) this.finish(operation);
    const activity = ended ? "running" : progress;
    if (URGENCY[activity] > URGENCY[this.activity]) this.activity = activity;
    return progress;
  };

  /** Sets its stream aside if it has to wait for another. */
  private park(operation: Operation): boolean {
    const { after, stream } = operation;
    while (operation.awaitedSoFar < after.length && after[operation.awaitedSoFar].done) operation.awaitedSoFar++;
    if (operation.awaitedSoFar === after.length) return false;
    this.ready.delete(stream);
    after[operation.awaitedSoFar].whenDone(() => stream.head && this.makeReady(stream));
    return true;
  }

  private finish(operation: Operation): void {
    const { stream } = operation;
    this.unfinished--;
    stream.head = operation.next;
    if (!stream.head) {
      this.busy.delete(stream);
      this.ready.delete(stream);
    }
    if (operation.task.kind === "marker") operation.time = performance.now();
    this.events.emit("finished", operation);
    operation.finish();
  }
}
