// The driver-style context calls. In HIP a context is only another name for a device.
import type { Context, HostThread } from "../machine/process.ts";
import { Refusal } from "../machine/refusal.ts";
import { type Call, type CallTable, define } from "./call.ts";
import { absentFromHip, contextAt, deviceCalls, selectDevice } from "./devices.ts";
import { expect, Handles, perProcess } from "./handles.ts";

export const contexts = perProcess(() => new Handles<Context>("context", "InvalidContext"));
const stacks = new WeakMap<HostThread, Context[]>();

function stackOf({ thread }: Call): Context[] {
  const stack = stacks.get(thread) ?? [];
  stacks.set(thread, stack);
  return stack;
}

function push(call: Call, context: Context): void {
  stackOf(call).push(context);
  selectDevice(call, context);
}

export const contextCalls: CallTable = {
  hipCtxCreate: define("&ptr uint int", (call, out, flags, ordinal) => {
    const context = call.process.contexts[ordinal];
    expect(context, `there is no GPU ${ordinal}`);
    context.flags = flags;
    stackOf(call).push(context);
    out(contexts(call).of(context));
  }),
  hipCtxDestroy: define("ptr", (call, handle) => {
    expect(handle !== 0, "the context is null");
    if (stackOf(call).at(-1) === contexts(call).get(handle)) stackOf(call).pop();
  }),
  hipCtxPushCurrent: define("ptr", (call, handle) => push(call, contexts(call).get(handle))),
  hipCtxPopCurrent: define("&ptr?", (call, out) => {
    const context = stackOf(call).pop();
    if (!context) throw new Refusal("InvalidContext", "the thread has no context on its stack");
    out(contexts(call).of(context));
  }),
  hipCtxSetCurrent: define("ptr", (call, handle) => {
    const context = handle === 0 ? undefined : contexts(call).get(handle);
    stackOf(call).pop();
    if (context) push(call, context);
  }),
  hipCtxGetCurrent: define("&ptr", (call, out) => out(contexts(call).of(call.thread.context))),
  hipCtxGetDevice: define("&int", (call, out) => out(call.thread.ordinal)),

  hipDevicePrimaryCtxRetain: define("&ptr int", (call, out, ordinal) =>
    out(contexts(call).of(contextAt(call, ordinal))),
  ),
  hipDevicePrimaryCtxRelease: define("int", (call, ordinal) => void contextAt(call, ordinal)),
  hipDevicePrimaryCtxReset: define("int", (call, ordinal) => void contextAt(call, ordinal)),
  hipDevicePrimaryCtxGetState: define("int &uint? &int?", (call, ordinal, flags, active) => {
    active(Number(contextAt(call, ordinal).outstanding().length > 0));
    flags(0);
  }),
  hipDevicePrimaryCtxSetFlags: define("int uint", (call, ordinal) => {
    contextAt(call, ordinal);
    throw new Refusal("ContextAlreadyInUse", "a primary context is always in use");
  }),

  hipCtxGetSharedMemConfig: deviceCalls.hipDeviceGetSharedMemConfig,
  hipCtxGetApiVersion: absentFromHip,
  hipCtxGetCacheConfig: absentFromHip,
  hipCtxSetCacheConfig: absentFromHip,
  hipCtxSetSharedMemConfig: absentFromHip,
  hipCtxSynchronize: absentFromHip,
  hipCtxGetFlags: absentFromHip,
};
