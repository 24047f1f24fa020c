import type { Context } from "../machine/process.ts";
import { Refusal } from "../machine/refusal.ts";
import { synchronise } from "../machine/synchronise.ts";
import { pciAddress } from "../machine/topology.ts";
import { hipDeviceProp_tR0600, hipDeviceProp_tV5 } from "./abi/types.generated.ts";
import { type Call, type CallTable, define } from "./call.ts";
import { attributeOf, POINTER_ATTRIBUTES, processorNumbers, propertiesOf } from "./device-properties.ts";
import { expect } from "./handles.ts";
import { destroyStream } from "./streams.ts";
import { readArray, writeArray } from "./struct.ts";
import { writeText } from "./text-output.ts";

const SCHEDULE_FLAGS = 0b111;
const KNOWN_FLAGS = 0b11111;
const FOUR_BYTE_BANKS = 1;

/** The device that a number names in the calling process. */
export function contextAt({ process }: Call, ordinal: number): Context {
  const context = process.contexts[ordinal];
  if (context) return context;
  throw new Refusal("InvalidDevice", `there is no GPU ${ordinal}; the process sees ${process.contexts.length}`);
}

export function selectDevice(call: Call, { ordinal }: Context): void {
  // A launch that was accepted on the former GPU is not on this one.
  if (ordinal !== call.thread.ordinal && call.release.launchesOnCurrentDevice) call.program.revokeQueuing();
  call.thread.ordinal = ordinal;
  call.thread.selection = call;
}

function getProperties(layout: typeof hipDeviceProp_tV5 | typeof hipDeviceProp_tR0600) {
  const encodings = new WeakMap<object, Uint8Array>();
  return define("ptr int", (call, out, ordinal) => {
    expect(out !== 0, "there is nowhere to put the properties");
    const properties = propertiesOf(contextAt(call, ordinal), call.release);
    const encoded = encodings.get(properties) ?? layout.encode(properties);
    encodings.set(properties, encoded);
    call.memory.write(out, encoded);
  });
}

/** All devices are alike, so the first is as good as any. */
const chooseDevice = define("&int ptr", (_call, out, wanted) => {
  expect(wanted !== 0, "the properties are null");
  out(0);
});

function synchronizeDevice(call: Call): Promise<void> {
  return synchronise(call, call.thread.context.outstanding());
}

async function resetDevice(call: Call): Promise<void> {
  const { context } = call.thread;
  await call.machine.scheduler.wait(call, context.outstanding());
  for (const stream of context.streams) if (stream.kind !== "null") destroyStream(call, stream);
  context.resetSettings();
  call.machine.events.emit("contextReset", context, call);
}

export const absentFromHip = define("", () => {
  throw new Refusal("NotSupported", "AMD's runtime does not implement this call");
});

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

  hipGetDeviceProperties: getProperties(hipDeviceProp_tV5),
  hipGetDevicePropertiesR0000: getProperties(hipDeviceProp_tV5),
  hipGetDevicePropertiesR0600: getProperties(hipDeviceProp_tR0600),
  hipDeviceGetAttribute: define("ptr int int", (call, out, attribute, ordinal) => {
    expect(out !== 0, "there is nowhere to put the value");
    const value = attributeOf(contextAt(call, ordinal), call.release, attribute);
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
    const properties = processorNumbers(contextAt(call, ordinal).device.model);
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

  // AMD GPUs have neither a choice of cache split nor of bank size: the real runtime ignores these settings too.
  hipDeviceGetCacheConfig: define("&int", (_call, out) => out(0)),
  hipDeviceSetCacheConfig: define("uint", (_call, config) => expect(config <= 3, "it is not a hipFuncCache_t")),
  hipDeviceGetSharedMemConfig: define("&int", (_call, out) => out(FOUR_BYTE_BANKS)),
  hipDeviceSetSharedMemConfig: define("uint", (_call, config) => expect(config <= 2, "it is not a hipSharedMemConfig")),
  hipProfilerStart: absentFromHip,
  hipProfilerStop: absentFromHip,
};
