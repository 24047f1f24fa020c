import { type CaptureMode, StreamCapture } from "../../machine/capture.ts";
import { Graph, type GraphNode } from "../../machine/graph.ts";
import type { Allocation } from "../../machine/memory/allocation.ts";
import { Refusal } from "../../machine/refusal.ts";
import type { Stream } from "../../machine/stream.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { expect } from "../handles.ts";
import { streamOf } from "../streams.ts";
import { readArray, writeArray } from "../struct.ts";
import { graphs, nodes, readNodes } from "./handles.ts";
import { forgetGraph } from "./structure.ts";

/** In the order of hipStreamCaptureMode. */
const MODES: readonly CaptureMode[] = ["global", "thread-local", "relaxed"];
const SET_DEPENDENCIES = 1;

/** The array that hipStreamGetCaptureInfo_v2 last gave out for each stream of a capture. */
const shownFrontiers = new WeakMap<Stream, Allocation>();

function modeOf(number: number): CaptureMode {
  expect(MODES[number], `${number} is not a hipStreamCaptureMode`);
  return MODES[number];
}

function begin(call: Call, handle: number, mode: number, graph: Graph, dependencies: GraphNode[]): void {
  new StreamCapture(graph, streamOf(call, handle), call.thread, modeOf(mode), dependencies);
  // A launch can now fail for reasons other than its own arguments.
  call.program.revokeQueuing();
}

/** The capture and its hipStreamCaptureStatus. */
function captureOf(call: Call, handle: number): { stream: Stream; capture?: StreamCapture; status: number } {
  const stream = streamOf(call, handle);
  const { capture } = stream;
  const meetsCapture = [...call.process.captures].some(
    ({ origin }) => origin.context === stream.context && origin.kind === "blocking",
  );
  if (stream.kind === "null" && meetsCapture) {
    throw new Refusal("StreamCaptureImplicit", "the null stream would wait for a capture");
  }
  return { stream, capture, status: capture ? (capture.invalidated ? 2 : 1) : 0 };
}

function forgetFrontier(call: Call, stream: Stream): void {
  const array = shownFrontiers.get(stream);
  if (array && !array.ended) call.process.space.release(array, call);
}

function showFrontier(call: Call, stream: Stream, frontier: readonly GraphNode[]): number {
  forgetFrontier(call, stream);
  const request = {
    kind: "pinned",
    context: stream.context,
    bytes: 8 * frontier.length + 8,
    name: "of a capture's nodes",
  } as const;
  const array = call.process.space.allocate(call, request);
  shownFrontiers.set(stream, array);
  const handles = BigUint64Array.from(frontier, (node) => BigInt(nodes(call).of(node)));
  call.machine.arena.bytes(array.block.offset, handles.byteLength).set(new Uint8Array(handles.buffer));
  return array.low;
}

export const captureCalls: CallTable = {
  hipStreamBeginCapture: define("stream int", (call, handle, mode) => begin(call, handle, mode, new Graph(), [])),
  hipStreamBeginCaptureToGraph: define(
    "stream ptr ptr ptr size int",
    (call, handle, into, list, edges, count, mode) => {
      const graph = graphs(call).get(into);
      if (edges !== 0) throw new Refusal("NotSupported", "AMD's runtime takes no data for edges");
      begin(call, handle, mode, graph, readNodes(call, graph, list, count));
    },
  ),
  hipStreamEndCapture: define("stream &ptr", (call, handle, out) => {
    const stream = streamOf(call, handle);
    const { capture } = stream;
    if (!capture) throw new Refusal("IllegalState", "the stream is not under capture");
    if (capture.origin !== stream) throw new Refusal("StreamCaptureUnmatched", "the capture began in another stream");
    if (capture.mode !== "relaxed" && capture.thread !== call.thread) {
      throw new Refusal("StreamCaptureWrongThread", "another thread began the capture");
    }
    for (const member of capture.streams) forgetFrontier(call, member);
    try {
      out(graphs(call).of(capture.end()));
    } catch (error) {
      out(0);
      forgetGraph(call, capture.graph);
      throw error;
    }
  }),
  hipStreamIsCapturing: define("stream &int", (call, handle, out) => out(captureOf(call, handle).status)),
  hipStreamGetCaptureInfo: define("stream &int &u64?", (call, handle, statusOut, id) => {
    const { capture, status } = captureOf(call, handle);
    statusOut(status);
    if (capture) id(capture.id);
  }),
  hipStreamGetCaptureInfo_v2: define(
    "stream &int &u64? &ptr? ptr &size?",
    (call, handle, statusOut, id, graph, listOut, count) => {
      const { stream, capture, status } = captureOf(call, handle);
      statusOut(status);
      if (!capture || capture.invalidated) return;
      const frontier = capture.frontier(stream);
      id(capture.id);
      graph(graphs(call).of(capture.graph));
      count(frontier.length);
      if (listOut !== 0) writeArray(call.memory, listOut, "ptr", [showFrontier(call, stream, frontier)]);
    },
  ),
  hipStreamUpdateCaptureDependencies: define("stream ptr size uint", (call, handle, list, count, flags) => {
    const stream = streamOf(call, handle);
    const { capture } = stream;
    if (!capture) throw new Refusal("IllegalState", "the stream is not under capture");
    expect(flags <= SET_DEPENDENCIES, "a flag is unknown");
    const kept = flags === SET_DEPENDENCIES ? [] : capture.frontier(stream);
    capture.setFrontier(stream, [...kept, ...readNodes(call, capture.graph, list, count)]);
  }),
  hipThreadExchangeStreamCaptureMode: define("ptr", ({ thread, memory }, address) => {
    expect(address !== 0, "the mode is null");
    const mode = modeOf(readArray(memory, address, "int", 1)[0]);
    writeArray(memory, address, "int", [MODES.indexOf(thread.captureMode)]);
    thread.captureMode = mode;
  }),
};
