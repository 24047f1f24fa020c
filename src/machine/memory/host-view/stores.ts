// The runtime's own copies never go through a program's mapping, so a page that is present there has been touched by the
// program.

import { closeSync, openSync, readSync } from "node:fs";
import { PAGE_BYTES } from "../../../exec/arena.ts";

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
