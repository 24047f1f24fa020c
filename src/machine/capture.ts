import type { Call } from "./call.ts";
import type { Graph, GraphNode, NodeWork } from "./graph.ts";
import type { Task } from "./operation.ts";
import type { HostThread, Stream } from "./owners.ts";
import { Refusal } from "./refusal.ts";

/** Which threads' unsafe calls spoil a capture: any thread's, the capturing one's, or none. */
export type CaptureMode = "global" | "thread-local" | "relaxed";

/** Turns what is queued on a stream, and on those that wait for its events, into a graph. */
export class StreamCapture {
  readonly id: number;
  open = true;
  invalidated = false;
  /** For each stream of the capture, the nodes that its next one will depend on. */
  private readonly frontiers = new Map<Stream, readonly GraphNode[]>();

  constructor(
    readonly graph: Graph,
    readonly origin: Stream,
    readonly thread: HostThread,
    readonly mode: CaptureMode,
    dependencies: readonly GraphNode[] = [],
  ) {
    if (origin.kind === "null") throw new Refusal("StreamCaptureUnsupported", "the null stream cannot be captured");
    if (origin.capture) throw new Refusal("IllegalState", "the stream is already under capture");
    this.id = origin.process.machine.newId();
    origin.process.captures.add(this);
    origin.process.space.parts.forgetTensors();
    this.join(origin, dependencies);
  }

  get streams(): Stream[] {
    return [...this.frontiers.keys()];
  }

  frontier(stream: Stream): readonly GraphNode[] {
    return this.frontiers.get(stream) ?? [];
  }

  setFrontier(stream: Stream, nodes: readonly GraphNode[]): void {
    this.frontiers.set(stream, [...new Set(nodes)]);
  }

  /** Makes the stream's next node depend on `nodes` too, which brings the stream into the capture. */
  join(stream: Stream, nodes: readonly GraphNode[]): void {
    if (stream.kind === "null") this.spoil("StreamCaptureImplicit", "the null stream cannot join a capture");
    if (stream.capture && stream.capture !== this) this.spoil("StreamCaptureMerge", "two captures cannot be joined");
    stream.capture = this;
    this.setFrontier(stream, [...this.frontier(stream), ...nodes]);
  }

  add(stream: Stream, call: Call, task: Task): void {
    this.addNode(stream, call, { kind: "task", task });
  }

  /** Fails the present call, and with it the capture. */
  spoil(reason: string, message: string): never {
    this.invalidated = true;
    throw new Refusal(reason, message);
  }

  /** Ends the capture, whether or not it gives a graph. */
  end(): Graph {
    const joined = this.allJoined();
    this.abandon();
    this.refuseIfInvalidated();
    if (!joined) throw new Refusal("StreamCaptureUnjoined", "the first stream never waited for the work of another");
    return this.graph;
  }

  abandon(): void {
    this.open = false;
    this.origin.process.captures.delete(this);
    for (const stream of this.frontiers.keys()) stream.capture = undefined;
  }

  addNode(stream: Stream, call: Call, work: NodeWork): void {
    this.refuseIfInvalidated();
    this.frontiers.set(stream, [this.graph.add(work, call, stream.context, this.frontier(stream))]);
  }

  private refuseIfInvalidated(): void {
    if (this.invalidated) throw new Refusal("StreamCaptureInvalidated", "an earlier call spoilt the capture");
  }

  private allJoined(): boolean {
    const reached = new Set(this.frontier(this.origin));
    for (const node of reached) for (const dependency of node.dependencies) reached.add(dependency);
    return [...this.frontiers.values()].flat().every((node) => reached.has(node));
  }
}

/** For calls that may not run beside a capture, such as hipMalloc and hipDeviceSynchronize. */
export function refuseDuringCapture({ thread, name }: Call): void {
  if (thread.captureMode === "relaxed") return;
  for (const capture of thread.process.captures) {
    const global = capture.mode === "global" && thread.captureMode === "global";
    if (global || (capture.thread === thread && capture.mode !== "relaxed")) {
      capture.spoil("StreamCaptureUnsupported", `${name} is not allowed while a stream is under capture`);
    }
  }
}

/** For calls that no mode of capture allows, on any thread. They spoil every capture of the process. */
export function refuseBesideAnyCapture({ thread, name }: Call, status: string): void {
  const { captures } = thread.process;
  for (const capture of captures) capture.invalidated = true;
  if (captures.size > 0)
    throw new Refusal(status, `${name} is not allowed while any stream is under capture, in any mode`);
}
