import type { Dim3 } from "../exec/launch.ts";
import { LaunchTask } from "../machine/launch-task.ts";
import { type Box, line } from "../machine/memory/box.ts";
import { findFreeable } from "../machine/memory/free.ts";
import type { Pool } from "../machine/memory/pool.ts";
import { queueTransfer } from "../machine/memory/queue.ts";
import { copyTask, fillTask } from "../machine/memory/transfer.ts";
import type { DeviceKernel } from "../machine/module.ts";
import { MARKER, type Operation } from "../machine/operation.ts";
import { Refusal } from "../machine/refusal.ts";
import type { Stream as MachineStream } from "../machine/stream.ts";
import type { KernelInside } from "./code.ts";
import { type Driver, wholeNumber } from "./driver.ts";
import type { Device, KernelArgument, Stream } from "./types.ts";

const bytesOf = (view: ArrayBufferView): Uint8Array => new Uint8Array(view.buffer, view.byteOffset, view.byteLength);

function dimensions(name: string, sizes: number | readonly number[]): Dim3 {
  const [x, y = 1, z = 1, ...more] = typeof sizes === "number" ? [sizes] : sizes;
  if (more.length > 0) throw new RangeError(`${name} has more than three dimensions`);
  return [x, y, z].map((size) => wholeNumber(name, size, 1)) as Dim3;
}

function encode(name: string, value: KernelArgument, size: number): Uint8Array {
  if (ArrayBuffer.isView(value)) {
    if (value.byteLength === size) return bytesOf(value);
    throw new TypeError(`${name} has ${size} bytes, not ${value.byteLength}`);
  }
  const isInteger = typeof value === "bigint" || Number.isSafeInteger(value);
  if (!isInteger || size > 8) throw new TypeError(`${name} needs its ${size} bytes, as from Float32Array.of(0.5)`);
  const integer = BigInt(value);
  if (integer !== BigInt.asIntN(8 * size, integer) && integer !== BigInt.asUintN(8 * size, integer)) {
    throw new RangeError(`${name} has ${size} bytes, which cannot hold ${value}`);
  }
  return bytesOf(BigInt64Array.of(integer)).subarray(0, size);
}

function pack(
  { explicitArguments, explicitBytes, shortName }: DeviceKernel,
  args: readonly KernelArgument[],
): Uint8Array {
  if (args.length !== explicitArguments.length) {
    throw new TypeError(`${shortName} takes ${explicitArguments.length} arguments, not ${args.length}`);
  }
  const packed = new Uint8Array(explicitBytes);
  for (const [at, { offset, size }] of explicitArguments.entries()) {
    packed.set(encode(`argument ${at + 1} of ${shortName}`, args[at], size), offset);
  }
  return packed;
}

export function wrapStream(driver: Driver, device: Device, stream: MachineStream): Stream {
  const { context } = stream;
  const { pools } = driver.process.space;
  const call = (name: string) => driver.call(name, context);
  const at = (address: number): Box => ({ address: wholeNumber("the address", address) });
  const copy = (name: string, to: Box, from: Box, bytes: number) => {
    const copying = call(name);
    const task = wholeNumber("bytes", bytes) > 0 ? copyTask(copying, to, from, line(bytes)) : undefined;
    const operation = task && queueTransfer(copying, stream, task);
    return { copying, task, operations: operation ? [operation] : [] };
  };
  return {
    device,
    launch(kernel, { grid, block, sharedBytes = 0, args = [] }) {
      const { module, name } = driver.take<KernelInside>("kernel", kernel);
      const launching = call("hipModuleLaunchKernel");
      const loaded = module().on(context, launching, { kind: "kernel", name }).kernel(name) as DeviceKernel;
      const group = dimensions("block", block);
      const items = dimensions("grid", grid).map((blocks, axis) => blocks * group[axis]) as Dim3;
      const lds = wholeNumber("sharedBytes", sharedBytes);
      stream.enqueue(launching, new LaunchTask(loaded, items, group, lds, pack(loaded, args)));
    },
    write(address, data) {
      copy("hipMemcpyAsync", at(address), { address: 0, data: Uint8Array.from(bytesOf(data)) }, data.byteLength);
    },
    async read(address, bytes) {
      const data = new Uint8Array(wholeNumber("bytes", bytes));
      const { copying, task, operations } = copy("hipMemcpyWithStream", { address: 0, data }, at(address), bytes);
      await driver.wait(copying, operations);
      if (task?.failure) throw task.failure;
      return data.buffer;
    },
    copy: (to, from, bytes) => void copy("hipMemcpyAsync", at(to), at(from), bytes),
    fill(address, byte, bytes) {
      const filling = call("hipMemsetAsync");
      if (wholeNumber("bytes", bytes) === 0) return;
      queueTransfer(filling, stream, fillTask(filling, at(address), encode("the value", byte, 1), line(bytes)));
    },
    malloc(bytes, pool) {
      const source = pool ? driver.take<Pool>("pool", pool) : pools.currentOf(context);
      return pools.allocate(call("hipMallocAsync"), stream, source, wholeNumber("bytes", bytes, 1));
    },
    free(address) {
      const freeing = call("hipFreeAsync");
      const allocation = findFreeable(freeing, at(address).address);
      if (allocation.kind !== "pool") throw new Refusal("InvalidValue", "a stream frees only memory from a pool");
      pools.free(freeing, allocation, stream);
    },
    record() {
      const marker = stream.submit(call("hipEventRecord"), MARKER);
      return driver.give("stream event", marker, {
        synchronize: async () => driver.synchronise(call("hipEventSynchronize"), [marker]),
      });
    },
    wait(event) {
      stream.submit(call("hipStreamWaitEvent"), MARKER, [driver.take<Operation>("stream event", event)]);
    },
    synchronize: async () => driver.synchronise(call("hipStreamSynchronize"), stream.outstanding()),
  };
}
