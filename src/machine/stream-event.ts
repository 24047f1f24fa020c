import type { Call } from "./call.ts";
import type { StreamCapture } from "./capture.ts";
import type { GraphNode } from "./graph.ts";
import { MARKER, type Operation } from "./operation.ts";
import type { Context } from "./process.ts";
import { Refusal } from "./refusal.ts";
import type { Stream } from "./stream.ts";

/** A point in a stream that the host and other streams can wait for. Processes that share one hold the same object. */
export class StreamEvent {
  /** The latest record. */
  marker: Operation | undefined;
  private captured: { capture: StreamCapture; nodes: readonly GraphNode[] } | undefined;

  constructor(
    readonly context: Context,
    readonly timed: boolean,
    readonly shareable = false,
  ) {}

  record(call: Call, stream: Stream): void {
    const { capture } = stream;
    if (capture) {
      this.captured = { capture, nodes: capture.frontier(stream) };
      return;
    }
    this.captured = undefined;
    this.marker = stream.submit(call, MARKER);
  }

  /** Holds back the stream's later work until the latest record so far is reached. */
  makeWait(call: Call, stream: Stream): void {
    if (this.captured?.capture.open) this.captured.capture.join(stream, this.captured.nodes);
    else if (this.marker && !stream.capture) stream.submit(call, MARKER, [this.marker]);
    else if (this.marker && !this.marker.done) {
      throw new Refusal("StreamCaptureIsolation", "a stream under capture cannot wait for work outside the capture");
    }
  }

  /** What synchronising with the event waits for. */
  outstanding(): Operation[] {
    if (this.captured?.capture.open) {
      this.captured.capture.invalidated = true;
      throw new Refusal("CapturedEvent", "the event was last recorded in a stream under capture");
    }
    return this.marker ? [this.marker] : [];
  }
}
