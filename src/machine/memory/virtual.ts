// Virtual memory management: addresses and physical memory are made apart, and joined by mappings.

import { byteCount, hex } from "../../base/text.ts";
import { PAGE_BYTES } from "../../exec/arena.ts";
import type { Call } from "../call.ts";
import type { AddressSpace } from "../owners.ts";
import type { Context } from "../process.ts";
import { type Allocation, type Block, keepCall } from "./allocation.ts";
import { wholeTouch } from "./free.ts";
import { type Access, Grants } from "./grants.ts";
import { refuseMisuse, reportMisuse } from "./misuse.ts";
import { checkAddressFree, checkMap, checkWholeMappings } from "./rules.ts";
import { sizeOf } from "./span.ts";

export const GRANULARITY = PAGE_BYTES;

/** One process's hold on a block. */
export interface MemoryHandle {
  readonly block: Block;
  /** The device that it claims to be on. */
  readonly context: Context;
  readonly made: Call;
  /** What the program has yet to release. Mappings hold the block themselves. */
  references: number;
  released?: Call;
}

export class VirtualMemory {
  /** Those that have references. */
  readonly handles = new Set<MemoryHandle>();
  private readonly mapped = new WeakMap<Allocation, MemoryHandle>();

  constructor(private readonly space: AddressSpace) {}

  reserve(call: Call, bytes: number, alignment = 0, hint = 0): number {
    const { space } = this;
    const { reservations } = space.zones;
    const { window } = reservations;
    const hintFits =
      hint >= window.low &&
      hint + bytes <= window.high &&
      hint % Math.max(alignment, GRANULARITY) === 0 &&
      space.map.reservations.live.overlapping(hint, hint + bytes).length === 0;
    const low = hintFits ? hint : reservations.next(bytes, alignment);
    const limit = `hipsan's limit of ${+(sizeOf(window) / 2 ** 40).toFixed(2)} TiB of reservations in a process`;
    if (low === undefined) return space.process.machine.memory.refuseOverLimit(bytes, limit);
    // A range that is reserved anew has no past.
    const { former } = space.map.memory;
    for (const old of former.overlapping(low, low + bytes)) former.remove(old);
    return space.add(call, undefined, { kind: "reservation", context: call.thread.context, low, bytes }).low;
  }

  freeAddresses(call: Call, address: number, bytes: number): void {
    const { map } = this.space;
    const breach = checkAddressFree(map, address, bytes);
    if (breach) refuseMisuse(call, breach);
    for (const reservation of map.reservations.live.overlapping(address, address + bytes)) {
      this.space.release(reservation, call);
    }
  }

  /** With `onCurrent`, the memory lands on the thread's current device whatever was asked for, as in newer releases. */
  create(call: Call, bytes: number, requested: Context, onCurrent: boolean): MemoryHandle {
    const { context, selection } = call.thread;
    if (requested !== context) {
      const [asked, current] = [`GPU ${requested.ordinal}`, `GPU ${context.ordinal}`];
      reportMisuse(call, {
        kind: "wrong-device",
        severity: onCurrent ? "error" : "warning",
        message: `${call.name} asks for memory on ${asked} while ${current} is current, and ${onCurrent ? "this release puts" : "ROCm 7.2 and later would put"} it on ${current}`,
        help: `call hipSetDevice(${requested.ordinal}) first.${selection ? "" : " This thread has never chosen a device."}`,
        spans: [],
        related: selection && [{ call: selection, role: "selection", label: `${current} was chosen` }],
      });
    }
    const home = onCurrent ? context : requested;
    return this.open(call, this.space.process.machine.memory.allocate(bytes, home.device), requested);
  }

  /** A new handle for a block, which may be another process's. */
  open(call: Call, block: Block, context: Context): MemoryHandle {
    return this.retain({ block, context, made: keepCall(call), references: 0 });
  }

  retain(handle: MemoryHandle): MemoryHandle {
    if (handle.references++ === 0) this.space.process.machine.memory.hold(handle.block);
    this.handles.add(handle);
    return handle;
  }

  release(call: Call, handle: MemoryHandle): void {
    this.requireHeld(call, handle, true);
    handle.released = keepCall(call);
    if (--handle.references === 0) this.drop(handle);
  }

  /** Reports the use of a released handle. The real runtime keeps one that is still mapped, so that is only a warning. */
  requireHeld(call: Call, handle: MemoryHandle, twice = false): void {
    if (handle.references > 0) return;
    const related = [{ call: handle.made, role: "allocation", label: "created" }];
    if (handle.released) related.push({ call: handle.released, role: "free", label: "released" });
    const survives = !twice && handle.block.views.some((view) => this.mapped.get(view) === handle);
    (survives ? reportMisuse : refuseMisuse)(call, {
      severity: survives ? "warning" : "error",
      kind: twice ? "invalid-free" : "use-after-free",
      message: `${call.name} was given a handle that was already released${survives ? ", and that only a mapping keeps alive" : ""}`,
      help: twice
        ? "release a handle once for its creation and once for each hipMemRetainAllocationHandle."
        : "release the handle after its last use. Mappings that exist by then keep the memory alive.",
      spans: [],
      related,
    });
  }

  handleAt(address: number): MemoryHandle | undefined {
    const mapping = this.space.map.at(address);
    return mapping && this.mapped.get(mapping);
  }

  /** As in the real runtime, a map that breaks the rules does nothing and still succeeds. */
  map(call: Call, address: number, bytes: number, handle: MemoryHandle): void {
    this.requireHeld(call, handle);
    const { block, context } = handle;
    const related = [{ call: handle.made, role: "allocation", label: "its handle was made" }];
    const subject = `hipMemMap of ${byteCount(bytes)} at ${hex(address)}`;
    if (bytes > block.size || address % GRANULARITY !== 0 || bytes % GRANULARITY !== 0) {
      const problem =
        bytes > block.size
          ? `is larger than its handle's ${byteCount(block.size)}`
          : `is not aligned to the granularity of ${byteCount(GRANULARITY)}`;
      const help = "round sizes and offsets up to hipMemGetAllocationGranularity, and map no more than was created.";
      refuseMisuse(call, { kind: "invalid-mapping", message: `${subject} ${problem}`, help, spans: [], related });
    }
    const breach = checkMap(this.space.map, address, bytes);
    if (breach) {
      reportMisuse(call, breach);
      return;
    }
    const grants = Grants.forAll("none");
    this.mapped.set(this.space.expose(call, block, { kind: "mapping", context, low: address, bytes, grants }), handle);
  }

  setAccess(call: Call, address: number, bytes: number, grants: readonly [Context, Access][]): void {
    for (const mapping of this.wholeMappings(call, address, bytes)) {
      for (const [{ device }, access] of grants) mapping.grants.set(device, access, keepCall(call));
    }
    this.space.process.machine.events.emit("regionsChanged");
  }

  /** The real runtime unmaps through the null stream of the memory's device, and so waits for that. */
  async unmap(call: Call, address: number, bytes: number): Promise<void> {
    const { machine } = this.space.process;
    const contexts = new Set(this.wholeMappings(call, address, bytes).map(({ context }) => context));
    await machine.scheduler.wait(
      call,
      [...contexts].flatMap(({ nullStream }) => nullStream.outstanding()),
    );
    if (this.space.process.ended) return;
    for (const mapping of this.wholeMappings(call, address, bytes)) {
      // Work that reaches the same bytes through another view is not disturbed.
      if (mapping.block?.views.length === 1) machine.events.emit("hostTouched", call, "unmap", wholeTouch(mapping));
      this.space.release(mapping, call);
    }
  }

  close(): void {
    for (const handle of this.handles) this.drop(handle);
  }

  private drop(handle: MemoryHandle): void {
    this.handles.delete(handle);
    this.space.process.machine.memory.drop(handle.block);
  }

  wholeMappings(call: Call, address: number, bytes: number): Allocation[] {
    const { map } = this.space;
    const breach = checkWholeMappings(map, call.name, address, bytes);
    if (breach) refuseMisuse(call, breach);
    return map.memory.live.overlapping(address, address + bytes);
  }
}
