import type { Call } from "./call.ts";
import type { StreamCapture } from "./capture.ts";
import type { Device } from "./device.ts";
import { NO_OPERATIONS, type Operation, type Task } from "./operation.ts";
import type { Context, Process } from "./owners.ts";

declare module "./owners.ts" {
  interface Owners {
    stream: InstanceType<typeof Stream>;
  }
}

/** "blocking" streams wait for their context's "null" stream, and it for them. A "graph" stream runs one branch. */
export type StreamKind = "null" | "blocking" | "non-blocking" | "graph";

export class Stream {
  /** Positive, never reused, and unique in the machine. */
  readonly id: number;
  /** The first operation that is not done, and the last one submitted, done or not. */
  head: Operation | undefined;
  last: Operation | undefined;
  /** While set, it takes the stream's tasks. */
  capture: StreamCapture | undefined;
  priority = 0;
  computeUnitMask: number[] | undefined;
  destroyed = false;
  /** A hipSynchronizationPolicy, which only says how the host spends its time while it waits. */
  waitPolicy = 1;
  private awaitedNull: Operation | undefined;
  private awaitedConstructions = 0;

  constructor(
    readonly context: Context,
    readonly kind: StreamKind,
    /** Counts the streams of the process, for reports. */
    readonly number: number,
    readonly creation?: Call,
  ) {
    this.id = context.process.machine.newId();
  }

  get device(): Device {
    return this.context.device;
  }

  get process(): Process {
    return this.context.process;
  }

  get inGraph(): boolean {
    return this.kind === "graph";
  }

  get name(): string {
    if (this.inGraph) return `a branch of a graph on GPU ${this.context.ordinal}`;
    return `${this.kind === "null" ? "the null stream" : `stream ${this.number}`} of GPU ${this.context.ordinal}`;
  }

  /** Queues a task behind this stream's work and `after`. Returns nothing if a capture took it instead. */
  enqueue(call: Call, task: Task, after: readonly Operation[] = NO_OPERATIONS): Operation | undefined {
    if (!this.capture) return this.submit(call, task, after);
    this.capture.add(this, call, task);
    return undefined;
  }

  /** As `enqueue`, for work that is never captured. */
  submit(call: Call, task: Task, after: readonly Operation[] = NO_OPERATIONS): Operation {
    const implied = this.takeImpliedWaits();
    let waits = implied.length === 0 ? after : [...after, ...implied];
    const { constructions } = this.process.machine.launches;
    if (this.awaitedConstructions < constructions.length) {
      waits = [...waits, ...constructions.slice(this.awaitedConstructions)];
      this.awaitedConstructions = constructions.length;
    }
    return this.process.machine.scheduler.submit(this, call, task, waits);
  }

  /** What synchronising with this stream waits for. */
  outstanding(): Operation[] {
    this.capture?.spoil("StreamCaptureUnsupported", "the stream is under capture");
    const streams = this.kind === "null" ? [this, ...this.context.aheadOfNull] : [this];
    return streams.flatMap((stream) => stream.last ?? []);
  }

  private refuseBesideCapture(): void {
    for (const { kind, capture } of this.context.streams) {
      if (kind === "blocking") capture?.spoil("StreamCaptureImplicit", "the null stream would wait for a capture");
    }
  }

  private takeImpliedWaits(): readonly Operation[] {
    const { aheadOfNull, nullStream } = this.context;
    if (this.kind === "blocking") {
      aheadOfNull.add(this);
      if (!nullStream.last || nullStream.last === this.awaitedNull) return NO_OPERATIONS;
      this.awaitedNull = nullStream.last;
      return [nullStream.last];
    }
    if (this.kind !== "null") return NO_OPERATIONS;
    if (this.process.captures.size > 0) this.refuseBesideCapture();
    if (aheadOfNull.size === 0) return NO_OPERATIONS;
    const waits = [...aheadOfNull].flatMap((stream) => stream.last ?? []);
    aheadOfNull.clear();
    return waits;
  }
}
