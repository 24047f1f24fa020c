import type { Machine } from "../machine/machine.ts";
import type { Operation } from "../machine/operation.ts";
import { Refusal } from "../machine/refusal.ts";
import { StreamEvent } from "../machine/stream-event.ts";
import { synchronise } from "../machine/synchronise.ts";
import { type Call, type CallTable, define } from "./call.ts";
import { expect, Handles, perProcess } from "./handles.ts";
import { NOT_READY, SUCCESS } from "./status.ts";
import { refuseWaitDuringCapture, streamOf } from "./streams.ts";
import { bytes, struct } from "./struct.ts";

const BLOCKING_SYNC = 1;
const DISABLE_TIMING = 2;
const INTERPROCESS = 4;
/** Three ways to release memory, of which an event takes at most one. */
const RELEASE_FLAGS = 0xe000_0000;

export const events = perProcess(() => new Handles<StreamEvent>("event", "InvalidHandle", "ContextIsDestroyed"));

const ipcHandle = struct({ id: "size", reserved: bytes(56) });
const exported = new WeakMap<Machine, Map<number, StreamEvent>>();

function create(call: Call, flags: number): number {
  const release = flags & RELEASE_FLAGS;
  expect((flags & ~(BLOCKING_SYNC | DISABLE_TIMING | INTERPROCESS | RELEASE_FLAGS)) === 0, "a flag is unknown");
  expect((release & (release - 1)) === 0, "the flags name more than one way to release memory");
  expect(!(flags & INTERPROCESS) || flags & DISABLE_TIMING, "hipEventInterprocess needs hipEventDisableTiming");
  return events(call).of(new StreamEvent(call.thread.context, !(flags & DISABLE_TIMING), !!(flags & INTERPROCESS)));
}

export function recordEvent(call: Call, handle: number, streamHandle: number): void {
  const event = events(call).get(handle);
  const stream = streamOf(call, streamHandle);
  if (!stream.capture && !event.shareable && event.context !== stream.context) {
    const owners = `the event belongs to GPU ${event.context.ordinal} and the stream to GPU ${stream.context.ordinal}`;
    throw new Refusal("InvalidHandle", owners);
  }
  event.record(call, stream);
}

function outstandingFor(call: Call, handle: number, mindsCaptures: boolean): Operation[] {
  const event = events(call).get(handle);
  const outstanding = event.outstanding();
  if (mindsCaptures) refuseWaitDuringCapture(call, event.marker?.stream);
  return outstanding;
}

export const eventCalls: CallTable = {
  hipEventCreate: define("&ptr", (call, out) => out(create(call, 0))),
  hipEventCreateWithFlags: define("&ptr uint", (call, out, flags) => out(create(call, flags))),
  hipEventDestroy: define("ptr", (call, handle) => {
    const event = events(call).get(handle);
    events(call).delete(event);
    if (event.shareable && event.context.process === call.process) exported.get(call.machine)?.delete(handle);
  }),
  hipEventRecord: define("ptr stream", recordEvent),
  hipEventRecordWithFlags: define("ptr stream uint", (call, handle, streamHandle, external) => {
    expect(external <= 1, "a flag is unknown");
    const stream = streamOf(call, streamHandle);
    if (!external || !stream.capture) recordEvent(call, handle, streamHandle);
    else stream.capture.addNode(stream, call, { kind: "record", event: events(call).get(handle) });
  }),
  hipStreamWaitEvent: define("stream ptr uint", (call, streamHandle, handle, external) => {
    const event = events(call).get(handle);
    const stream = streamOf(call, streamHandle, "InvalidHandle");
    if (external === 1 && stream.capture) return stream.capture.addNode(stream, call, { kind: "await", event });
    expect(external === 0, "the flags must be 0");
    event.makeWait(call, stream);
  }),
  hipEventSynchronize: define("ptr", (call, handle) => synchronise(call, outstandingFor(call, handle, true))),
  hipEventQuery: define("ptr", (call, handle) => {
    const outstanding = outstandingFor(call, handle, call.release.capturesForbidEventQueries);
    return call.machine.scheduler.query(call, outstanding) ? SUCCESS : NOT_READY;
  }),
  hipEventElapsedTime: define("&float ptr ptr", (call, out, first, second) => {
    const [start, stop] = [events(call).get(first), events(call).get(second)];
    if (start.context !== stop.context) throw new Refusal("InvalidHandle", "the events belong to different GPUs");
    if (!start.marker || !stop.marker) throw new Refusal("InvalidHandle", "an event was never recorded");
    if (!start.timed || !stop.timed) throw new Refusal("InvalidHandle", "an event has hipEventDisableTiming");
    if (!call.machine.scheduler.query(call, [start.marker, stop.marker])) return NOT_READY;
    call.machine.options.onNote?.("times that this program measures are those of the emulation, not a GPU's");
    out(stop.marker.time - start.marker.time);
    return SUCCESS;
  }),

  hipIpcGetEventHandle: define("ptr ptr", (call, out, handle) => {
    expect(out !== 0 && handle !== 0, "an argument is null");
    const event = events(call).get(handle);
    if (!event.shareable) throw new Refusal("InvalidConfiguration", "the event lacks hipEventInterprocess");
    exported.set(call.machine, (exported.get(call.machine) ?? new Map()).set(handle, event));
    ipcHandle.write(call.memory, out, { id: handle });
  }),
  hipIpcOpenEventHandle: define("&ptr bytes64", (call, out, handle) => {
    const event = exported.get(call.machine)?.get(ipcHandle.decode(handle).id);
    expect(event, "the handle names no live event of this run");
    if (event.context.process === call.process) throw new Refusal("InvalidContext", "this process exported the event");
    out(events(call).of(event));
  }),
};
