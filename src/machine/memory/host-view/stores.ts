// The host can store straight into device memory, unseen. But the runtime's own copies never go through the program's
// mapping, so a page that is present there has been touched by the program, and counts as written from then on.
import { closeSync, openSync, readSync } from "node:fs";
import { Shadow } from "../../../exec/access/shadow.ts";
import { PAGE_BYTES } from "../../../exec/arena.ts";
import type { Allocation, Block } from "../allocation.ts";
import { sizeOf } from "../span.ts";

/** How much is looked at in one go, from where anyone has touched a page. */
const STRETCH_BYTES = 2 ** 24;
const ENTRY_BYTES = 8;
/** In an entry's last byte. */
const PRESENT_OR_SWAPPED = 0xc0;

/** One process's /proc/PID/pagemap. */
export class PageMap {
  private fd: number | undefined;

  constructor(private readonly pid: number) {}

  /** Whether each page is in the page tables. If Linux will not say, all are taken to be: silence beats a false alarm. */
  touched(address: number, pages: number): (page: number) => boolean {
    const entries = new Uint8Array(pages * ENTRY_BYTES);
    try {
      this.fd ??= openSync(`/proc/${this.pid}/pagemap`, "r");
      const read = readSync(this.fd, entries, 0, entries.length, (address / PAGE_BYTES) * ENTRY_BYTES);
      entries.fill(PRESENT_OR_SWAPPED, read);
    } catch {
      entries.fill(PRESENT_OR_SWAPPED);
    }
    return (page) => (entries[(page + 1) * ENTRY_BYTES - 1] & PRESENT_OR_SWAPPED) !== 0;
  }

  close(): void {
    if (this.fd !== undefined) closeSync(this.fd);
    this.fd = undefined;
  }
}

/** Marks the pages of one view that its program has touched as written, between two offsets in the block. */
export function adoptStoresThrough(view: Allocation, start = 0, end = Number.POSITIVE_INFINITY): void {
  const { block } = view;
  const { space, machine } = view.context.process;
  if (!view.shownToHost || !block?.tracksInit || !machine.options.checks.has("init")) return;
  const { arena } = machine;
  const last = block.offset + Math.min(end, view.offset + sizeOf(view));
  const first = block.offset + Math.floor(Math.max(start, view.offset) / PAGE_BYTES) * PAGE_BYTES;
  let shadow: Shadow | undefined;
  for (let at = arena.nextTouched(first); at < last; at = arena.nextTouched(at + STRETCH_BYTES)) {
    const pages = Math.ceil(Math.min(last - at, STRETCH_BYTES) / PAGE_BYTES);
    const touched = space.pageMap.touched(view.low - view.offset + at - block.offset, pages);
    for (let page = 0; page < pages; page++) {
      if (!touched(page)) continue;
      shadow ??= new Shadow(arena);
      shadow.define(at + page * PAGE_BYTES, PAGE_BYTES);
    }
  }
}

/** The same for every process that can see the block. */
export function adoptHostStores(block: Block, offset: number, bytes: number): void {
  for (const view of block.views) adoptStoresThrough(view, offset, offset + bytes);
}
