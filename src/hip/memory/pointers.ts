// What HIP knows of a pointer.

import { hex } from "../../base/text.ts";
import { type Allocation, isHostMemory } from "../../machine/memory/allocation.ts";
import { deviceAddress, hostAddress } from "../../machine/memory/registered.ts";
import { sizeOf } from "../../machine/memory/span.ts";
import type { Transfer } from "../../machine/memory/transfer.ts";
import { Refusal } from "../../machine/refusal.ts";
import { hipPointer_attribute, hipPointerAttribute_t } from "../abi/types.generated.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { contexts } from "../contexts.ts";
import { expect } from "../handles.ts";
import { readArray, writeArray } from "../struct.ts";
import { arrays } from "../textures/arrays.ts";
import { memoryTypes } from "./layouts.ts";

export const INVALID_DEVICE = -2;
type AttributeName = keyof typeof hipPointer_attribute extends `HIP_POINTER_ATTRIBUTE_${infer Name}` ? Name : never;
const nameOf = (attribute: number) =>
  Object.entries(hipPointer_attribute)
    .find(([, value]) => value === attribute)?.[0]
    .slice("HIP_POINTER_ATTRIBUTE_".length) as AttributeName | undefined;

const synchronous = new WeakSet<Allocation>();

/** Whether the program has asked that blocking copies and fills of either side always wait. */
export const mustWait = ({ target, source }: Transfer): boolean =>
  [target, source].some((side) => side && synchronous.has(side));

interface Attribute {
  type: "u8" | "int" | "uint" | "ptr";
  /** Nothing where the memory has no such attribute. */
  of(allocation: Allocation, address: number, call: Call): number | undefined;
  otherwise?: number;
}

/** With the widths that the real runtime writes. It lacks those that are left out. */
const ATTRIBUTES: Partial<Record<AttributeName, Attribute>> = {
  CONTEXT: { type: "ptr", of: ({ context }, _address, call) => contexts(call).of(context) },
  MEMORY_TYPE: { type: "uint", of: (it, _address, call) => memoryTypes(call)[isHostMemory(it) ? "host" : "device"] },
  DEVICE_POINTER: { type: "ptr", of: deviceAddress },
  HOST_POINTER: { type: "ptr", of: (it, address) => (isHostMemory(it) ? hostAddress(it, address) : undefined) },
  SYNC_MEMOPS: { type: "u8", of: (it) => Number(synchronous.has(it)) },
  BUFFER_ID: { type: "uint", of: ({ block }) => block?.id },
  IS_MANAGED: { type: "u8", of: ({ kind }) => Number(kind === "managed") },
  DEVICE_ORDINAL: { type: "int", of: ({ context }) => context.ordinal, otherwise: INVALID_DEVICE },
  IS_LEGACY_HIP_IPC_CAPABLE: { type: "u8", of: ({ kind }) => Number(kind === "device") },
  RANGE_START_ADDR: { type: "ptr", of: ({ low }) => low },
  RANGE_SIZE: { type: "uint", of: sizeOf },
  MAPPED: { type: "u8", of: () => 1 },
  ACCESS_FLAGS: { type: "uint", of: ({ flags }) => flags },
};

function attributeOf({ release }: Call, number: number): Attribute | undefined {
  const name = nameOf(number);
  if (name === "CONTEXT" && !release.pointerContexts) return undefined;
  if (name === "IS_LEGACY_HIP_IPC_CAPABLE" && !release.pointerIpcCapability) return undefined;
  return name && ATTRIBUTES[name];
}

const describedAt = ({ process: { space } }: Call, address: number): Allocation | undefined =>
  space.map.at(address) ?? space.loans.returnedAt(address);

export function requireKnown({ process }: Call, address: number, status = "InvalidValue"): Allocation {
  const allocation = process.space.map.at(address);
  if (allocation) return allocation;
  throw new Refusal(status, `${hex(address)} lies in no memory that HIP knows`);
}

/** Says whether there was a value. */
function writeAttribute(call: Call, out: number, number: number, address: number): boolean {
  const attribute = attributeOf(call, number);
  if (!attribute) return false;
  const allocation = describedAt(call, address);
  const isArray = attribute === ATTRIBUTES.MEMORY_TYPE && arrays(call).has(address);
  const value = isArray ? memoryTypes(call).array : allocation && attribute.of(allocation, address, call);
  writeArray(call.memory, out, attribute.type, [value ?? attribute.otherwise ?? 0]);
  return value !== undefined;
}

function describe(call: Call, allocation: Allocation, address: number) {
  const onHost = isHostMemory(allocation);
  const isManaged = allocation.kind === "managed";
  return {
    type: memoryTypes(call)[isManaged && call.program.abi >= 6 ? "managed" : onHost ? "host" : "device"],
    device: allocation.context.ordinal,
    devicePointer: deviceAddress(allocation, address),
    hostPointer: onHost ? hostAddress(allocation, address) : 0,
    isManaged: Number(isManaged),
    allocationFlags: allocation.flags,
  };
}

export const pointerCalls: CallTable = {
  hipPointerGetAttributes: define("ptr ptr", (call, out, address) => {
    const { acceptsNullPointers, describesUnknownPointers } = call.release;
    expect(out !== 0 && (address !== 0 || acceptsNullPointers), "an argument is null");
    // Type 0, which the newer structs read as "unregistered", is "host" to a program built for the oldest.
    const describesAll = describesUnknownPointers && call.program.abi >= 6;
    const allocation = describedAt(call, address) ?? (describesAll ? undefined : requireKnown(call, address));
    const attributes = allocation ? describe(call, allocation, address) : { device: INVALID_DEVICE };
    hipPointerAttribute_t.write(call.memory, out, attributes);
  }),
  hipPointerGetAttribute: define("ptr uint ptr", (call, out, attribute, address) => {
    expect(out !== 0 && address !== 0, "an argument is null");
    if (nameOf(attribute) && !attributeOf(call, attribute))
      throw new Refusal("NotSupported", "AMD's runtime lacks this attribute");
    expect(writeAttribute(call, out, attribute, address), `${hex(address)} has no attribute ${attribute}`);
  }),
  hipDrvPointerGetAttributes: define("uint ptr ptr ptr", (call, count, attributes, outs, address) => {
    expect(count > 0 && attributes !== 0 && outs !== 0 && address !== 0, "an argument is null");
    const numbers = readArray(call.memory, attributes, "uint", count);
    for (const [at, out] of readArray(call.memory, outs, "ptr", count).entries()) {
      writeAttribute(call, out, numbers[at], address);
    }
  }),
  hipPointerSetAttribute: define("ptr uint ptr", (call, source, attribute, address) => {
    expect(source !== 0 && address !== 0, "an argument is null");
    expect(nameOf(attribute) === "SYNC_MEMOPS", "only HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS can be set");
    const [value] = readArray(call.memory, source, "uint", 1);
    expect(value <= 1, "the value must be 0 or 1");
    synchronous[value ? "add" : "delete"](requireKnown(call, address, "InvalidDevicePointer"));
  }),
  hipMemGetAddressRange: define("&ptr? &size? ptr", (call, base, bytes, address) => {
    const allocation = requireKnown(call, address, "NotFound");
    base(allocation.low);
    bytes(sizeOf(allocation));
  }),
  hipMemPtrGetInfo: define("ptr &size", (call, address, out) => out(address && sizeOf(requireKnown(call, address)))),
  hipHostGetDevicePointer: define("&ptr ptr uint", (call, out, address, flags) => {
    expect(flags === 0, "the flags must be 0");
    out(deviceAddress(requireKnown(call, address), address));
  }),
  hipHostGetFlags: define("&uint ptr", (call, out, address) => {
    const { kind, flags } = requireKnown(call, address);
    expect(kind === "pinned" || kind === "managed", "the memory is not from hipHostMalloc");
    out(flags);
  }),
};
