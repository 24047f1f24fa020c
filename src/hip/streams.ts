import { refuseDuringCapture } from "../machine/capture.ts";
import { callbackTask } from "../machine/host-tasks.ts";
import type { Operation, Task } from "../machine/operation.ts";
import type { Context } from "../machine/process.ts";
import { Refusal } from "../machine/refusal.ts";
import type { Stream } from "../machine/stream.ts";
import { synchronise } from "../machine/synchronise.ts";
import { hipLaunchAttributeID } from "./abi/types.generated.ts";
import { type Call, type CallTable, define, defineValue, STREAM_PER_THREAD } from "./call.ts";
import { expect, Handles, perProcess } from "./handles.ts";
import { NOT_READY, type StatusName, SUCCESS } from "./status.ts";
import { readArray, writeArray } from "./struct.ts";

const STREAM_LEGACY = 1;
const NON_BLOCKING = 1;
const HIGHEST_PRIORITY = -1;
const LOWEST_PRIORITY = 1;
const LAST_WAIT_POLICY = 4;
const { hipLaunchAttributePriority, hipLaunchAttributeSynchronizationPolicy } = hipLaunchAttributeID;

const streams = perProcess(() => new Handles<Stream>("stream", "InvalidHandle", "ContextIsDestroyed"));

/** The stream that a hipStream_t names. Pass 0 for the calls that take none. A few have their own status for a stale one. */
export function streamOf(call: Call, handle: number, whenUnknown?: StatusName): Stream {
  if (handle === STREAM_PER_THREAD || (handle === 0 && call.perThread)) return call.thread.ownStream(call);
  if (handle === 0 || (handle === STREAM_LEGACY && call.release.legacyStreamHandle)) {
    return call.thread.context.nullStream;
  }
  return streams(call).get(handle, whenUnknown);
}

/** 0 for the null stream, and for one that has been destroyed. */
export const handleOfStream = (call: Call, stream: Stream): number =>
  stream.kind === "null" || stream.destroyed ? 0 : streams(call).of(stream);

/** The null stream is exempt. */
export function refuseWaitDuringCapture(call: Call, stream: Stream | undefined): void {
  if (call.release.capturesForbidWaits && stream && stream.kind !== "null") refuseDuringCapture(call);
}

function outstandingIn(call: Call, handle: number): Operation[] {
  const stream = streamOf(call, handle);
  refuseWaitDuringCapture(call, stream);
  return stream.outstanding();
}

export function destroyStream(call: Call, stream: Stream): void {
  if (stream.capture?.origin === stream) stream.capture.abandon();
  streams(call).delete(stream);
  stream.context.destroyStream(stream);
  call.program.revokeQueuing();
}

function create(call: Call, flags: number, priority = 0, computeUnitMask?: number[]): number {
  expect(flags <= NON_BLOCKING, `${flags} is not a stream flag`);
  const stream = call.thread.context.createStream(flags === NON_BLOCKING ? "non-blocking" : "blocking", call);
  stream.priority = Math.sign(priority);
  stream.computeUnitMask = computeUnitMask;
  return streams(call).of(stream);
}

/** One bit for each multiprocessor. */
function fullMask({ device }: Context): number[] {
  const count = device.model.multiprocessors;
  return Array.from({ length: Math.ceil(count / 32) }, (_, word) => 2 ** Math.min(32, count - 32 * word) - 1);
}

export function hostFunctionTask({ program }: Call, fn: number, userData: number): Task {
  expect(fn !== 0, "the function is null");
  return { ...callbackTask(() => program.callBack(fn, [userData])), parameters: { fn, userData } };
}

export const streamCalls: CallTable = {
  hipStreamCreate: define("&ptr", (call, out) => out(create(call, 0))),
  hipStreamCreateWithFlags: define("&ptr uint", (call, out, flags) => out(create(call, flags))),
  hipStreamCreateWithPriority: define("&ptr uint int", (call, out, flags, priority) =>
    out(create(call, flags, priority)),
  ),
  hipExtStreamCreateWithCUMask: define("ptr uint ptr", (call, out, words, mask) => {
    if (out === 0) throw new Refusal("InvalidHandle", "there is nowhere to put the stream");
    expect(words > 0 && mask !== 0, "the mask is empty");
    const full = fullMask(call.thread.context);
    const asked = readArray(call.memory, mask, "uint", Math.min(words, full.length));
    const kept = asked.map((word, at) => (word & full[at]) >>> 0);
    writeArray(call.memory, out, "ptr", [create(call, 0, 0, kept.some(Boolean) ? kept : undefined)]);
  }),
  hipExtStreamGetCUMask: define("stream uint ptr", (call, handle, words, out) => {
    const stream = streamOf(call, handle);
    const full = fullMask(stream.context);
    expect(out !== 0 && words >= full.length, `the mask needs ${full.length} words`);
    writeArray(call.memory, out, "uint", stream.computeUnitMask ?? full);
  }),
  hipStreamDestroy: define("stream", (call, handle) => {
    if (handle <= STREAM_PER_THREAD) throw new Refusal("InvalidHandle", "a default stream cannot be destroyed");
    const stream = streamOf(call, handle);
    destroyStream(call, stream);
    // HIP leaves it open whether this waits. AMD's runtime does, and programs rely on that.
    return stream.last && call.machine.scheduler.wait(call, [stream.last]);
  }),

  hipDeviceGetStreamPriorityRange: define("&int? &int?", (_call, least, greatest) => {
    least(LOWEST_PRIORITY);
    greatest(HIGHEST_PRIORITY);
  }),
  hipStreamGetFlags: define("stream &uint", (call, handle, out) => {
    expect(handle !== 0, "the null stream has no flags");
    out(streamOf(call, handle).kind === "non-blocking" ? NON_BLOCKING : 0);
  }),
  hipStreamGetPriority: define("stream &int", (call, handle, out) => out(streamOf(call, handle).priority)),
  hipStreamGetDevice: define("stream &int", (call, handle, out) => out(streamOf(call, handle).context.ordinal)),
  hipStreamGetId: define("stream &u64", (call, handle, out) => out(streamOf(call, handle).id)),
  hipGetStreamDeviceId: defineValue("stream", (call, handle) => {
    const known = handle <= STREAM_PER_THREAD || streams(call).has(handle);
    return known && call.process.contexts.length > 0 ? streamOf(call, handle).context.ordinal : -1;
  }),
  hipStreamGetAttribute: define("stream uint &int", (call, handle, attribute, out) => {
    const { priority, waitPolicy } = streamOf(call, handle, "InvalidHandle");
    const isPriority = attribute === hipLaunchAttributePriority;
    expect(
      isPriority || attribute === hipLaunchAttributeSynchronizationPolicy,
      `streams have no attribute ${attribute}`,
    );
    out(isPriority ? priority : waitPolicy);
  }),
  hipStreamSetAttribute: define("stream uint ptr", (call, handle, attribute, value) => {
    expect(value !== 0, "the value is null");
    const stream = streamOf(call, handle, "InvalidHandle");
    stream.capture?.spoil("StreamCaptureUnsupported", "the stream is under capture");
    refuseWaitDuringCapture(call, stream);
    expect(attribute === hipLaunchAttributeSynchronizationPolicy, "only the synchronisation policy can be set");
    const [policy] = readArray(call.memory, value, "int", 1);
    expect(policy > 0 && policy <= LAST_WAIT_POLICY, `${policy} is not a hipSynchronizationPolicy`);
    stream.waitPolicy = policy;
  }),
  hipStreamCopyAttributes: define("stream stream", (call, to, from) => {
    streamOf(call, to).waitPolicy = streamOf(call, from).waitPolicy;
  }),

  hipStreamSynchronize: define("stream", (call, handle) => synchronise(call, outstandingIn(call, handle))),
  hipStreamQuery: define("stream", (call, handle) =>
    call.machine.scheduler.query(call, outstandingIn(call, handle)) ? SUCCESS : NOT_READY,
  ),

  hipStreamAddCallback: define("stream ptr ptr uint", (call, handle, callback, data, flags) => {
    expect(callback !== 0, "the callback is null");
    expect(flags === 0, "the flags must be 0");
    const stream = streamOf(call, handle);
    stream.capture?.spoil("StreamCaptureUnsupported", "a callback cannot be captured; use hipLaunchHostFunc");
    stream.enqueue(
      call,
      callbackTask(() => call.program.callBack(callback, [handle, SUCCESS, data])),
    );
  }),
  hipLaunchHostFunc: define("stream ptr ptr", (call, handle, fn, userData) => {
    streamOf(call, handle).enqueue(call, hostFunctionTask(call, fn, userData));
  }),
};
