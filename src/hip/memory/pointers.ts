// What HIP knows of a pointer.

import { hex } from "../../base/text.ts";
import { type Allocation, isHostMemory } from "../../machine/memory/allocation.ts";
import { sizeOf } from "../../machine/memory/span.ts";
import type { Transfer } from "../../machine/memory/transfer.ts";
import { Refusal } from "../../machine/refusal.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { expect } from "../handles.ts";
import { readArray, struct, writeArray } from "../struct.ts";
import { memoryTypes } from "./layouts.ts";

export const INVALID_DEVICE = -2;
const SYNC_MEMOPS = 6;
/** The context, peer tokens, legacy IPC, handle types, RDMA and the pool. */
const ABSENT_ATTRIBUTES = [1, 5, 10, 14, 15, 17];

const pointerAttributes = struct({
  type: "int",
  device: "int",
  devicePointer: "ptr",
  hostPointer: "ptr",
  isManaged: "int",
  flags: "uint",
});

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

/** By hipPointer_attribute, with the widths that the real runtime writes. */
const ATTRIBUTES: Record<number, Attribute> = {
  2: { type: "uint", of: (it, _address, call) => memoryTypes(call)[isHostMemory(it) ? "host" : "device"] },
  3: { type: "ptr", of: (_it, address) => address },
  4: { type: "ptr", of: (it, address) => (isHostMemory(it) ? address : undefined) },
  [SYNC_MEMOPS]: { type: "u8", of: (it) => Number(synchronous.has(it)) },
  7: { type: "uint", of: ({ block }) => block?.id },
  8: { type: "u8", of: ({ kind }) => Number(kind === "managed") },
  9: { type: "int", of: ({ context }) => context.ordinal, otherwise: INVALID_DEVICE },
  11: { type: "ptr", of: ({ low }) => low },
  12: { type: "uint", of: sizeOf },
  13: { type: "u8", of: () => 1 },
  16: { type: "uint", of: ({ flags }) => flags },
};

export function requireKnown({ process }: Call, address: number, status = "InvalidValue"): Allocation {
  const allocation = process.space.map.at(address);
  if (allocation) return allocation;
  throw new Refusal(status, `${hex(address)} lies in no memory that HIP knows`);
}

/** Says whether there was a value. */
function writeAttribute(call: Call, out: number, number: number, address: number): boolean {
  const attribute = ATTRIBUTES[number];
  if (!attribute) return false;
  const allocation = call.process.space.map.at(address);
  const value = allocation && attribute.of(allocation, address, call);
  writeArray(call.memory, out, attribute.type, [value ?? attribute.otherwise ?? 0]);
  return value !== undefined;
}

function describe(call: Call, allocation: Allocation, address: number) {
  const onHost = isHostMemory(allocation);
  const isManaged = allocation.kind === "managed";
  return {
    type: memoryTypes(call)[isManaged && call.program.abi >= 6 ? "managed" : onHost ? "host" : "device"],
    device: allocation.context.ordinal,
    devicePointer: address,
    hostPointer: onHost ? address : 0,
    isManaged: Number(isManaged),
    flags: allocation.flags,
  };
}

export const pointerCalls: CallTable = {
  hipPointerGetAttributes: define("ptr ptr", (call, out, address) => {
    const { acceptsNullPointers, describesUnknownPointers } = call.release;
    expect(out !== 0 && (address !== 0 || acceptsNullPointers), "an argument is null");
    // Type 0, which the newer structs read as "unregistered", is "host" to a program built for the oldest.
    const describesAll = describesUnknownPointers && call.program.abi >= 6;
    const allocation = describesAll ? call.process.space.map.at(address) : requireKnown(call, address);
    const attributes = allocation ? describe(call, allocation, address) : { device: INVALID_DEVICE };
    pointerAttributes.write(call.memory, out, attributes);
  }),
  hipPointerGetAttribute: define("ptr uint ptr", (call, out, attribute, address) => {
    expect(out !== 0 && address !== 0, "an argument is null");
    if (ABSENT_ATTRIBUTES.includes(attribute)) throw new Refusal("NotSupported", "AMD's runtime lacks this attribute");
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
    expect(attribute === SYNC_MEMOPS, "only HIP_POINTER_ATTRIBUTE_SYNC_MEMOPS can be set");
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
    requireKnown(call, address);
    out(address);
  }),
  hipHostGetFlags: define("&uint ptr", (call, out, address) => {
    const { kind, flags } = requireKnown(call, address);
    expect(kind === "pinned" || kind === "managed", "the memory is not from hipHostMalloc");
    out(flags);
  }),
};
