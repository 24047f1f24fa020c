// Keeps the slots (see layout.ts) filled with the regions that the entered launch uses.
import type { Region, TouchKind } from "../launch.ts";
import type { AccessServices } from "./contract.ts";
import type { LaunchState } from "./launch-state.ts";
import {
  ENTERED,
  FIRST_SLOT,
  getLong,
  NO_SLOT,
  RECORDER,
  SITE_CACHE,
  SLOT,
  SLOT_COUNT,
  setLong,
  siteEntry,
  TOUCH_KINDS,
} from "./layout.ts";
import type { Shadow } from "./shadow.ts";
import { SHARED_WORD } from "./tables.ts";

/** A run that starts here touches nothing, and one that ends here holds everything. */
const FAR = 2 ** 52;
/** Scanning this many bytes' shadow costs about as much as a few loads' tests of it. */
const BYTES_FOR_EACH_LOAD = 1024;
const MIN_PATIENCE = 64;
const REMEMBERED_REGIONS = 1024;

const indexOf = (slot: number): number => Math.floor((slot - FIRST_SLOT) / SLOT.bytes);

export class Slots {
  private readonly words: Int32Array;
  private readonly regions: Region[] = [];
  private nextVictim = 0;
  private state: LaunchState | undefined;
  /** By arena offset, regions that were all written at `epoch`. */
  private readonly written = new Map<number, Region>();
  private epoch = 0;

  constructor(
    private readonly services: AccessServices,
    private readonly shadow: Shadow,
  ) {
    this.words = services.arena.i32;
    this.words.fill(NO_SLOT, SITE_CACHE.start / 4, (siteEntry(SITE_CACHE.entries - 1) + SITE_CACHE.entryBytes) / 4);
    this.words[ENTERED.slotsEnd / 4] = FIRST_SLOT;
  }

  /** Empties the slots, unless they serve this launch already. */
  serve(state: LaunchState | undefined): void {
    if (state === this.state) return;
    for (let index = 0; index < this.regions.length; index++) this.release(index);
    this.regions.length = 0;
    this.words[ENTERED.slotsEnd / 4] = FIRST_SLOT;
    this.state = state;
  }

  /** Goes back to testing the shadow if any thread has made heap bytes unwritten. */
  noticeUnwriting(): void {
    const epoch = Atomics.load(this.words, SHARED_WORD.unwrittenEpoch / 4);
    if (epoch === this.epoch) return;
    this.epoch = epoch;
    if (this.written.size === 0) return;
    this.written.clear();
    for (let index = 0; index < this.regions.length; index++) this.planShadowTests(index);
  }

  /** An address in the region that a site last used in this launch. */
  lastRegionOf(site: number): number | undefined {
    const entry = siteEntry(site) / 4;
    const current = this.words[entry + 1] === this.words[ENTERED.launch / 4];
    return current ? this.regions[indexOf(this.words[entry])]?.low : undefined;
  }

  /** For generated code, when no slot holds the address. */
  readonly fill = (address: number): number => {
    const { words, state } = this;
    const region = state?.regionAt(address);
    if (!state || !region || region.remotePid !== undefined) return NO_SLOT;
    let index = this.regions.length;
    if (index < SLOT_COUNT) words[ENTERED.slotsEnd / 4] += SLOT.bytes;
    else {
      index = this.nextVictim++ % SLOT_COUNT;
      this.release(index);
    }
    this.regions[index] = region;
    const slot = FIRST_SLOT + SLOT.bytes * index;
    const size = region.high - region.low;
    setLong(words, slot + SLOT.low, region.low);
    setLong(words, slot + SLOT.size, size);
    setLong(words, slot + SLOT.writableSize, region.writable ? size : 0);
    setLong(words, slot + SLOT.offset, region.offset);
    setLong(words, slot + SLOT.blockOffset, region.blockOffset);
    words[(slot + SLOT.updatesShadow) / 4] = region.tracksInit ? 1 : 0;
    this.planShadowTests(index);
    const internal = state.isInternal(region);
    for (let kind = 0; kind < TOUCH_KINDS.length; kind++) {
      const recorder = slot + SLOT.recorders + RECORDER.bytes * kind;
      setLong(words, recorder + RECORDER.low, internal ? 0 : FAR);
      setLong(words, recorder + RECORDER.high, FAR);
      setLong(words, recorder + RECORDER.bitmap, 0);
    }
    return slot;
  };

  /** For generated code, when a recorder's run is about to be replaced. */
  readonly saveRun = (recorder: number): void => {
    const { words } = this;
    const high = getLong(words, recorder + RECORDER.high);
    if (high === FAR || !this.state) return;
    const kind: TouchKind = TOUCH_KINDS[(((recorder - FIRST_SLOT) % SLOT.bytes) - SLOT.recorders) / RECORDER.bytes];
    const saved = this.state.recorders.of(this.regions[indexOf(recorder)], kind);
    saved.add(getLong(words, recorder + RECORDER.low), high);
    setLong(words, recorder + RECORDER.bitmap, saved.bitmap);
  };

  /** For generated code, when a slot's patience has run out. */
  readonly scanShadow = (slot: number): void => {
    const region = this.regions[indexOf(slot)];
    if (!region) return;
    this.noticeUnwriting();
    if (this.written.size >= REMEMBERED_REGIONS) {
      this.written.clear();
      for (let index = 0; index < this.regions.length; index++) this.planShadowTests(index);
    }
    if (this.shadow.isWritten(region.offset, region.high - region.low)) this.written.set(region.offset, region);
    this.planShadowTests(indexOf(slot));
  };

  private planShadowTests(index: number): void {
    const { tracksInit, offset, block, low, high } = this.regions[index];
    const slot = FIRST_SLOT + SLOT.bytes * index;
    const known = tracksInit ? this.written.get(offset) : undefined;
    const allWritten = known !== undefined && known.block === block && known.high - known.low >= high - low;
    this.words[(slot + SLOT.testsShadow) / 4] = tracksInit && !allWritten ? 1 : 0;
    this.words[(slot + SLOT.patience) / 4] = MIN_PATIENCE + (high - low) / BYTES_FOR_EACH_LOAD;
  }

  private release(index: number): void {
    const slot = FIRST_SLOT + SLOT.bytes * index;
    if (this.services.options.footprints) {
      for (let kind = 0; kind < TOUCH_KINDS.length; kind++) this.saveRun(slot + SLOT.recorders + RECORDER.bytes * kind);
    }
    setLong(this.words, slot + SLOT.size, 0);
    setLong(this.words, slot + SLOT.writableSize, 0);
  }
}
