// Puts each site's window (see layout.ts) on the region that it uses.
import { spanOf } from "../../jit/rows/forms.ts";
import { having, type Instrument } from "../instrument.ts";
import type { LaunchState } from "./launch-state.ts";
import { getLong, MAX_QUIET_BYTES, SITE, setLong } from "./layout.ts";
import type { Site } from "./site.ts";

/** Sites are aimed so often that asking each instrument whether it has a hook would show. */
const hooksOf = (instruments: readonly Instrument[]) => ({
  forbidders: having(instruments, "forbids"),
  openers: having(instruments, "openWindow"),
  closers: having(instruments, "closeWindow"),
  limiters: having(instruments, "freeBytes"),
  windowBytes: having(instruments, "windowBytes").map(({ windowBytes }) => windowBytes),
});

export class Windows {
  readonly open: Site[] = [];
  private state: LaunchState | undefined;
  private hooks = hooksOf([]);

  constructor(private readonly words: Int32Array) {}

  showTo(instruments: readonly Instrument[]): void {
    this.hooks = hooksOf(instruments);
  }

  /** Closes the windows of any other launch. */
  serve(state: LaunchState | undefined): void {
    if (state !== this.state) this.closeAll();
    this.state = state;
  }

  closeAll(): void {
    for (const site of this.open) {
      for (const instrument of this.hooks.closers) instrument.closeWindow(site);
      site.region = undefined;
      setLong(this.words, site.entry + SITE.size, 0);
      this.setFree(site, 0);
    }
    // Setting the length would call into the runtime, and drop the array's room.
    while (this.open.length > 0) this.open.pop();
  }

  /** Makes an access at `address` fit the site's window. False if only the slow path can serve it. */
  aim(site: Site, address: number): boolean {
    const { words, hooks } = this;
    const { entry, step } = site;
    const region = this.state?.regionAt(address);
    if (!region || region.remotePid !== undefined || (step.operation !== "load" && !region.writable)) return false;
    for (const instrument of hooks.forbidders) if (instrument.forbids(site, region)) return false;
    const offset = region.offset + (address - region.low);
    let start = region.offset;
    let end = start + (region.high - region.low);
    for (const windowBytes of hooks.windowBytes) {
      start = Math.max(start, offset - (offset % windowBytes));
      end = Math.min(end, offset - (offset % windowBytes) + windowBytes);
    }
    if (offset + step.bytes > end) return false;

    if (!site.region) this.open.push(site);
    else for (const instrument of hooks.closers) instrument.closeWindow(site);
    const moved = region !== site.region;
    site.region = region;
    setLong(words, entry + SITE.low, region.low + (start - region.offset));
    setLong(words, entry + SITE.size, end - start);
    setLong(words, entry + SITE.start, start);
    // An instrument may close all windows, and then the routine misses and asks again.
    for (const instrument of hooks.openers) if (site.region) instrument.openWindow(site, offset, moved);
    if (site.region) this.review(site);
    return true;
  }

  review(site: Site): void {
    let free = getLong(this.words, site.entry + SITE.size);
    for (const instrument of this.hooks.limiters) free = Math.min(free, instrument.freeBytes(site));
    this.setFree(site, free);
  }

  private setFree(site: Site, bytes: number): void {
    setLong(this.words, site.entry + SITE.free, bytes);
    setLong(this.words, site.entry + SITE.quietCount, this.quietRowStarts(site, bytes));
  }

  /** At how many of the window's first addresses a whole row can be served with no further check. */
  private quietRowStarts({ entry, step, stride }: Site, free: number): number {
    if (stride === undefined || stride < 0) return 0;
    // A row's addresses differ only in their low word, which must not wrap.
    const first = getLong(this.words, entry + SITE.low) - step.offset;
    const beforeWrapping = step.vectorAddress?.wide ? 2 ** 32 - (first >>> 0) : MAX_QUIET_BYTES;
    return Math.max(0, Math.min(free, beforeWrapping) - spanOf(stride) - step.bytes + 1);
  }
}
