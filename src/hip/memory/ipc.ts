// Handles that let another process open an allocation.
import { byteCount } from "../../base/text.ts";
import { callSite } from "../../machine/call.ts";
import type { Machine } from "../../machine/machine.ts";
import { type Allocation, type BackedAllocation, isBacked } from "../../machine/memory/allocation.ts";
import { findFreeable, freeAfterDevice } from "../../machine/memory/free.ts";
import { refuseMisuse } from "../../machine/memory/misuse.ts";
import { nameSpan, sizeOf } from "../../machine/memory/span.ts";
import { Refusal } from "../../machine/refusal.ts";
import { type Call, type CallTable, define } from "../call.ts";
import { expect } from "../handles.ts";
import { bytes, struct } from "../struct.ts";
import { requireKnown } from "./pointers.ts";

const LAZY_PEER_ACCESS = 1;
const MAGIC = 0x4950_434d;

export const ipcHandle = struct({ magic: "uint", block: "size", offset: "size", reserved: bytes(40) });

/** By the id of their block. */
const exported = new WeakMap<Machine, Map<number, BackedAllocation>>();

/** How many times each view has been opened and not closed. */
const openings = new WeakMap<Allocation, number>();

function open(call: Call, source: BackedAllocation): Allocation {
  const { context } = call.thread;
  const view =
    source.block.views.find((it) => openings.get(it) && it.context === context && !it.ended) ??
    call.process.space.alias(call, source, { kind: "ipc", context });
  openings.set(view, (openings.get(view) ?? 0) + 1);
  return view;
}

export function exportPointer(call: Call, out: number, address: number): void {
  expect(out !== 0, "there is nowhere to put the handle");
  const allocation = requireKnown(call, address);
  const shareable = allocation.kind === "device" || allocation.kind === "pool" || allocation.kind === "ipc";
  expect(shareable && isBacked(allocation), `${nameSpan(allocation)} cannot be shared in this way`);
  const { id } = allocation.block;
  const known = exported.get(call.machine) ?? new Map<number, BackedAllocation>();
  exported.set(call.machine, known.set(id, allocation));
  call.process.hasExportedMemory = true;
  ipcHandle.write(call.memory, out, { magic: MAGIC, block: id, offset: address - allocation.low });
}

export function findExported(call: Call, handle: Uint8Array): { source: BackedAllocation; offset: number } {
  const { magic, block, offset } = ipcHandle.decode(handle);
  const source = magic === MAGIC ? exported.get(call.machine)?.get(block) : undefined;
  expect(source && offset < sizeOf(source), "the handle was not exported by a process of this run");
  if (source.block.holders > 0) return { source, offset };
  if (!source.ended) {
    throw new Refusal("InvalidDevicePointer", `process ${source.context.process.pid}, which exported it, has ended`);
  }
  const message = `${call.name} was given the handle of ${nameSpan(source)} that was freed`;
  const help = "the exporting process must keep the memory until the others have opened it.";
  return refuseMisuse(call, { kind: "use-after-free", message, help, spans: [source] }, "InvalidDevicePointer");
}

function warnOfLostOffset(call: Call, allocation: Allocation, address: number): void {
  call.machine.findings.add({
    kind: "not-portable",
    severity: "warning",
    place: call.stack.id,
    process: call.process,
    describe: () => ({
      message: `${call.name} was given a pointer ${byteCount(address - allocation.low)} into ${nameSpan(allocation)}, but its handle opens at the start`,
      sites: [callSite(call, "call"), callSite(allocation.made, "allocation")],
      notes: [
        "the handle holds the offset, and yet the runtime dropped it on ROCm 6.4.1 and 7.2 (kvcache-ai/Mooncake, issue 3546).",
      ],
      help: "take the handle of the base that hipMemGetAddressRange gives, send the offset with it, and add that after opening.",
    }),
  });
}

export const ipcCalls: CallTable = {
  hipIpcGetMemHandle: define("ptr ptr", (call, out, address) => {
    exportPointer(call, out, address);
    const allocation = requireKnown(call, address);
    if (address !== allocation.low) warnOfLostOffset(call, allocation, address);
  }),
  hipIpcOpenMemHandle: define("&ptr bytes64 uint", (call, out, handle, flags) => {
    // The oldest headers define that flag as 0.
    expect(
      flags === LAZY_PEER_ACCESS || (flags === 0 && call.program.abi <= 5),
      "the flags must be hipIpcMemLazyEnablePeerAccess",
    );
    const { source } = findExported(call, handle);
    if (source.context.process === call.process)
      throw new Refusal("InvalidContext", "this process exported the memory");
    out(open(call, source).low);
  }),
  hipIpcCloseMemHandle: define("ptr", (call, address) => {
    expect(address !== 0, "the pointer is null");
    const view = findFreeable(call, address, "ipc");
    const left = (openings.get(view) ?? 1) - 1;
    openings.set(view, left);
    return left > 0 ? undefined : freeAfterDevice(call, view);
  }),
};
