// Keeps the shadow through all that is no kernel: copies, fills, memory that changes hands, and the host's own stores.
import { PAGE_BYTES } from "../../exec/arena.ts";
import { HOST_WRITE_WINDOW } from "../../exec/launch.ts";
import type { Call } from "../../machine/call.ts";
import type { Machine } from "../../machine/machine.ts";
import { type Allocation, type Block, isHostMemory } from "../../machine/memory/allocation.ts";
import { sizeOf } from "../../machine/memory/span.ts";
import type { Run } from "../../machine/memory/transfer.ts";
import type { Process } from "../../machine/process.ts";
import { type ComputedBytes, Shadow } from "./shadow.ts";

/** How much is looked at in one go, from where anyone has touched a page. */
const STRETCH_BYTES = 2 ** 24;

const trackedOffset = ({ allocation, arenaOffset }: Run): number | undefined =>
  allocation?.block.hasShadow ? arenaOffset : undefined;

/** `reachedHost` hears of a copy that has brought the host bytes that were computed from unwritten ones. */
export function followHostSide(
  { events, arena }: Machine,
  reachedHost: (call: Call, address: number, computed: ComputedBytes) => void,
): void {
  const shadow = new Shadow(arena);

  /** The host stores unseen, so the pages of a view that it has touched count as written. Offsets are in the block. */
  function adoptStoresThrough(view: Allocation, start = 0, end = Number.POSITIVE_INFINITY): void {
    const { block } = view;
    if (!view.shownToHost || !block?.hasShadow) return;
    const last = block.offset + Math.min(end, view.offset + sizeOf(view));
    const first = block.offset + Math.floor(Math.max(start, view.offset) / PAGE_BYTES) * PAGE_BYTES;
    for (let at = arena.nextTouched(first); at < last; at = arena.nextTouched(at + STRETCH_BYTES)) {
      const pages = Math.ceil(Math.min(last - at, STRETCH_BYTES) / PAGE_BYTES);
      const touched = view.context.process.space.pageMap.touched(view.low - view.offset + at - block.offset, pages);
      for (let page = 0; page < pages; page++) if (touched(page)) shadow.define(at + page * PAGE_BYTES, PAGE_BYTES);
    }
  }

  function adoptStores(block: Block, offset: number, bytes: number): void {
    for (const view of block.views) adoptStoresThrough(view, offset, offset + bytes);
  }

  function adoptStoresAround({ space }: Process, address: number): void {
    const allocation = space.current(address);
    if (!allocation) return;
    const start = address - (address % HOST_WRITE_WINDOW);
    // A window can span several mappings.
    const spans = new Set([allocation, ...space.map.memory.live.overlapping(start, start + HOST_WRITE_WINDOW)]);
    for (const { block, offset, low } of spans) if (block) adoptStores(block, offset + start - low, HOST_WRITE_WINDOW);
  }

  function filled(to: Run, bytes = to.bytes): void {
    const target = trackedOffset(to);
    if (target !== undefined) shadow.define(target, bytes);
  }

  function copied(call: Call, to: Run, from: Run, bytes: number): void {
    const [target, source] = [trackedOffset(to), trackedOffset(from)];
    const block = from.allocation?.block;
    if (source === undefined || !block) filled(to, bytes);
    else if (target !== undefined) {
      if (!shadow.isWritten(source, bytes)) adoptStores(block, source - block.offset, bytes);
      shadow.copy(target, source, bytes);
    } else if ((!to.allocation || isHostMemory(to.allocation)) && shadow.findComputed(source, bytes)) {
      adoptStores(block, source - block.offset, bytes);
      const computed = shadow.findComputed(source, bytes);
      if (computed) reachedHost(call, from.address + computed.offset - source, computed);
    }
  }

  events
    .on("copied", copied)
    .on("filled", filled)
    .on("loaded", (block) => block.hasShadow && shadow.define(block.offset, block.size))
    .on("handedOver", (block, offset, bytes) => block.hasShadow && shadow.undefine(block.offset + offset, bytes))
    .on("viewEnding", adoptStoresThrough)
    .on("unwrittenMet", adoptStoresAround);
}
