import type { Dim3 } from "../exec/launch.ts";
import { LaunchTask } from "../machine/launch-task.ts";
import type { DeviceKernel } from "../machine/module.ts";
import type { HostThread } from "../machine/process.ts";
import { Refusal } from "../machine/refusal.ts";
import type { Stream } from "../machine/stream.ts";
import { type Call, type CallTable, define } from "./call.ts";
import { recordEvent } from "./events.ts";
import { expect } from "./handles.ts";
import { functions, kernelOf, kernelOrFunctionOf } from "./modules.ts";
import { streamOf } from "./streams.ts";
import { array, bytes as opaque, readArray, struct } from "./struct.ts";

const EXTRA_BUFFER_POINTER = 1;
const EXTRA_BUFFER_SIZE = 2;
const BARRIER_BYTES = 8;

export const dim3 = array("uint", 3);

/** A launch as hipKernelNodeParams describes it, which is also what a captured launch gives back. */
export interface LaunchParameters {
  func: number;
  /** In blocks. */
  gridDim: number[];
  blockDim: number[];
  sharedMemBytes: number;
  kernelParams: number;
  extra: number;
}

const itemsOf = (blocks: number[], block: number[]): Dim3 => [
  blocks[0] * block[0],
  blocks[1] * block[1],
  blocks[2] * block[2],
];

/** The module API may pass the arguments as one buffer: `extra` lists tags and values. */
function packedArguments(call: Call, kernel: DeviceKernel, extra: number): Uint8Array {
  const [firstTag, buffer, secondTag, sizeAddress] = readArray(call.memory, extra, "ptr", 4);
  expect(firstTag === EXTRA_BUFFER_POINTER && secondTag === EXTRA_BUFFER_SIZE, "`extra` lacks the buffer or its size");
  // Real runtimes ignore the size, and programs get away with a wrong one or with the address of an `int`.
  expect(sizeAddress !== 0, "the address of the buffer's size is null");
  return call.memory.read(buffer, kernel.explicitBytes);
}

function argumentsOf(call: Call, kernel: DeviceKernel, list: number, extra = 0): Uint8Array {
  expect(list === 0 || extra === 0, "the arguments are given both as a list and in `extra`");
  if (extra !== 0 && kernel.explicitBytes > 0) return packedArguments(call, kernel, extra);
  expect(list !== 0 || kernel.explicitBytes === 0, "the kernel takes arguments, and none are given");
  return call.kernelArguments(list, kernel.explicitArguments);
}

export function launchTask(call: Call, kernel: DeviceKernel, parameters: LaunchParameters, items?: Dim3): LaunchTask {
  const { gridDim, blockDim, sharedMemBytes, kernelParams, extra } = parameters;
  const bytes = argumentsOf(call, kernel, kernelParams, extra);
  const task = new LaunchTask(kernel, items ?? itemsOf(gridDim, blockDim), blockDim as Dim3, sharedMemBytes, bytes);
  task.parameters = parameters;
  if (call.release.trapAborts) call.process.trapSignal = "SIGABRT";
  return task;
}

const launchParameters = (
  func: number,
  gridDim: number[],
  blockDim: number[],
  sharedMemBytes: number,
  kernelParams: number,
  extra = 0,
): LaunchParameters => ({ func, gridDim, blockDim, sharedMemBytes, kernelParams, extra });

/** A module is loaded on one device, but real runtimes run its kernels on whichever the stream belongs to. */
function functionOn(call: Call, handle: number, { context }: Stream): DeviceKernel {
  const kernel = functions(call).get(handle);
  if (kernel.code.context === context) return kernel;
  const { name } = kernel.metadata;
  return kernel.code.module.on(context, call, { kind: "kernel", name }).kernel(name) ?? kernel;
}

/** The module API refuses with hipErrorInvalidValue what the runtime API calls a bad configuration. */
function moduleTask(call: Call, stream: Stream, parameters: LaunchParameters, items?: Dim3): LaunchTask {
  try {
    return launchTask(call, functionOn(call, parameters.func, stream), parameters, items);
  } catch (error) {
    const badShape = error instanceof Refusal && error.reason === "InvalidConfiguration";
    throw badShape ? new Refusal("InvalidValue", error.message) : error;
  }
}

function enqueueTimed(call: Call, streamHandle: number, task: LaunchTask, start: number, stop: number): void {
  if (start !== 0) recordEvent(call, start, streamHandle);
  streamOf(call, streamHandle).enqueue(call, task);
  if (stop !== 0) recordEvent(call, stop, streamHandle);
}

function enqueueQueuable(call: Call, stream: Stream, task: LaunchTask): void {
  stream.enqueue(call, task);
  if (call.process.captures.size === 0) call.allowQueuing();
}

function enqueueCooperative(call: Call, stream: Stream, task: LaunchTask): void {
  task.makeCooperative();
  stream.enqueue(call, task);
}

const extModuleLaunch = define(
  "ptr uint uint uint uint uint uint size stream ptr ptr ptr ptr",
  (call, func, x, y, z, blockX, blockY, blockZ, lds, handle, list, extra, start, stop) => {
    const items: Dim3 = [x, y, z];
    const block = [blockX, blockY, blockZ].map((size, axis) => Math.min(size, items[axis]));
    const blocks = items.map((size, axis) => Math.ceil(size / block[axis]));
    const task = moduleTask(
      call,
      streamOf(call, handle),
      launchParameters(func, blocks, block, lds, list, extra),
      items,
    );
    enqueueTimed(call, handle, task, start, stop);
  },
);

const GRID_FIELDS = { func: "ptr", gridDim: dim3, blockDim: dim3 } as const;
const deviceLaunch = struct({ ...GRID_FIELDS, kernelParams: "ptr", sharedMemBytes: "size", stream: "ptr" });
const moduleDeviceLaunch = struct({ ...GRID_FIELDS, sharedMemBytes: "uint", stream: "ptr", kernelParams: "ptr" });

const NO_PRE_SYNC = 1;
const NO_POST_SYNC = 2;

/** One kernel on each of several devices, which if cooperative can synchronise with each other. */
const multiDeviceLaunch = (layout: typeof deviceLaunch | typeof moduleDeviceLaunch, cooperative: boolean) =>
  define("ptr int uint", async (call, list, count, flags) => {
    expect(list !== 0 && count > 0 && count <= call.process.contexts.length, "the list of launches is invalid");
    expect(flags <= (NO_PRE_SYNC | NO_POST_SYNC), "a flag is unknown");
    const launches = Array.from({ length: count }, (_, index) => {
      const parameters = layout.read(call.memory, list + index * layout.size);
      if (parameters.stream === 0) throw new Refusal("InvalidHandle", "each launch needs a stream");
      const stream = streamOf(call, parameters.stream);
      const kernel = kernelOrFunctionOf(call, parameters.func, stream.context);
      return { stream, task: launchTask(call, kernel, { ...parameters, extra: 0 }) };
    });
    if (new Set(launches.map(({ stream }) => stream.context)).size < count) {
      throw new Refusal("InvalidDevice", "two of the streams belong to one GPU");
    }
    const { machine, process } = call;
    const waitForAll = () =>
      machine.scheduler.wait(
        call,
        launches.flatMap(({ stream }) => stream.outstanding()),
      );
    if (cooperative) {
      const sharedBarrier = machine.launches.memoryOf(process).take(call, BARRIER_BYTES).address;
      const itemsInAll = launches.reduce((sum, { task }) => sum + task.items, 0);
      let itemsBefore = 0;
      for (const [index, { task }] of launches.entries()) {
        task.makeCooperative({ index, count, itemsBefore, itemsInAll, sharedBarrier });
        itemsBefore += task.items;
      }
    }
    if (!(flags & NO_PRE_SYNC)) await waitForAll();
    for (const { stream, task } of launches) stream.enqueue(call, task);
    if (!(flags & NO_POST_SYNC)) await waitForAll();
  });

const CONFIGURATION_TAIL = { stream: "ptr", attributes: "ptr", attributeCount: "uint" } as const;
const runtimeConfiguration = struct({ gridDim: dim3, blockDim: dim3, sharedMemBytes: "size", ...CONFIGURATION_TAIL });
const driverConfiguration = struct({ gridDim: dim3, blockDim: dim3, sharedMemBytes: "uint", ...CONFIGURATION_TAIL });
const launchAttribute = struct({ id: "int", padding: "int", value: "int", rest: opaque(60) });
export const COOPERATIVE_ATTRIBUTE = 2;
const MAX_ATTRIBUTES = 64;

/** Of the attributes, only "cooperative" changes what a launch does. */
function launchConfigured(call: Call, address: number, func: number, list: number, extra?: number): void {
  expect(address !== 0, "the configuration is null");
  const given = (extra === undefined ? runtimeConfiguration : driverConfiguration).read(call.memory, address);
  expect(given.attributeCount <= MAX_ATTRIBUTES, "there are too many attributes");
  const attributes = given.attributeCount
    ? readArray(call.memory, given.attributes, launchAttribute, given.attributeCount)
    : [];
  const stream = streamOf(call, given.stream);
  const parameters = launchParameters(func, given.gridDim, given.blockDim, given.sharedMemBytes, list, extra);
  const task =
    extra === undefined
      ? launchTask(call, kernelOrFunctionOf(call, func, stream.context), parameters)
      : moduleTask(call, stream, parameters);
  if (attributes.some(({ id, value }) => id === COOPERATIVE_ATTRIBUTE && value !== 0)) task.makeCooperative();
  stream.enqueue(call, task);
}

/** The launch that hipConfigureCall began, for compilers older than hipLaunchKernel. */
const configured = new WeakMap<HostThread, { grid: Dim3; block: Dim3; lds: number; stream: number; bytes: Buffer }>();
const MAX_ARGUMENT_BYTES = 4096;

function configuration({ thread }: Call) {
  const launch = configured.get(thread);
  if (!launch) throw new Refusal("MissingConfiguration", "hipConfigureCall was not called");
  return launch;
}

export const launchCalls: CallTable = {
  hipLaunchKernel: define("ptr dim3 dim3 ptr size stream", (call, func, grid, block, list, lds, handle) => {
    const stream = streamOf(call, handle);
    const kernel = kernelOrFunctionOf(call, func, stream.context);
    enqueueQueuable(call, stream, launchTask(call, kernel, launchParameters(func, grid, block, lds, list)));
  }),
  hipExtLaunchKernel: define(
    "ptr dim3 dim3 ptr size stream ptr ptr",
    (call, func, grid, block, list, lds, handle, start, stop) => {
      const kernel = kernelOf(call, func, streamOf(call, handle).context);
      enqueueTimed(call, handle, launchTask(call, kernel, launchParameters(func, grid, block, lds, list)), start, stop);
    },
  ),
  hipLaunchCooperativeKernel: define("ptr dim3 dim3 ptr uint stream", (call, func, grid, block, list, lds, handle) => {
    const stream = streamOf(call, handle);
    const kernel = kernelOf(call, func, stream.context);
    enqueueCooperative(call, stream, launchTask(call, kernel, launchParameters(func, grid, block, lds, list)));
  }),
  hipModuleLaunchKernel: define(
    "ptr uint uint uint uint uint uint uint stream ptr ptr",
    (call, func, x, y, z, blockX, blockY, blockZ, lds, handle, list, extra) => {
      const stream = streamOf(call, handle);
      const task = moduleTask(
        call,
        stream,
        launchParameters(func, [x, y, z], [blockX, blockY, blockZ], lds, list, extra),
      );
      if (extra === 0) enqueueQueuable(call, stream, task);
      else stream.enqueue(call, task);
    },
  ),
  hipModuleLaunchCooperativeKernel: define(
    "ptr uint uint uint uint uint uint uint stream ptr",
    (call, func, x, y, z, blockX, blockY, blockZ, lds, handle, list) => {
      const stream = streamOf(call, handle);
      const parameters = launchParameters(func, [x, y, z], [blockX, blockY, blockZ], lds, list);
      enqueueCooperative(call, stream, moduleTask(call, stream, parameters));
    },
  ),
  hipLaunchKernelExC: define("ptr ptr ptr", (call, address, func, list) => launchConfigured(call, address, func, list)),
  hipDrvLaunchKernelEx: define("ptr ptr ptr ptr", launchConfigured),
  hipExtModuleLaunchKernel: extModuleLaunch,
  hipHccModuleLaunchKernel: extModuleLaunch,
  hipLaunchCooperativeKernelMultiDevice: multiDeviceLaunch(deviceLaunch, true),
  hipModuleLaunchCooperativeKernelMultiDevice: multiDeviceLaunch(moduleDeviceLaunch, true),
  hipExtLaunchMultiKernelMultiDevice: multiDeviceLaunch(deviceLaunch, false),

  hipConfigureCall: define("dim3 dim3 size stream", (call, grid, block, lds, stream) => {
    configured.set(call.thread, { grid, block, lds, stream, bytes: Buffer.alloc(MAX_ARGUMENT_BYTES) });
  }),
  hipSetupArgument: define("ptr size size", (call, address, size, offset) => {
    expect(offset + size <= MAX_ARGUMENT_BYTES, `the arguments take more than ${MAX_ARGUMENT_BYTES} bytes`);
    configuration(call).bytes.set(call.memory.read(address, size), offset);
  }),
  hipLaunchByPtr: define("ptr", (call, func) => {
    const { grid, block, lds, stream: handle, bytes } = configuration(call);
    configured.delete(call.thread);
    const stream = streamOf(call, handle);
    stream.enqueue(call, new LaunchTask(kernelOf(call, func, stream.context), itemsOf(grid, block), block, lds, bytes));
  }),
};
