// Beside threads that can wake, the targets of copies and fills are not protected, and a thread that polls one learns
// unseen that earlier work is done. The program's page tables show afterwards whether any has been there.
import { PAGE_BYTES } from "../../exec/arena.ts";
import { alignDown, alignUp } from "../../exec/range-allocator.ts";
import { isHostMemory } from "../../machine/memory/allocation.ts";
import type { HostView } from "../../machine/memory/host-view/view.ts";
import type { Range } from "../../machine/memory/range-index.ts";
import { sizeOf } from "../../machine/memory/span.ts";
import type { Operation } from "../../machine/operation.ts";
import { type Wanted, wantsOf } from "./wants.ts";
import type { Window } from "./window.ts";

/** The program has to fault the pages in again. */
const MOST_DROPPED_BYTES = 2 ** 20;

interface Pages extends Range {
  readonly transfer: Operation;
  isUnwatched?: boolean;
}

const pagesAround = (transfer: Operation, low: number, high: number): Pages => ({
  transfer,
  low: alignDown(low, PAGE_BYTES),
  high: alignUp(high, PAGE_BYTES),
});

function isTouched(pages: Pages): boolean {
  const length = sizeOf(pages) / PAGE_BYTES;
  const touched = pages.transfer.stream.process.space.pageMap.touched(pages.low, length);
  return Array.from({ length }, (_, page) => touched(page)).includes(true);
}

export class Targets {
  /** The newest transfer whose pinned target is unwatched. */
  lastPinned = 0;
  /** By open transfer: its target's pages, which were not in the page tables when it was queued. */
  private readonly pinned = new Map<Operation, Pages>();
  /** Hosts seldom touch device memory, so the pages at its targets' ends will do. Each is here once, the oldest first. */
  private readonly device = new Map<string, Pages>();

  constructor(
    private readonly view: HostView,
    private readonly window: Window,
  ) {}

  /** Must come before the transfer runs. */
  prepare(transfer: Operation, { view, low, high }: Wanted): void {
    const pages = pagesAround(transfer, low, high);
    // The `init` check has its own use for the page tables.
    if (view.kind !== "pinned" || view.block.hasShadow || sizeOf(pages) > MOST_DROPPED_BYTES) return;
    for (const other of this.pinned.keys()) if (!this.window.open.has(other)) this.pinned.delete(other);
    if (isTouched(pages)) {
      // Dropping them would wipe out the trace of a poll of an earlier one.
      if ([...this.pinned.values()].some(({ low, high }) => low < pages.high && high > pages.low)) return;
      this.view.host.dropPagesAtOnce(pages);
      if (isTouched(pages)) return;
    }
    this.pinned.set(transfer, pages);
  }

  isPrepared(transfer: Operation): boolean {
    return this.pinned.has(transfer);
  }

  isDereferenced(transfer: Operation): boolean {
    return this.deviceEnds(transfer).some(isTouched);
  }

  leaveUnwatched(transfer: Operation): void {
    const { id } = transfer;
    const pages = this.pinned.get(transfer);
    if (pages) {
      pages.isUnwatched = true;
      this.lastPinned = Math.max(id, this.lastPinned);
    }
    for (const page of this.deviceEnds(transfer)) {
      const key = `${transfer.stream.process.id} ${page.low}`;
      if ((this.device.get(key)?.transfer.id ?? 0) >= id) continue;
      this.device.delete(key);
      this.device.set(key, page);
    }
  }

  /** Whether a thread has been at the unwatched target of this operation or a later one. */
  mayHaveTold(operation: number): boolean {
    if (operation === Infinity) return false;
    const pinned = [...this.pinned.values()].filter(({ isUnwatched }) => isUnwatched);
    return [...pinned, ...this.device.values()].some((pages) => pages.transfer.id >= operation && isTouched(pages));
  }

  /** Returns whether a thread has been at the unwatched pinned target of one that is no longer open. */
  forgetClosed(): boolean {
    const { open, oldestOpen } = this.window;
    for (const [key, { transfer }] of this.device) {
      if (transfer.id >= oldestOpen) break;
      this.device.delete(key);
    }
    let wasTouched = false;
    for (const [transfer, pages] of this.pinned) {
      if (open.has(transfer)) continue;
      this.pinned.delete(transfer);
      wasTouched ||= !!pages.isUnwatched && isTouched(pages);
    }
    return wasTouched;
  }

  watchAgain(): void {
    this.lastPinned = 0;
    this.device.clear();
    for (const pages of this.pinned.values()) pages.isUnwatched = false;
  }

  private deviceEnds(transfer: Operation): Pages[] {
    if (!transfer.task.willTouch) return [];
    return wantsOf(transfer, this.view)
      .filter(({ isTarget, view }) => isTarget && !isHostMemory(view))
      .flatMap(({ low, high }) => [pagesAround(transfer, low, low + 1), pagesAround(transfer, high - 1, high)]);
  }
}
