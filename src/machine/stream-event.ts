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
    else if (this.marker?.stream.capture) {
      throw new Refusal("StreamCaptureIsolation", "the event was recorded before the capture of its stream began");
    } else if (this.marker) {
      // Under capture too it is the stream that waits, and the graph knows nothing of it.
      stream.submit(call, MARKER, [this.marker]);
    }
  }

  /** What synchronising with the event waits for. */
  outstanding(): Operation[] {
    const capture = this.captured?.capture.open ? this.captured.capture : this.marker?.stream.capture;
    capture?.spoil("CapturedEvent", "the stream in which the event was last recorded is under capture");
    return this.marker ? [this.marker] : [];
  }
}
