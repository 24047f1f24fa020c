// The sizes of a device's stack, heap and scratch memory.
import type { GpuModel } from "../machine/models.ts";
import type { Context } from "../machine/process.ts";
import { Refusal } from "../machine/refusal.ts";
import { hipLimit_t } from "./abi/types.generated.ts";
import { type Call, type CallTable, define } from "./call.ts";
import { expect } from "./handles.ts";

const { hipLimitStackSize, hipLimitMallocHeapSize, hipExtLimitScratchMin, hipExtLimitScratchMax } = hipLimit_t;
const { hipExtLimitScratchCurrent } = hipLimit_t;
const MAX_STACK_BYTES = 128 * 1024 - 16;

/** How much scratch memory a queue may keep between launches. It changes only how fast they start. */
const keptScratch = new WeakMap<Context, number>();
const mostScratch = ({ dies }: GpuModel): number => dies * 2 ** 32;
const firstScratch = ({ dies }: GpuModel): number => dies * 3 * 2 ** 30;

/** The heap grows on demand, so this is only its first size. */
const firstHeap = new WeakMap<Context, number>();
const FIRST_HEAP_BYTES = 8 * 2 ** 20;

function checkLimit({ release }: Call, limit: number): void {
  expect(limit <= hipLimitMallocHeapSize || release.scratchLimits, `${limit} is not a hipLimit_t`);
}

const unsupported = (): Refusal => new Refusal("UnsupportedLimit", "AMD GPUs have no such setting");

export const limitCalls: CallTable = {
  hipDeviceGetLimit: define("&size int", (call, out, limit) => {
    checkLimit(call, limit);
    const { context } = call.thread;
    const value = {
      [hipLimitStackSize]: context.stackBytes,
      [hipLimitMallocHeapSize]: firstHeap.get(context) ?? FIRST_HEAP_BYTES,
      [hipExtLimitScratchMin]: 0,
      [hipExtLimitScratchMax]: mostScratch(context.device.model),
      [hipExtLimitScratchCurrent]: keptScratch.get(context) ?? firstScratch(context.device.model),
    }[limit];
    if (value === undefined) throw unsupported();
    out(value);
  }),
  hipDeviceSetLimit: define("int size", (call, limit, value) => {
    checkLimit(call, limit);
    const { context } = call.thread;
    const most = {
      [hipLimitStackSize]: MAX_STACK_BYTES,
      [hipLimitMallocHeapSize]: context.device.model.memoryBytes,
      [hipExtLimitScratchCurrent]: mostScratch(context.device.model),
    }[limit];
    if (most === undefined) throw unsupported();
    expect(value <= most, `the limit can be at most ${most} bytes`);
    if (limit === hipLimitStackSize) context.stackBytes = value;
    if (limit === hipLimitMallocHeapSize) firstHeap.set(context, value);
    if (limit === hipExtLimitScratchCurrent) keptScratch.set(context, value);
  }),
};
