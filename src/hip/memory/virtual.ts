// The calls of virtual memory management, with the sharing of its handles.

import { byteCount, hex } from "../../base/text.ts";
import type { Block } from "../../machine/memory/allocation.ts";
import { markUncached } from "../../machine/memory/grain.ts";
import { GRANULARITY, type MemoryHandle } from "../../machine/memory/virtual.ts";
import type { Context } from "../../machine/process.ts";
import { Refusal } from "../../machine/refusal.ts";
import { hipMemAllocationProp, hipMemAllocationPropV5, hipMemLocation } from "../abi/types.generated.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { contextAt } from "../devices.ts";
import { expect, Handles, perProcess } from "../handles.ts";
import { bytes, readArray, type StructValue, struct, writeArray } from "../struct.ts";
import {
  ACCESS_FLAGS,
  ALLOCATION_PINNED,
  contextIn,
  HANDLE_TYPES,
  LOCATION_DEVICE,
  readGrants,
  readRequired,
} from "./layouts.ts";
import { requireKnown } from "./pointers.ts";

const ALLOCATION_UNCACHED = 0x4000_0000;
const RECOMMENDED = 1;
const DMA_BUF = 1;
const THROUGH_PCIE = 1;
const FABRIC_MAGIC = 0x4641_4252;

const fabricHandle = struct({ magic: "uint", block: "size", reserved: bytes(48) });

type Properties = Pick<StructValue<typeof hipMemAllocationProp>, "type" | "requestedHandleType" | "location">;

const handles = perProcess(() => new Handles<MemoryHandle>("memory handle", "InvalidValue"));
const propertiesOfHandle = new WeakMap<MemoryHandle, Properties>();
/** Which of the two structs the process has shown that it uses. */
const layouts = perProcess(() => ({ isOld: false }));

/** What an exported descriptor stands for. */
class ExportedBlock {
  constructor(readonly block: Block) {}
}

/** ROCm 5.2 and 5.3 share a soname but not this struct: only the older one starts with a zero. */
function readProperties(call: Call, address: number): { properties: Properties; context: Context } {
  const given = readRequired(call, hipMemAllocationProp, address);
  const isOld = call.program.abi <= 5 && given.type % 256 === 0 && given.type !== ALLOCATION_UNCACHED;
  layouts(call).isOld = isOld;
  const properties = isOld ? hipMemAllocationPropV5.read(call.memory, address) : given;
  if (properties.type === ALLOCATION_UNCACHED) {
    expect(call.release.uncachedAllocationType, `ROCm ${call.release.name} lacks hipMemAllocationTypeUncached`);
  } else expect(properties.type === ALLOCATION_PINNED, "the type is not hipMemAllocationTypePinned");
  const { location } = properties;
  if (call.name === "hipMemCreate" && call.release.cudaStatuses && location.type === LOCATION_DEVICE)
    contextAt(call, location.id);
  return { properties, context: contextIn(call, location) };
}

function checkHandleTypes({ release }: Call, types: number): void {
  const known = HANDLE_TYPES.descriptor | (release.fabricHandles ? HANDLE_TYPES.fabric : 0);
  if (types & ~known) throw new Refusal("NotSupported", `ROCm ${release.name} cannot share handles of type ${types}`);
}

function heldHandle(call: Call, number: number): MemoryHandle {
  const handle = handles(call).get(number);
  call.process.space.virtual.requireHeld(call, handle);
  return handle;
}

function importedBlock(call: Call, shared: number, type: number): Block {
  const { release, memory } = call;
  if (type === HANDLE_TYPES.fabric) {
    checkHandleTypes(call, type);
    const { magic, block: id } = fabricHandle.read(memory, shared);
    const block = magic === FABRIC_MAGIC ? call.machine.memory.block(id) : undefined;
    expect(block, "the fabric handle names no live memory of this run");
    return block;
  }
  const convention = release.importsDescriptorByValue
    ? "the descriptor cast to a pointer"
    : "a pointer to the descriptor";
  const complaint = `it was given no descriptor of exported memory; ROCm ${release.name} takes ${convention}`;
  expect(release.importsDescriptorByValue || memory.isReadable(shared, 4), complaint);
  const exported = call.program.behindDescriptor(
    release.importsDescriptorByValue ? shared : readArray(memory, shared, "int", 1)[0],
  );
  expect(exported instanceof ExportedBlock, complaint);
  return exported.block;
}

async function exportDescriptor(call: Call, block: Block, out: number): Promise<void> {
  const { memory } = call.machine;
  memory.hold(block);
  const descriptor = await call
    .giveDescriptor(new ExportedBlock(block), () => memory.drop(block))
    .catch((error) => {
      memory.drop(block);
      throw error;
    });
  writeArray(call.memory, out, "int", [descriptor]);
}

const expectRange = (address: number, bytes: number): void =>
  expect(address !== 0 && bytes > 0, "the range is null or empty");

export const virtualCalls: CallTable = {
  hipMemGetAllocationGranularity: define("&size ptr uint", (call, out, properties, option) => {
    readProperties(call, properties);
    expect(option <= RECOMMENDED, `${option} is not a granularity`);
    out(option === RECOMMENDED ? call.release.recommendedGranularity : GRANULARITY);
  }),
  hipMemAddressReserve: define("&ptr size size ptr size", (call, out, bytes, alignment, hint, flags) => {
    expect(flags === 0, "the flags must be 0");
    const status = call.release.cudaStatuses ? "InvalidValue" : "OutOfMemory";
    if (bytes === 0 || bytes % GRANULARITY !== 0) {
      throw new Refusal(status, `the size is not a multiple of the granularity, ${byteCount(GRANULARITY)}`);
    }
    if (alignment > 0 && !Number.isInteger(Math.log2(alignment))) {
      throw new Refusal(status, "the alignment is not a power of two");
    }
    out(call.process.space.virtual.reserve(call, bytes, alignment, hint));
  }),
  hipMemAddressFree: define("ptr size", (call, address, bytes) => {
    expectRange(address, bytes);
    call.process.space.virtual.freeAddresses(call, address, bytes);
  }),
  hipMemCreate: define("&ptr size ptr size", (call, out, bytes, address, flags) => {
    expect(flags === 0, "the flags must be 0");
    const { properties, context } = readProperties(call, address);
    checkHandleTypes(call, properties.requestedHandleType);
    expect(bytes > 0 && bytes % GRANULARITY === 0, `the size is not a multiple of ${byteCount(GRANULARITY)}`);
    const handle = call.process.space.virtual.create(call, bytes, context, call.release.createsOnCurrentDevice);
    propertiesOfHandle.set(handle, properties);
    if (properties.type === ALLOCATION_UNCACHED) markUncached(handle.block);
    out(handles(call).of(handle));
  }),
  hipMemRelease: define("ptr", (call, handle) => call.process.space.virtual.release(call, handles(call).get(handle))),
  hipMemRetainAllocationHandle: define("&ptr ptr", (call, out, address) => {
    const { virtual } = call.process.space;
    const handle = virtual.handleAt(address);
    expect(handle, `hipMemMap has mapped nothing at ${hex(address)}`);
    out(handles(call).of(virtual.retain(handle)));
  }),
  hipMemGetAllocationPropertiesFromHandle: define("ptr ptr", (call, out, number) => {
    expect(out !== 0, "there is nowhere to put the properties");
    const handle = handles(call).get(number);
    const imported = { type: ALLOCATION_PINNED, location: { type: LOCATION_DEVICE, id: handle.context.ordinal } };
    const layout = layouts(call).isOld ? hipMemAllocationPropV5 : hipMemAllocationProp;
    layout.write(call.memory, out, propertiesOfHandle.get(handle) ?? imported);
  }),

  hipMemMap: define("ptr size size ptr size", (call, address, bytes, offset, handle, flags) => {
    expectRange(address, bytes);
    expect(offset === 0 && flags === 0, "the offset and the flags must be 0");
    call.process.space.virtual.map(call, address, bytes, handles(call).get(handle));
  }),
  hipMemUnmap: define("ptr size", async (call, address, bytes) => {
    expectRange(address, bytes);
    const { space, contexts } = call.process;
    if (call.release.unmapWaitsForPeers) {
      const mappings = space.virtual.wholeMappings(call, address, bytes);
      const users = contexts.filter(({ device }) => mappings.some(({ grants }) => grants.get(device) !== "none"));
      await call.machine.scheduler.wait(
        call,
        users.flatMap((context) => context.outstanding()),
      );
    } else {
      call.remark = "before ROCm 7.14, hipMemUnmap waits only for the null stream of the GPU that holds the memory.";
    }
    return space.virtual.unmap(call, address, bytes);
  }),
  hipMemSetAccess: define("ptr size ptr size", (call, address, bytes, list, count) => {
    expectRange(address, bytes);
    expect(list !== 0 && count > 0, "the list of grants is null or empty");
    call.process.space.virtual.setAccess(call, address, bytes, readGrants(call, list, count));
  }),
  hipMemGetAccess: define("&u64 ptr ptr", (call, out, place, address) => {
    const { device } = contextIn(call, readRequired(call, hipMemLocation, place));
    const mapping = call.process.space.map.at(address);
    expect(mapping?.kind === "mapping", `hipMemMap has mapped nothing at ${hex(address)}`);
    out(ACCESS_FLAGS[mapping.grants.get(device)]);
  }),

  hipMemExportToShareableHandle: define("ptr ptr uint size", async (call, out, number, type, flags) => {
    expect(out !== 0 && flags === 0, "the output is null, or the flags are not 0");
    const handle = heldHandle(call, number);
    const { block } = handle;
    const requested = propertiesOfHandle.get(handle)?.requestedHandleType ?? HANDLE_TYPES.none;
    expect(type !== 0 && (requested & type) === type, "this type of handle was not requested from hipMemCreate");
    call.process.hasExportedMemory = true;
    if (type === HANDLE_TYPES.fabric)
      return fabricHandle.write(call.memory, out, { magic: FABRIC_MAGIC, block: block.id });
    return exportDescriptor(call, block, out);
  }),
  hipMemGetHandleForAddressRange: define("ptr ptr size uint size", (call, out, address, bytes, type, flags) => {
    expectRange(address, bytes);
    expect(
      out !== 0 && type === DMA_BUF && flags <= THROUGH_PCIE,
      "the output is null, or the type or a flag is unknown",
    );
    const { kind, block, high } = requireKnown(call, address);
    expect(block && (kind === "device" || kind === "mapping"), "only memory from hipMalloc or hipMemMap has a dma-buf");
    expect(kind === "mapping" || address + bytes <= high, "the range goes beyond its allocation");
    call.process.hasExportedMemory = true;
    return exportDescriptor(call, block, out);
  }),
  hipMemImportFromShareableHandle: define("&ptr ptr uint", (call, out, shared, type) => {
    expect(shared !== 0, "the shared handle is null");
    const block = importedBlock(call, shared, type);
    out(handles(call).of(call.process.space.virtual.open(call, block, call.thread.context)));
  }),
};
