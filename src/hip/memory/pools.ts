// Stream-ordered allocation.
import { keepCall } from "../../machine/memory/allocation.ts";
import { findFreeable, freeAfterDevice } from "../../machine/memory/free.ts";
import type { Pool } from "../../machine/memory/pool.ts";
import type { Context } from "../../machine/process.ts";
import { Refusal, UnsupportedCall } from "../../machine/refusal.ts";
import type { Stream } from "../../machine/stream.ts";
import { hipMemLocation, hipMemPoolProps } from "../abi/types.generated.ts";
import { type Call, type CallTable, define, type Out } from "../call.ts";
import { contextAt } from "../devices.ts";
import { expect, Handles, perProcess } from "../handles.ts";
import { streamOf } from "../streams.ts";
import { readArray, writeArray } from "../struct.ts";
import { giveAddress } from "./allocation.ts";
import { exportPointer, findExported, ipcHandle } from "./ipc.ts";
import {
  ACCESS_FLAGS,
  ALLOCATION_PINNED,
  contextIn,
  HANDLE_TYPES,
  LOCATION_DEVICE,
  readGrants,
  readRequired,
} from "./layouts.ts";

const pools = perProcess(() => new Handles<Pool>("pool", "InvalidValue"));
const exportable = new WeakSet<Pool>();

/** What an exported descriptor stands for. */
class ExportedPool {
  constructor(readonly pool: Pool) {}
}

// By hipMemPoolAttr.
const SWITCHES = { 1: "followsEvents", 2: "opportunistic", 3: "addsDependencies" } as const;
const RELEASE_THRESHOLD = 4;
const COUNTERS = { 5: "reservedBytes", 6: "mostReserved", 7: "busyBytes", 8: "mostBusy" } as const;
const entryOf = <T>(table: Record<number, T>, attribute: number): T | undefined => table[attribute];

function getAttribute(call: Call, pool: Pool, attribute: number, out: number): void {
  const [flag, counter] = [entryOf(SWITCHES, attribute), entryOf(COUNTERS, attribute)];
  expect(flag || counter || attribute === RELEASE_THRESHOLD, `${attribute} is not a hipMemPoolAttr`);
  if (flag) writeArray(call.memory, out, "int", [Number(pool[flag])]);
  else writeArray(call.memory, out, "u64", [counter ? BigInt(pool[counter]) : pool.releaseThreshold]);
}

function setAttribute(call: Call, pool: Pool, attribute: number, source: number): void {
  const [flag, counter] = [entryOf(SWITCHES, attribute), entryOf(COUNTERS, attribute)];
  if (flag) {
    pool[flag] = readArray(call.memory, source, "int", 1)[0] !== 0;
    return;
  }
  const [value] = readArray(call.memory, source, "u64", 1);
  if (attribute === RELEASE_THRESHOLD) {
    pool.releaseThreshold = value;
    return;
  }
  expect(counter === "mostReserved" || counter === "mostBusy", `attribute ${attribute} cannot be set`);
  expect(value === 0n, "a high-water mark can only be reset to 0");
  pool[counter] = 0;
}

/** These calls have their own status for a stream that is gone. */
const poolStream = (call: Call, handle: number): Stream => streamOf(call, handle, "InvalidHandle");

function allocate(call: Call, out: Out, bytes: number, stream: Stream, pool?: Pool): void {
  const { pools } = call.process.space;
  giveAddress(out, bytes, () => pools.allocate(call, stream, pool ?? pools.currentOf(stream.context), bytes));
}

const deviceOf = (call: Call, id: number): Context => contextIn(call, { type: LOCATION_DEVICE, id });

function deviceAt(call: Call, place: number, type: number): Context {
  if (type !== ALLOCATION_PINNED && type !== 0)
    throw new UnsupportedCall("only pools of pinned memory are implemented");
  expect(type === ALLOCATION_PINNED, "the type is hipMemAllocationTypeInvalid");
  return contextIn(call, readRequired(call, hipMemLocation, place));
}

function setAccess(call: Call, pool: Pool, list: number, count: number): void {
  expect(list !== 0, "the list of grants is null");
  if (count > call.process.contexts.length)
    throw new Refusal("InvalidDevice", "the list names more GPUs than there are");
  const grants = readGrants(call, list, count, (_call, place) =>
    place.type === LOCATION_DEVICE ? contextAt(call, place.id) : contextIn(call, place),
  );
  for (const [context, access] of grants) {
    if (context === pool.context) {
      if (access === "none") throw new Refusal("InvalidDevice", "a pool cannot be closed to its own GPU");
      continue;
    }
    pool.grants.set(context.device, access, keepCall(call));
    if (access !== "none") pool.grants.tolerate(context.device);
  }
  call.machine.events.emit("regionsChanged");
}

export const poolCalls: CallTable = {
  hipMallocAsync: define("&ptr size stream", (call, out, bytes, stream) =>
    allocate(call, out, bytes, poolStream(call, stream)),
  ),
  hipMallocFromPoolAsync: define("&ptr size ptr stream", (call, out, bytes, handle, stream) => {
    const pool = pools(call).get(handle);
    allocate(call, out, bytes, poolStream(call, stream), pool);
  }),
  hipFreeAsync: define("ptr stream", (call, address, handle) => {
    expect(address !== 0 || call.release.acceptsNullPointers, "the pointer is null");
    const stream = poolStream(call, handle);
    if (address === 0) return undefined;
    const allocation = findFreeable(call, address);
    if (allocation.kind === "pool") return call.process.space.pools.free(call, allocation, stream);
    expect(!stream.capture, "a graph can free only stream-ordered memory");
    return freeAfterDevice(call, allocation, stream.outstanding());
  }),

  hipDeviceGetDefaultMemPool: define("&ptr int", (call, out, ordinal) =>
    out(pools(call).of(call.process.space.pools.defaultOf(contextAt(call, ordinal)))),
  ),
  hipDeviceGetMemPool: define("&ptr int", (call, out, ordinal) =>
    out(pools(call).of(call.process.space.pools.currentOf(deviceOf(call, ordinal)))),
  ),
  hipDeviceSetMemPool: define("int ptr", (call, ordinal, handle) => {
    const pool = pools(call).get(handle);
    if (pool.context !== deviceOf(call, ordinal)) throw new Refusal("InvalidDevice", "the pool is another GPU's");
    call.process.space.pools.choose(pool);
  }),
  hipMemGetDefaultMemPool: define("&ptr ptr uint", (call, out, place, type) =>
    out(pools(call).of(call.process.space.pools.defaultOf(deviceAt(call, place, type)))),
  ),
  hipMemGetMemPool: define("&ptr ptr uint", (call, out, place, type) =>
    out(pools(call).of(call.process.space.pools.currentOf(deviceAt(call, place, type)))),
  ),
  hipMemSetMemPool: define("ptr uint ptr", (call, place, type, handle) => {
    const pool = pools(call).get(handle);
    expect(pool.context === deviceAt(call, place, type), "the pool is another GPU's");
    call.process.space.pools.choose(pool);
  }),
  hipMemPoolCreate: define("&ptr ptr", (call, out, address) => {
    const { allocType, handleTypes, location, maxSize } = readRequired(call, hipMemPoolProps, address);
    expect(allocType === ALLOCATION_PINNED, "the type is not hipMemAllocationTypePinned");
    // In the older struct these bytes are reserved, and need not be zero.
    const pool = call.process.space.pools.create(contextIn(call, location), call.program.abi >= 6 ? maxSize : 0);
    if (handleTypes === HANDLE_TYPES.descriptor) exportable.add(pool);
    out(pools(call).of(pool));
  }),
  hipMemPoolDestroy: define("ptr", (call, handle) => {
    const pool = pools(call).get(handle);
    expect(pool !== call.process.space.pools.defaultOf(pool.context), "a default pool cannot be destroyed");
    pools(call).delete(pool);
    call.process.space.pools.destroy(pool);
  }),
  hipMemPoolTrimTo: define("ptr size", (call, handle, keptBytes) => pools(call).get(handle).trim(keptBytes)),
  hipMemPoolGetAttribute: define("ptr uint ptr", (call, handle, attribute, out) =>
    getAttribute(call, pools(call).get(handle), attribute, out),
  ),
  hipMemPoolSetAttribute: define("ptr uint ptr", (call, handle, attribute, source) =>
    setAttribute(call, pools(call).get(handle), attribute, source),
  ),
  hipMemPoolSetAccess: define("ptr ptr size", (call, handle, list, count) =>
    setAccess(call, pools(call).get(handle), list, count),
  ),
  hipMemPoolGetAccess: define("&uint ptr ptr", (call, out, handle, place) => {
    const { grants } = pools(call).get(handle);
    out(ACCESS_FLAGS[grants.get(contextIn(call, readRequired(call, hipMemLocation, place)).device)]);
  }),

  hipMemPoolExportToShareableHandle: define("&int ptr uint uint", async (call, out, handle, type, flags) => {
    const pool = pools(call).get(handle);
    expect(flags === 0, "the flags must be 0");
    expect(type === HANDLE_TYPES.descriptor && exportable.has(pool), "the pool was not made for this type of handle");
    out(await call.giveDescriptor(new ExportedPool(pool), () => {}));
  }),
  hipMemPoolImportFromShareableHandle: define("&ptr int uint uint", (call, out, descriptor, type, flags) => {
    expect(type === HANDLE_TYPES.descriptor && flags === 0, "the type is not a descriptor's, or the flags are not 0");
    const exported = call.program.behindDescriptor(descriptor);
    expect(exported instanceof ExportedPool, "it was given no descriptor of an exported pool, cast to a pointer");
    const { context, grants } = exported.pool;
    const pool = call.process.space.pools.create(call.process.contextOf(context.device) ?? call.thread.context);
    for (const { device } of call.process.contexts) {
      if (device !== pool.context.device) pool.grants.set(device, grants.get(device));
    }
    out(pools(call).of(pool));
  }),
  hipMemPoolExportPointer: define("ptr ptr", exportPointer),
  hipMemPoolImportPointer: define("&ptr ptr ptr", (call, out, handle, data) => {
    const { context, grants } = pools(call).get(handle);
    const { source, offset } = findExported(call, call.memory.read(data, ipcHandle.size));
    out(call.process.space.alias(call, source, { kind: "device", context, grants }).low + offset);
  }),
};
