// Learns how much of the start of each region is written, so that loads there need no look at the shadow.
import { getLong, SITE, setLong } from "../../exec/access/layout.ts";
import type { Site } from "../../exec/access/site.ts";
import type { Workbench } from "../../exec/instrument.ts";
import type { Region } from "../../exec/launch.ts";
import { SHARED_WORD } from "../tables.ts";
import { SITE_STATE } from "./layout.ts";
import type { Shadow } from "./shadow.ts";

/** After this many steps that test the shadow, as many bytes again as are known to be written are looked at. */
const PATIENCE = 64;
const SCAN_BYTES = { least: 2 ** 16, most: 2 ** 20 };
const REMEMBERED_REGIONS = 4096;

export class WrittenWindows {
  private readonly words: Int32Array;
  /** By arena offset, how much of a region's start has been written since `epoch`. */
  private readonly written = new Map<number, { block: number; bytes: number }>();
  private epoch = 0;

  constructor(
    private readonly bench: Workbench,
    private readonly shadow: Shadow,
  ) {
    this.words = bench.arena.i32;
  }

  /** Goes back to testing the shadow if any thread has made heap bytes unwritten. */
  noticeUnwriting(): void {
    const epoch = this.words[SHARED_WORD.unwrittenEpoch / 4];
    if (epoch === this.epoch) return;
    this.epoch = epoch;
    if (this.written.size > 0) this.forget();
  }

  bePatient({ entry }: Site): void {
    this.words[(entry + SITE_STATE.patience) >> 2] = PATIENCE;
  }

  /** Tells a site how much of its window is written. Stores always mark: another thread may have just unwritten it. */
  plan({ entry, step, region }: Site): number {
    const size = getLong(this.words, entry + SITE.size);
    let written = size;
    if (region?.hasShadow) {
      const skipped = getLong(this.words, entry + SITE.start) - region.offset;
      written = step.operation === "store" ? 0 : Math.max(0, Math.min(this.known(region) - skipped, size));
    }
    setLong(this.words, entry + SITE_STATE.written, written);
    return written;
  }

  /** For when a site's patience has run out. */
  readonly scan = (id: number): void => {
    const site = this.bench.sites[id];
    const { region } = site;
    this.bePatient(site);
    if (!region) return;
    this.noticeUnwriting();
    if (this.written.size >= REMEMBERED_REGIONS) this.forget();
    const known = this.known(region);
    const bytes = Math.min(Math.max(known, SCAN_BYTES.least), SCAN_BYTES.most, region.high - region.low - known);
    const more = this.shadow.writtenFrom(region.offset + known, bytes);
    if (more > 0) this.written.set(region.offset, { block: region.block, bytes: known + more });
    this.bench.windows.review(site);
  };

  private known(region: Region): number {
    const known = this.written.get(region.offset);
    return known?.block === region.block ? Math.min(known.bytes, region.high - region.low) : 0;
  }

  private forget(): void {
    const { windows } = this.bench;
    this.written.clear();
    for (const site of windows.open) windows.review(site);
  }
}
