import { GRANULARITY } from "../machine/memory/virtual.ts";
import type { Context } from "../machine/process.ts";
import { Refusal } from "../machine/refusal.ts";
import { type Driver, wholeNumber } from "./driver.ts";
import { wrapStream } from "./stream.ts";
import type { Access, Device, Pool, Stream } from "./types.ts";

const ALLOCATING_CALLS = new Map([
  ["device", "hipMalloc"],
  ["pinned", "hipHostMalloc"],
  ["managed", "hipMallocManaged"],
]);

export function wholePages(bytes: number): number {
  if (wholeNumber("bytes", bytes, 1) % GRANULARITY === 0) return bytes;
  throw new RangeError(`bytes must be a multiple of ${GRANULARITY}, not ${bytes}`);
}

export function checkedAccess(access: Access): Access {
  if (["none", "read", "read-write"].includes(access)) return access;
  throw new TypeError(`access is "none", "read" or "read-write", not ${access}`);
}

function createPool(driver: Driver, context: Context): Pool {
  const pool = driver.process.space.pools.create(context);
  return driver.give("pool", pool, {
    setAccess(device, access) {
      const user = driver.take<Context>("device", device);
      if (user === context) throw new Refusal("InvalidDevice", "a pool is always open to its own GPU");
      pool.grants.set(user.device, checkedAccess(access), driver.call("hipMemPoolSetAccess"));
      driver.machine.events.emit("regionsChanged");
    },
    trim: (keptBytes) => pool.trim(wholeNumber("keptBytes", keptBytes)),
  } satisfies Pool);
}

export function wrapDevice(driver: Driver, context: Context): Device {
  const { space } = driver.process;
  const call = (name: string) => driver.call(name, context);
  let nullStream: Stream | undefined;
  const device: Device = {
    index: context.ordinal,
    get name() {
      return context.device.model.name;
    },
    get target() {
      return context.device.model.target;
    },
    get nullStream() {
      nullStream ??= wrapStream(driver, device, context.nullStream);
      return nullStream;
    },
    createStream: ({ blocking = true } = {}) =>
      wrapStream(driver, device, context.createStream(blocking ? "blocking" : "non-blocking", call("hipStreamCreate"))),
    malloc(bytes, kind = "device") {
      const name = ALLOCATING_CALLS.get(kind);
      if (!name) throw new TypeError(`the kind of memory is "device", "pinned" or "managed", not ${kind}`);
      return space.allocate(call(name), { kind, context, bytes: wholeNumber("bytes", bytes, 1) }).low;
    },
    enablePeerAccess(owner) {
      const other = driver.take<Context>("device", owner);
      if (other === context) throw new Refusal("InvalidDevice", `GPU ${context.ordinal} is not its own peer`);
      space.setPeerAccess(call("hipDeviceEnablePeerAccess"), context, other, true);
    },
    createMemory(bytes) {
      const handle = space.virtual.create(call("hipMemCreate"), wholePages(bytes), context, false);
      return driver.give("physical memory", handle, {
        release: () => space.virtual.release(call("hipMemRelease"), handle),
      });
    },
    createPool: () => createPool(driver, context),
    synchronize: async () => driver.synchronise(call("hipDeviceSynchronize"), context.outstanding()),
  };
  return driver.give("device", context, device);
}
