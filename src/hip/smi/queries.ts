// What the rocm-smi and amd-smi libraries have in common. They name a GPU differently, and then ask alike.
import type { Device } from "../../machine/device.ts";
import { hiveId, type Link, linkToPeers, NEAREST_NUMA_NODE, pciLocation } from "../../machine/topology.ts";
import { type Call, type CallDefinition, defineValue, type Outcome } from "../call.ts";
import { expect } from "../handles.ts";
import { type SCALARS, type Struct, writeArray } from "../struct.ts";
import { writeText } from "../text-output.ts";

// Both libraries give these the same numbers.
export const INVALID_ARGUMENTS = 1;
export const NOT_SUPPORTED = 2;
export const SMI_LINK_TYPES = { pcie: 1, xgmi: 2 };
export const VENDOR_NAME = "Advanced Micro Devices, Inc. [AMD/ATI]";
const LAST_DEVICE_HEAP = 1;

type Answer<T> = (device: Device, call: Call) => T;
type Scalar = Exclude<keyof typeof SCALARS, "float">;

export function writeScalar(call: Call, out: number, type: Scalar, value: number | bigint): void {
  expect(out !== 0, "there is nowhere to put the answer");
  writeArray(call.memory, out, type, [type === "u64" ? BigInt(value) : Number(value)]);
}

export const usedBytes: Answer<number> = (device, { machine }) =>
  device.model.memoryBytes - machine.memory.freeOn(device);

/** gfx942 is 0x942. */
export const graphicsVersion = ({ model }: Device): number => Number.parseInt(model.target.slice("gfx".length), 16);

/** A call that the hardware has no answer to either. */
export const notSupported = defineValue("", () => NOT_SUPPORTED);

export function statusText(names: Record<number, string>): CallDefinition {
  return defineValue("uint &ptr", (call, status, out) =>
    out(call.program.constantString(names[status] ?? `status ${status}`)),
  );
}

/** `argument` is the type of the argument that names a GPU, and `deviceOf` finds that. */
export function queriesBy(argument: "uint" | "ptr", deviceOf: (call: Call, name: number) => Device) {
  const define = (rest: string, handler: (call: Call, device: Device, ...args: number[]) => Outcome) =>
    defineValue(`${argument} ${rest}` as "ptr", (call, name, ...args: number[]) =>
      handler(call, deviceOf(call, name), ...args),
    );
  const scalar = (type: Scalar, answer: Answer<number | bigint>) =>
    define("ptr", (call, device, out) => writeScalar(call, out, type, answer(device, call)));
  const text = (answer: Answer<string | undefined>) =>
    define("ptr uint", (call, device, out, room) => {
      const value = answer(device, call);
      return value === undefined ? NOT_SUPPORTED : writeText(call, out, room, value);
    });
  const record = <T>(layout: Struct<T>, answer: Answer<Parameters<Struct<T>["encode"]>[0]>) =>
    define("ptr", (call, device, out) => {
      expect(out !== 0, "there is nowhere to put the answer");
      layout.write(call.memory, out, answer(device, call));
    });
  const heap = (answer: Answer<number>) =>
    define("uint ptr", (call, device, type, out) =>
      type > LAST_DEVICE_HEAP ? NOT_SUPPORTED : writeScalar(call, out, "u64", answer(device, call)),
    );
  const link = (answer: (call: Call, link: Link, first: number, second: number) => Outcome) =>
    define(`${argument} ptr ptr`, (call, device, other, first, second) => {
      deviceOf(call, other);
      return answer(call, linkToPeers(device), first, second);
    });
  const partition = (name: string) => text(({ model }) => (model.dies > 1 ? name : undefined));
  const common = {
    id: scalar("u16", ({ model }) => model.pciDeviceId),
    revision: scalar("u16", () => 0),
    vendorName: text(() => VENDOR_NAME),
    productName: text(({ model }) => model.name),
    location: scalar("u64", pciLocation),
    hive: scalar("u64", hiveId),
    numaNode: scalar("uint", () => NEAREST_NUMA_NODE),
    dies: scalar("u16", ({ model }) => model.dies),
    computePartition: partition("SPX"),
    memoryPartition: partition("NPS1"),
    memoryTotal: heap(({ model }) => model.memoryBytes),
    memoryUsed: heap(usedBytes),
    isAccessible: link((call, _link, out) => writeScalar(call, out, "u8", 1)),
    linkWeight: link((call, { weight }, out) => writeScalar(call, out, "u64", weight)),
    linkType: link((call, { hops, kind }, hopsOut, typeOut) => {
      writeScalar(call, hopsOut, "u64", hops);
      writeScalar(call, typeOut, "uint", SMI_LINK_TYPES[kind]);
    }),
    bandwidth: link((call, { kind, megabytesPerSecond }, ...outs) => {
      if (kind !== "xgmi") return NOT_SUPPORTED;
      for (const out of outs) writeScalar(call, out, "u64", megabytesPerSecond);
    }),
  };
  return { define, scalar, text, record, link, common };
}
