import { refuseDuringCapture } from "../machine/capture.ts";
import type { Context } from "../machine/process.ts";
import { Refusal } from "../machine/refusal.ts";
import { pciAddress } from "../machine/topology.ts";
import { type Call, type CallTable, define } from "./call.ts";
import {
  attributeOf,
  newProperties,
  oldProperties,
  POINTER_ATTRIBUTES,
  type Properties,
  propertiesOf,
} from "./device-properties.ts";
import { expect } from "./handles.ts";
import { destroyStream } from "./streams.ts";
import { readArray, type Struct, writeArray } from "./struct.ts";
import { writeText } from "./text-output.ts";

const SCHEDULE_FLAGS = 0b111;
const KNOWN_FLAGS = 0b11111;
const FOUR_BYTE_BANKS = 1;
const LIMIT_STACK = 0;
const LIMIT_HEAP = 2;
const MAX_STACK_BYTES = 128 * 1024 - 16;

/** The device that a number names in the calling process. */
export function contextAt({ process }: Call, ordinal: number): Context {
  const context = process.contexts[ordinal];
  if (context) return context;
  throw new Refusal("InvalidDevice", `there is no GPU ${ordinal}; the process sees ${process.contexts.length}`);
}

export function selectDevice(call: Call, { ordinal }: Context): void {
  call.thread.ordinal = ordinal;
  call.thread.selection = call;
}

const getProperties = (layout: () => Struct<Properties>) =>
  define("ptr int", (call, out, ordinal) => {
    expect(out !== 0, "there is nowhere to put the properties");
    layout().write(call.memory, out, propertiesOf(contextAt(call, ordinal)));
  });

/** All devices are alike, so the first is as good as any. */
const chooseDevice = define("&int ptr", (_call, out, wanted) => {
  expect(wanted !== 0, "the properties are null");
  out(0);
});

function refuseOtherLimit(limit: number): never {
  expect(limit <= LIMIT_HEAP, `${limit} is not a hipLimit_t`);
  throw new Refusal("UnsupportedLimit", "AMD GPUs have no such limit");
}

function synchronizeDevice(call: Call): Promise<void> {
  refuseDuringCapture(call);
  return call.machine.scheduler.wait(call, call.thread.context.outstanding());
}

async function resetDevice(call: Call): Promise<void> {
  const { context } = call.thread;
  await call.machine.scheduler.wait(call, context.outstanding());
  for (const stream of context.streams) if (stream.kind !== "null") destroyStream(call, stream);
  context.resetSettings();
  call.machine.events.emit("contextReset", context, call);
}

const getVersion = define("&int", (call, out) => out(call.release.hipVersion));

export const deviceCalls: CallTable = {
  hipInit: define("uint", (_call, flags) => expect(flags === 0, "the flags must be 0")),
  hipDriverGetVersion: getVersion,
  hipRuntimeGetVersion: getVersion,

  hipGetDeviceCount: define("&int", ({ process }, out) => {
    out(process.contexts.length);
    if (process.contexts.length === 0) throw new Refusal("NoDevice", "the process can see no GPU");
  }),
  hipGetDevice: define("&int", (call, out) => out(call.thread.ordinal)),
  hipSetDevice: define("int", (call, ordinal) => selectDevice(call, contextAt(call, ordinal))),
  hipSetValidDevices: define("ptr int", (call, list, count) => {
    expect(count >= 0 && count <= call.process.contexts.length && (count === 0 || list !== 0), "the list is invalid");
    const valid = count > 0 ? readArray(call.memory, list, "int", count).map((it) => contextAt(call, it)) : [];
    if (valid.length > 0 && !call.thread.selection) selectDevice(call, valid[0]);
  }),
  hipDeviceGet: define("&int int", (call, out, ordinal) => out(contextAt(call, ordinal).ordinal)),
  hipChooseDevice: chooseDevice,
  hipChooseDeviceR0000: chooseDevice,
  hipChooseDeviceR0600: chooseDevice,
  hipDeviceSynchronize: define("", synchronizeDevice),
  hipDeviceReset: define("", resetDevice),

  hipGetDeviceProperties: getProperties(oldProperties),
  hipGetDevicePropertiesR0000: getProperties(oldProperties),
  hipGetDevicePropertiesR0600: getProperties(newProperties),
  hipDeviceGetAttribute: define("ptr int int", (call, out, attribute, ordinal) => {
    expect(out !== 0, "there is nowhere to put the value");
    const value = attributeOf(contextAt(call, ordinal), attribute);
    expect(value !== undefined, `AMD GPUs have no attribute ${attribute}`);
    writeArray(call.memory, out, POINTER_ATTRIBUTES.includes(attribute) ? "ptr" : "int", [value]);
  }),
  hipDeviceGetName: define("ptr int int", (call, out, room, ordinal) =>
    writeText(call, out, room, contextAt(call, ordinal).device.model.name),
  ),
  hipDeviceGetUuid: define("ptr int", (call, out, ordinal) =>
    call.memory.write(out, Buffer.from(contextAt(call, ordinal).device.uuid)),
  ),
  hipDeviceTotalMem: define("&size int", (call, out, ordinal) =>
    out(contextAt(call, ordinal).device.model.memoryBytes),
  ),
  hipDeviceComputeCapability: define("&int &int int", (call, major, minor, ordinal) => {
    const properties = propertiesOf(contextAt(call, ordinal));
    major(properties.major);
    minor(properties.minor);
  }),
  hipDeviceGetPCIBusId: define("ptr int int", (call, out, room, ordinal) => {
    const id = pciAddress(contextAt(call, ordinal).device);
    writeText(call, out, room, id);
    expect(room > id.length, `the id needs ${id.length + 1} bytes`);
  }),
  hipDeviceGetByPCIBusId: define("&int string", ({ process }, out, id) => {
    const numbers = (text = ""): string =>
      text
        .split(/[:.]/)
        .map((part) => Number.parseInt(part, 16))
        .join();
    const context = process.contexts.find((candidate) => numbers(pciAddress(candidate.device)) === numbers(id));
    expect(context, "no GPU has this PCI id");
    out(context.ordinal);
  }),

  hipGetDeviceFlags: define("&uint", (call, out) => out(call.thread.context.flags)),
  hipSetDeviceFlags: define("uint", (call, flags) => {
    const schedule = flags & SCHEDULE_FLAGS;
    expect(flags <= KNOWN_FLAGS && (schedule & (schedule - 1)) === 0, "the flags are unknown or exclude each other");
    call.thread.context.flags = schedule;
  }),
  hipDeviceGetLimit: define("&size int", ({ thread: { context } }, out, limit) => {
    if (limit === LIMIT_STACK) out(context.stackBytes);
    // The heap grows on demand, so its limit is the device's memory.
    else if (limit === LIMIT_HEAP) out(context.device.model.memoryBytes);
    else refuseOtherLimit(limit);
  }),
  hipDeviceSetLimit: define("int size", ({ thread: { context } }, limit, value) => {
    if (limit !== LIMIT_STACK && limit !== LIMIT_HEAP) refuseOtherLimit(limit);
    const most = limit === LIMIT_STACK ? MAX_STACK_BYTES : context.device.model.memoryBytes;
    expect(value <= most, `the limit can be at most ${most} bytes`);
    if (limit === LIMIT_STACK) context.stackBytes = value;
  }),

  // AMD GPUs have neither a choice of cache split nor of bank size: the real runtime ignores these settings too.
  hipDeviceGetCacheConfig: define("&int", (_call, out) => out(0)),
  hipDeviceSetCacheConfig: define("", () => {}),
  hipDeviceGetSharedMemConfig: define("&int", (_call, out) => out(FOUR_BYTE_BANKS)),
  hipDeviceSetSharedMemConfig: define("uint", (_call, config) => expect(config <= 2, "it is not a hipSharedMemConfig")),
  hipProfilerStart: define("", () => {}),
  hipProfilerStop: define("", () => {}),
};
