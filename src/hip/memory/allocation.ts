// Allocating and freeing device, pinned, managed and registered memory.

import { alignUp } from "../../exec/range-allocator.ts";
import type { Shape } from "../../machine/memory/box.ts";
import { findFreeable, freeAfterDevice } from "../../machine/memory/free.ts";
import { registerHostMemory, unregisterHostMemory } from "../../machine/memory/registered.ts";
import type { Release } from "../../machine/memory/rules.ts";
import type { AllocationRequest } from "../../machine/memory/space.ts";
import { hipExtent, hipPitchedPtr } from "../abi/types.generated.ts";
import { type Call, type CallTable, define, type Out } from "../call.ts";
import { expect } from "../handles.ts";

export const DEVICE_FLAGS = { default: 0, fineGrained: 1, signal: 2, uncached: 3, contiguous: 4 };
export const HOST_FLAGS = {
  mapped: 2,
  uncached: 0x1000_0000,
  numaUser: 0x2000_0000,
  coherent: 0x4000_0000,
  nonCoherent: 0x8000_0000,
};
export const ATTACH_FLAGS = { global: 1, host: 2, single: 4 };
const CUDA_HOST_FLAGS = 0b111;
const REGISTER_FLAGS = 0b1111;
const REGISTER_UNCACHED = 0x8000_0000;
const SIGNAL_BYTES = 8;
const PITCH_ALIGNMENT = 256;

/** A request for no bytes gives null, and so does one that fails. */
export function giveAddress(out: Out, bytes: number, make: () => number): void {
  let address = 0;
  try {
    if (bytes > 0) address = make();
  } finally {
    out(address);
  }
}

function allocate(call: Call, out: Out, kind: AllocationRequest["kind"], bytes: number, flags = 0): void {
  const { context } = call.thread;
  giveAddress(out, bytes, () => call.process.space.allocate(call, { kind, context, bytes, flags }).low);
}

function allocatePinned(call: Call, out: Out, bytes: number, flags = 0): void {
  const { checksHostAllocFlags, uncachedPinnedMemory } = call.release;
  const uncached = uncachedPinnedMemory ? HOST_FLAGS.uncached : 0;
  const isForeign = call.name === "hipHostAlloc" && checksHostAllocFlags && flags & ~(CUDA_HOST_FLAGS | uncached);
  expect(!isForeign, "a flag is unknown, or one that only hipHostMalloc takes");
  const contradicts = [HOST_FLAGS.coherent, HOST_FLAGS.nonCoherent, uncached].filter((flag) => flags & flag).length > 1;
  if (contradicts) out(0);
  expect(!contradicts, "memory can be only one of coherent, non-coherent and uncached");
  allocate(call, out, "pinned", bytes, flags);
}

/** Returns the pitch. */
function allocatePitched(call: Call, out: Out, { width, height, depth }: Shape): number {
  expect(width < 2 ** 64 - 2048, "the width is too large");
  const pitch = alignUp(width, PITCH_ALIGNMENT);
  allocate(call, out, "device", pitch * height * depth);
  return pitch;
}

const freeing = (release: Release) =>
  define("ptr", (call, address) => {
    if (address === 0) return undefined;
    // Signal memory is pinned, and yet goes back as device memory does.
    const known = call.process.space.map.at(address);
    const isSignal = known?.kind === "pinned" && known.made.name === "hipExtMallocWithFlags";
    const allocation = findFreeable(call, address, isSignal ? "host" : release);
    if (allocation.kind !== "pool" || call.release.freeWaitsForPoolMemory) return freeAfterDevice(call, allocation);
    call.remark = `before ROCm 7.0, ${call.name} waited for the GPU. It no longer does for memory from hipMallocAsync.`;
    return call.process.space.pools.free(call, allocation, allocation.context.nullStream);
  });

export const allocationCalls: CallTable = {
  hipMalloc: define("&ptr size", (call, out, bytes) => allocate(call, out, "device", bytes)),
  hipExtMallocWithFlags: define("&ptr size uint", (call, out, bytes, flags) => {
    expect(flags <= DEVICE_FLAGS.contiguous, `${flags} is not a flag of this call`);
    const isSignal = flags === DEVICE_FLAGS.signal;
    expect(!isSignal || bytes === SIGNAL_BYTES, `signal memory has ${SIGNAL_BYTES} bytes`);
    allocate(call, out, isSignal ? "pinned" : "device", bytes, flags);
  }),
  hipMallocPitch: define("&ptr &size size size", (call, out, pitch, width, height) =>
    pitch(allocatePitched(call, out, { width, height, depth: 1 })),
  ),
  hipMemAllocPitch: define("&ptr &size size size uint", (call, out, pitch, width, height, elementBytes) => {
    expect(width > 0 && height > 0, "the width or the height is 0");
    expect([4, 8, 16].includes(elementBytes), "elements have 4, 8 or 16 bytes");
    pitch(allocatePitched(call, out, { width, height, depth: 1 }));
  }),
  hipMalloc3D: define("ptr bytes24", (call, out, encodedShape) => {
    expect(out !== 0, "there is nowhere to put the pointer");
    const shape = hipExtent.decode(encodedShape);
    let ptr = 0;
    const keep: Out = (address) => {
      ptr = address;
    };
    const pitch = allocatePitched(call, keep, shape);
    hipPitchedPtr.write(call.memory, out, { ptr, pitch, xsize: shape.width, ysize: shape.height });
  }),
  hipMallocManaged: define("&ptr size uint", (call, out, bytes, flags) => {
    expect(bytes > 0, "the size is 0");
    expect(flags === ATTACH_FLAGS.global || flags === ATTACH_FLAGS.host, `${flags} is not a flag of this call`);
    allocate(call, out, "managed", bytes);
  }),
  hipHostMalloc: define("&ptr size uint", allocatePinned),
  hipHostAlloc: define("&ptr size uint", allocatePinned),
  hipMallocHost: define("&ptr size", allocatePinned),
  hipMemAllocHost: define("&ptr size", allocatePinned),
  hipFree: freeing("device"),
  hipHostFree: freeing("host"),
  hipFreeHost: freeing("host"),

  hipHostRegister: define("ptr size uint", (call, address, bytes, flags) => {
    expect(address !== 0 && bytes > 0, "the range is null or empty");
    const known = REGISTER_FLAGS | (call.release.uncachedRegistration ? REGISTER_UNCACHED : 0);
    expect((flags & ~known) === 0, "a flag is unknown");
    return registerHostMemory(call, address, bytes, flags);
  }),
  hipHostUnregister: define("ptr", (call, address) => {
    expect(address !== 0, "the pointer is null");
    return unregisterHostMemory(call, address);
  }),

  hipMemGetInfo: define("&size? &size?", ({ machine, thread: { context } }, available, total) => {
    available(machine.memory.freeOn(context.device));
    total(context.device.model.memoryBytes);
  }),
};
