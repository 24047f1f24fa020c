// Aims each site's window (see layout.ts) at the region that it uses, and collects what it has touched there.

import { isAtomic } from "../../isa/step.ts";
import { spanOf } from "../../jit/rows/forms.ts";
import type { Region } from "../launch.ts";
import type { AccessServices } from "./contract.ts";
import type { LaunchState } from "./launch-state.ts";
import { getLong, MAX_QUIET_BYTES, SITE, setLong } from "./layout.ts";
import { CELL_CHUNK_BYTES, type CellStore } from "./races/cell-store.ts";
import type { Shadow } from "./shadow.ts";
import { type Site, touchKindOf } from "./site.ts";
import { SHARED_WORD } from "./tables.ts";

/** A run that ends here holds everything. */
const FAR = 2 ** 52;
/** After this many steps that test the shadow, as many bytes again as are known to be written are looked at. */
const PATIENCE = 64;
const SCAN_BYTES = { least: 2 ** 16, most: 2 ** 20 };
const REMEMBERED_REGIONS = 4096;

export class Windows {
  private readonly words: Int32Array;
  private readonly aimed: Site[] = [];
  private state: LaunchState | undefined;
  /** By arena offset, how much of a region's start has been written since `epoch`. */
  private readonly written = new Map<number, { block: number; bytes: number }>();
  private epoch = 0;

  constructor(
    private readonly services: AccessServices,
    private readonly shadow: Shadow,
    private readonly cells: CellStore | undefined,
  ) {
    this.words = services.arena.i32;
  }

  /** Closes the windows of any other launch. */
  serve(state: LaunchState | undefined): void {
    if (state !== this.state) this.closeAll();
    this.state = state;
  }

  closeAll(): void {
    for (const site of this.aimed) {
      this.saveRun(site);
      site.region = site.recorder = undefined;
      setLong(this.words, site.entry + SITE.size, 0);
      this.setWritten(site, 0);
    }
    this.aimed.length = 0;
  }

  /** Goes back to testing the shadow if any thread has made heap bytes unwritten. */
  noticeUnwriting(): void {
    const epoch = this.words[SHARED_WORD.unwrittenEpoch / 4];
    if (epoch === this.epoch) return;
    this.epoch = epoch;
    if (this.written.size > 0) this.forgetWritten();
  }

  /** Makes an access at `address` fit the site's window and its run. False if only the slow path can serve it. */
  aim(site: Site, address: number): boolean {
    const { words } = this;
    const { entry, step } = site;
    const state = this.state as LaunchState;
    const region = state.regionAt(address);
    if (!region || region.remotePid !== undefined || (step.operation !== "load" && !region.writable)) return false;
    const offset = region.offset + (address - region.low);
    const cells = region.internal ? undefined : this.cells;
    const chunk = offset - (offset % CELL_CHUNK_BYTES);
    const start = cells ? Math.max(region.offset, chunk) : region.offset;
    const end = Math.min(region.offset + (region.high - region.low), cells ? chunk + CELL_CHUNK_BYTES : FAR);
    if (offset + step.bytes > end) return false;
    const planes = cells?.planesFor(offset, step.operation !== "load");

    if (site.region) this.saveRun(site);
    else this.aimed.push(site);
    if (region !== site.region) {
      const kind = touchKindOf(step);
      const records = this.services.options.footprints && !region.internal && (kind !== "read" || state.recordsReads);
      site.recorder = records ? state.recorders.of(region, kind) : undefined;
      site.region = region;
      words[(entry + SITE.patience) >> 2] = PATIENCE;
    }
    setLong(words, entry + SITE.low, region.low + (start - region.offset));
    setLong(words, entry + SITE.size, end - start);
    setLong(words, entry + SITE.start, start);
    setLong(words, entry + SITE.runLow, site.recorder ? offset : 0);
    setLong(words, entry + SITE.runHigh, site.recorder ? offset : FAR);
    setLong(words, entry + SITE.bitmap, site.recorder?.bitmapFor(site.offset) ?? 0);
    setLong(words, entry + SITE.writeCells, planes?.writes ?? 0);
    setLong(words, entry + SITE.readCells, planes?.reads ?? 0);
    this.planShadowTests(site, region);
    return true;
  }

  /** For when a site's patience has run out. */
  scanShadow(site: Site): void {
    const { region } = site;
    this.words[(site.entry + SITE.patience) >> 2] = PATIENCE;
    if (!region) return;
    this.noticeUnwriting();
    if (this.written.size >= REMEMBERED_REGIONS) this.forgetWritten();
    const known = this.knownWritten(region);
    const bytes = Math.min(Math.max(known, SCAN_BYTES.least), SCAN_BYTES.most, region.high - region.low - known);
    const more = this.shadow.writtenFrom(region.offset + known, bytes);
    if (more > 0) this.written.set(region.offset, { block: region.block, bytes: known + more });
    this.planShadowTests(site, region);
  }

  private knownWritten(region: Region): number {
    const known = this.written.get(region.offset);
    return known?.block === region.block ? Math.min(known.bytes, region.high - region.low) : 0;
  }

  private forgetWritten(): void {
    this.written.clear();
    for (const site of this.aimed) this.planShadowTests(site, site.region as Region);
  }

  /** Stores always mark the shadow: another thread may have made the bytes unwritten a moment ago. */
  private planShadowTests(site: Site, region: Region): void {
    const size = getLong(this.words, site.entry + SITE.size);
    const skipped = getLong(this.words, site.entry + SITE.start) - region.offset;
    const reads = site.step.operation === "load" || isAtomic(site.step);
    const written =
      !region.tracksInit || !this.services.options.init ? size : reads ? this.knownWritten(region) - skipped : 0;
    this.setWritten(site, Math.max(0, Math.min(written, size)));
  }

  private setWritten(site: Site, bytes: number): void {
    setLong(this.words, site.entry + SITE.written, bytes);
    setLong(this.words, site.entry + SITE.quietCount, this.quietRowStarts(site, bytes));
  }

  /** At how many of the window's first addresses a whole row can be served with no further check. */
  private quietRowStarts({ entry, step, stride, recorder }: Site, written: number): number {
    if (stride === undefined || stride < 0 || recorder) return 0;
    // A row's addresses differ only in their low word, which must not wrap.
    const first = getLong(this.words, entry + SITE.low) - step.offset;
    const beforeWrapping = step.vectorAddress?.wide ? 2 ** 32 - (first >>> 0) : MAX_QUIET_BYTES;
    return Math.max(0, Math.min(written, beforeWrapping) - spanOf(stride) - step.bytes + 1);
  }

  private saveRun({ entry, recorder, offset }: Site): void {
    if (!recorder) return;
    const low = getLong(this.words, entry + SITE.runLow);
    const high = getLong(this.words, entry + SITE.runHigh);
    if (high > low) recorder.add(low, high, offset);
  }
}
