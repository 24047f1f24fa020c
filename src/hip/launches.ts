import { byteCount } from "../base/text.ts";
import type { Dim3 } from "../exec/launch.ts";
import { LaunchTask } from "../machine/launch-task.ts";
import type { DeviceKernel } from "../machine/module.ts";
import { MAX_GROUP_SIZE } from "../machine/occupancy.ts";
import type { HostThread, Process } from "../machine/process.ts";
import { Refusal } from "../machine/refusal.ts";
import type { Stream } from "../machine/stream.ts";
import { mayDumpCore } from "../os/proc.ts";
import {
  HIP_LAUNCH_CONFIG,
  hipFunctionLaunchParams,
  hipLaunchAttribute,
  hipLaunchAttributeID,
  hipLaunchConfig_t,
  hipLaunchParams,
} from "./abi/types.generated.ts";
import { type Call, type CallTable, define } from "./call.ts";
import { MAX_GRID, processorNumbers } from "./device-properties.ts";
import { recordEvent } from "./events.ts";
import { expect } from "./handles.ts";
import { warnOfCall } from "./last-error.ts";
import { functions, kernelOf, kernelOrFunctionOf } from "./modules.ts";
import { streamOf } from "./streams.ts";
import { readArray } from "./struct.ts";

const EXTRA_BUFFER_POINTER = 1;
const EXTRA_BUFFER_SIZE = 2;
const EXTRA_END = 3;
const BARRIER_BYTES = 8;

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
  const [firstTag, buffer, secondTag, sizeAddress, end] = readArray(call.memory, extra, "ptr", 5);
  const isWhole = firstTag === EXTRA_BUFFER_POINTER && secondTag === EXTRA_BUFFER_SIZE && end === EXTRA_END;
  expect(isWhole && sizeAddress !== 0, "`extra` lacks the buffer, its size or HIP_LAUNCH_PARAM_END");
  const { explicitBytes, explicitArguments } = kernel;
  // Older releases ignore the size, and programs get away with a wrong one or with the address of an `int`.
  if (!call.release.honoursExtraSize) return call.memory.read(buffer, explicitBytes);
  const [size] = readArray(call.memory, sizeAddress, "size", 1);
  if (explicitBytes === 0 && size > 0) throw new Refusal("LaunchOutOfResources", "the kernel takes no arguments");
  expect(explicitBytes === 0 || (size > 0 && buffer !== 0), "the buffer in `extra` is null or empty");
  const bytes = new Uint8Array(explicitBytes);
  const firstLost = explicitArguments.find((argument) => argument.offset + argument.size > size);
  call.memory.readInto(buffer, bytes.subarray(0, firstLost?.offset));
  if (firstLost) {
    const sizes = `${byteCount(size)} of arguments, and ${kernel.shortName} takes ${explicitBytes}`;
    warnOfCall(call, `${call.name} was given ${sizes}. From ROCm 7.0 on, the rest are zero`);
  }
  return bytes;
}

function argumentsOf(call: Call, kernel: DeviceKernel, list: number, extra = 0): Uint8Array {
  expect(list === 0 || extra === 0, "the arguments are given both as a list and in `extra`");
  if (extra !== 0 && (kernel.explicitBytes > 0 || call.release.honoursExtraSize))
    return packedArguments(call, kernel, extra);
  expect(list !== 0 || kernel.explicitBytes === 0, "the kernel takes arguments, and none are given");
  return call.kernelArguments(list, kernel.explicitArguments);
}

function checkWholeBlocks({ release }: Call, { metadata }: DeviceKernel, items: Dim3, block: number[]): void {
  const isCut = items.some((size, axis) => size % block[axis] > 0);
  const complaint =
    "the block does not divide the grid, and the kernel was compiled without -fno-offload-uniform-block";
  expect(!isCut || !metadata.needsWholeGroups || !release.needsWholeBlocks, complaint);
}

/** Where a trap need not abort, it still does for a core dump or if a variable says so. */
function asksForAbort({ pid, environment }: Process): boolean {
  const skips = environment.HIP_SKIP_ABORT_ON_GPU_ERROR ?? "true";
  return (skips !== "true" && !Number.parseInt(skips, 10)) || mayDumpCore(pid);
}

/** The stream of a launch that is to run now or be captured. */
function launchStream(call: Call, handle: number): Stream {
  const stream = streamOf(call, handle);
  const { context } = call.thread;
  if (stream.context === context || stream.capture || !call.release.launchesOnCurrentDevice) return stream;
  const owners = `the stream belongs to GPU ${stream.context.ordinal}, and the current GPU is ${context.ordinal}`;
  throw new Refusal("InvalidHandle", `${owners}. From ROCm 7.2 on, hipSetDevice must choose the stream's GPU first`);
}

/** `items` is given where the grid is counted in threads. */
export function launchTask(call: Call, kernel: DeviceKernel, parameters: LaunchParameters, items?: Dim3): LaunchTask {
  const { gridDim, blockDim, sharedMemBytes, kernelParams, extra } = parameters;
  if (!items && gridDim.some((blocks, axis) => blocks > MAX_GRID[axis])) {
    const isLimited = call.name === "hipModuleLaunchKernel" || processorNumbers(call.machine.model).major >= 12;
    const complaint = `the grid is larger than ${MAX_GRID.join(" x ")} blocks`;
    if (isLimited && call.release.limitsGridHeight) throw new Refusal("InvalidConfiguration", complaint);
  }
  const bytes = argumentsOf(call, kernel, kernelParams, extra);
  const task = new LaunchTask(kernel, items ?? itemsOf(gridDim, blockDim), blockDim as Dim3, sharedMemBytes, bytes);
  if (items) checkWholeBlocks(call, kernel, items, blockDim);
  task.parameters = parameters;
  const { process, release } = call;
  process.abortsAtTrap ??= () => release.trapAborts || asksForAbort(process);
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
    throw badShape && !(items && call.release.cudaStatuses) ? new Refusal("InvalidValue", error.message) : error;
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
    // A block is cut down to the grid only after its own size has passed.
    const isLegal = blockX * blockY * blockZ <= MAX_GROUP_SIZE;
    const block = [blockX, blockY, blockZ].map((size, axis) => (isLegal ? Math.min(size, items[axis]) : size));
    const blocks = items.map((size, axis) => Math.ceil(size / block[axis]));
    const task = moduleTask(
      call,
      launchStream(call, handle),
      launchParameters(func, blocks, block, lds, list, extra),
      items,
    );
    enqueueTimed(call, handle, task, start, stop);
  },
);

/** The driver's structs have a field for each axis. */
function gridOf(given: Record<`${"grid" | "block"}Dim${"X" | "Y" | "Z"}`, number>): [number[], number[]] {
  return [
    [given.gridDimX, given.gridDimY, given.gridDimZ],
    [given.blockDimX, given.blockDimY, given.blockDimZ],
  ];
}

type DeviceLaunch = LaunchParameters & { stream: number };

const runtimeLaunches = ({ memory }: Call, list: number, count: number): DeviceLaunch[] =>
  readArray(memory, list, hipLaunchParams, count).map(({ func, gridDim, blockDim, sharedMem, args, stream }) => ({
    ...launchParameters(func, gridDim, blockDim, sharedMem, args),
    stream,
  }));

const moduleLaunches = ({ memory }: Call, list: number, count: number): DeviceLaunch[] =>
  readArray(memory, list, hipFunctionLaunchParams, count).map((given) => ({
    ...launchParameters(given.function, ...gridOf(given), given.sharedMemBytes, given.kernelParams),
    stream: given.hStream,
  }));

const NO_PRE_SYNC = 1;
const NO_POST_SYNC = 2;

/** One kernel on each of several devices, which if cooperative can synchronise with each other. */
const multiDeviceLaunch = (read: typeof runtimeLaunches, cooperative: boolean) =>
  define("ptr int uint", async (call, list, count, flags) => {
    expect(list !== 0 && count > 0 && count <= call.process.contexts.length, "the list of launches is invalid");
    expect(flags <= (NO_PRE_SYNC | NO_POST_SYNC), "a flag is unknown");
    const launches = read(call, list, count).map((parameters) => {
      if (parameters.stream === 0) throw new Refusal("InvalidHandle", "each launch needs a stream");
      const stream = streamOf(call, parameters.stream);
      const kernel = kernelOrFunctionOf(call, parameters.func, stream.context);
      return { stream, task: launchTask(call, kernel, parameters) };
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

const MAX_ATTRIBUTES = 64;

/** Of the attributes, only "cooperative" changes what a launch does. */
function enqueueWithAttributes(call: Call, stream: Stream, task: LaunchTask, list: number, count: number): void {
  expect(count <= MAX_ATTRIBUTES, "there are too many attributes");
  const attributes = count ? readArray(call.memory, list, hipLaunchAttribute, count) : [];
  const { hipLaunchAttributeCooperative } = hipLaunchAttributeID;
  if (attributes.some(({ id, val }) => id === hipLaunchAttributeCooperative && val.cooperative)) task.makeCooperative();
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
    const stream = launchStream(call, handle);
    const kernel = kernelOrFunctionOf(call, func, stream.context);
    enqueueQueuable(call, stream, launchTask(call, kernel, launchParameters(func, grid, block, lds, list)));
  }),
  hipExtLaunchKernel: define(
    "ptr dim3 dim3 ptr size stream ptr ptr",
    (call, func, grid, block, list, lds, handle, start, stop) => {
      const kernel = kernelOrFunctionOf(call, func, launchStream(call, handle).context);
      enqueueTimed(call, handle, launchTask(call, kernel, launchParameters(func, grid, block, lds, list)), start, stop);
    },
  ),
  hipLaunchCooperativeKernel: define("ptr dim3 dim3 ptr uint stream", (call, func, grid, block, list, lds, handle) => {
    const stream = launchStream(call, handle);
    const kernel = kernelOf(call, func, stream.context);
    if (lds > call.machine.model.ldsPerGroup) {
      throw new Refusal("CooperativeLaunchTooLarge", "a block needs more shared memory than there is");
    }
    enqueueCooperative(call, stream, launchTask(call, kernel, launchParameters(func, grid, block, lds, list)));
  }),
  hipModuleLaunchKernel: define(
    "ptr uint uint uint uint uint uint uint stream ptr ptr",
    (call, func, x, y, z, blockX, blockY, blockZ, lds, handle, list, extra) => {
      const stream = launchStream(call, handle);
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
      const stream = launchStream(call, handle);
      const parameters = launchParameters(func, [x, y, z], [blockX, blockY, blockZ], lds, list);
      enqueueCooperative(call, stream, moduleTask(call, stream, parameters));
    },
  ),
  hipLaunchKernelExC: define("ptr ptr ptr", (call, address, func, list) => {
    if (address === 0) throw new Refusal("InvalidConfiguration", "the configuration is null");
    const given = hipLaunchConfig_t.read(call.memory, address);
    const stream = launchStream(call, given.stream);
    const parameters = launchParameters(func, given.gridDim, given.blockDim, given.dynamicSmemBytes, list);
    const task = launchTask(call, kernelOrFunctionOf(call, func, stream.context), parameters);
    enqueueWithAttributes(call, stream, task, given.attrs, given.numAttrs);
  }),
  hipDrvLaunchKernelEx: define("ptr ptr ptr ptr", (call, address, func, list, extra) => {
    expect(address !== 0, "the configuration is null");
    const given = HIP_LAUNCH_CONFIG.read(call.memory, address);
    const stream = launchStream(call, given.hStream);
    const task = moduleTask(call, stream, launchParameters(func, ...gridOf(given), given.sharedMemBytes, list, extra));
    enqueueWithAttributes(call, stream, task, given.attrs, given.numAttrs);
  }),
  hipExtModuleLaunchKernel: extModuleLaunch,
  hipHccModuleLaunchKernel: extModuleLaunch,
  hipLaunchCooperativeKernelMultiDevice: multiDeviceLaunch(runtimeLaunches, true),
  hipModuleLaunchCooperativeKernelMultiDevice: multiDeviceLaunch(moduleLaunches, true),
  hipExtLaunchMultiKernelMultiDevice: multiDeviceLaunch(runtimeLaunches, false),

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
    const stream = launchStream(call, handle);
    stream.enqueue(call, new LaunchTask(kernelOf(call, func, stream.context), itemsOf(grid, block), block, lds, bytes));
  }),
};
