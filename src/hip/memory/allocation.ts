// Allocating and freeing device, pinned and managed memory.
import { refuseDuringCapture } from "../../machine/capture.ts";
import { findFreeable, freeAfterDevice } from "../../machine/memory/free.ts";
import type { AllocationRequest } from "../../machine/memory/space.ts";
import { type Call, type CallTable, define } from "../call.ts";

export function allocate(call: Call, kind: AllocationRequest["kind"], bytes: number, flags = 0): number {
  refuseDuringCapture(call);
  return bytes === 0 ? 0 : call.process.space.allocate(call, { kind, context: call.thread.context, bytes, flags }).low;
}

const free = define("ptr", (call, address) => {
  refuseDuringCapture(call);
  return address === 0 ? undefined : freeAfterDevice(call, call.name, findFreeable(call, call.name, address));
});

export const allocationCalls: CallTable = {
  hipMalloc: define("&ptr size", (call, out, bytes) => out(allocate(call, "device", bytes))),
  hipHostMalloc: define("&ptr size uint", (call, out, bytes, flags) => out(allocate(call, "pinned", bytes, flags))),
  hipMallocManaged: define("&ptr size uint", (call, out, bytes, flags) => out(allocate(call, "managed", bytes, flags))),
  hipFree: free,
  hipHostFree: free,
  hipMemGetInfo: define("&size? &size?", ({ machine, thread: { context } }, free, total) => {
    free(machine.memory.freeOn(context.device));
    total(context.device.model.memoryBytes);
  }),
};
