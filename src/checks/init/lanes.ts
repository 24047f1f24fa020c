// The rules for memory steps, lane by lane: unwritten bits go wherever their data goes.
import { lowestBit } from "../../base/byte-set.ts";
import { setLong } from "../../exec/access/layout.ts";
import { wordsOf } from "../../exec/access/site.ts";
import { SHARED_START } from "../../exec/arena.ts";
import type { Workbench } from "../../exec/instrument.ts";
import type { LaneAccess } from "../../exec/lanes/lane-access.ts";
import { HOST_WRITE_WINDOW, type Region } from "../../exec/launch.ts";
import { COMPUTED, WAVE } from "../../jit/layout.ts";
import { LaneShadow, laterOrigin } from "./lane-shadow.ts";
import { MOVER, SHADOW_AT, WRITTEN_LDS } from "./layout.ts";
import type { Movers } from "./movers.ts";
import type { Origins } from "./origins.ts";
import type { Shadow } from "./shadow.ts";
import { DETAIL, LOCAL_DETAIL_ENTRIES, ShadowWords } from "./shadow-words.ts";

/** Stand for LDS and private memory where a block's number is wanted. */
const LOCAL_BLOCK = { lds: -1, private: -2, global: 0 } as const;

export class InitLanes {
  private readonly words: Int32Array;
  private readonly localShadow: ShadowWords;
  private readonly data: LaneShadow;
  private readonly compare: LaneShadow;
  private readonly old: LaneShadow;
  /** How many of the step's dwords have had unwritten bits in global memory or LDS, and where the last of them did. */
  private moved = 0;
  private movedIn: Region | undefined;
  private movedAt = 0;

  constructor(
    private readonly bench: Workbench,
    private readonly heapShadow: Shadow,
    private readonly origins: Origins,
    private readonly movers: Movers,
  ) {
    const { arena } = bench;
    this.words = arena.i32;
    const details = arena.requireLocal(DETAIL.bytes * LOCAL_DETAIL_ENTRIES);
    setLong(arena.i32, MOVER.localDetails, details);
    this.localShadow = new ShadowWords(arena, 0, details, LOCAL_DETAIL_ENTRIES, false);
    [this.data, this.compare, this.old] = [0, 1, 2].map(() => new LaneShadow(arena.i32));
  }

  begin(access: LaneAccess): void {
    const { step } = access.site;
    this.data.clear(wordsOf(step));
    if (step.compare !== undefined) this.compare.clear(wordsOf(step));
    if (step.operation !== "load") this.old.clear(wordsOf(step));
    if (!this.isTracking(access)) return;
    if (this.origins.checkAddress(access)) access.astray = true;
    if (step.data !== undefined) this.data.fromRegisters(access, step.data);
    if (step.compare !== undefined) this.compare.fromRegisters(access, step.compare);
  }

  touch(access: LaneAccess, start: number, bytes: number): void {
    const { operation } = access.site.step;
    if (operation !== "store") this.load(access, operation === "load" ? this.data : this.old, start, bytes);
    if (operation === "load") return;
    if (operation === "cmpswap") this.excuseRetry(access);
    if (operation !== "store") this.data.combine(operation, access, this.old);
    this.store(access, start, bytes);
  }

  end(access: LaneAccess): void {
    const { step } = access.site;
    if (step.result === undefined) return;
    const result = step.operation === "load" ? this.data : this.old;
    if (access.astray) result.clear(wordsOf(step));
    if (!this.isTracking(access) && !result.hasUnwritten(wordsOf(step))) return;
    this.bench.startTracking(access.wave);
    result.toRegisters(access, step.result);
  }

  endStep({ site }: LaneAccess): void {
    if (this.moved === 0) return;
    const { movedIn: region, movedAt } = this;
    const range = { low: 0, high: SHARED_START, origin: this.origins.sharedOrigin(region?.block ?? LOCAL_BLOCK.lds) };
    if (region) {
      const window = movedAt - (movedAt % HOST_WRITE_WINDOW);
      const loads = site.step.operation === "load";
      range.low = region.offset + (loads ? Math.max(window - region.low, 0) : 0);
      range.high =
        region.offset + (loads ? Math.min(window + HOST_WRITE_WINDOW, region.high) : region.high) - region.low;
    }
    this.movers.allow(site, range, this.moved);
    this.moved = 0;
  }

  private isTracking({ wave }: LaneAccess): boolean {
    return this.words[(wave + WAVE.tracking) / 4] !== 0;
  }

  private noteMoved({ space, region, address }: LaneAccess): void {
    if (space === "private") return;
    this.moved++;
    this.movedIn = region;
    this.movedAt = address;
  }

  /** Compilers build atomics on floats, and on part of a word, from a loop that expects whatever it last read. */
  private excuseRetry({ state, site }: LaneAccess): void {
    const { old, compare } = this;
    for (let word = 0; word < wordsOf(site.step); word++) {
      if (old.unwritten[word] === 0 || compare.unwritten[word] === 0) continue;
      for (const { origins } of [old, compare]) this.origins.excuse(state, origins[word]);
    }
  }

  private shadowOf({ region }: LaneAccess): ShadowWords | undefined {
    return region ? (region.hasShadow ? this.heapShadow.words : undefined) : this.localShadow;
  }

  /** Of the shadow byte for the byte that lies so far after the start of the lane's first dword. */
  private indexOf({ space, wave, dword, stride }: LaneAccess, distance: number): number {
    const { words } = this;
    const at = dword + (distance >>> 2) * stride;
    if (space === "global") return at / 4;
    const storage = words[(wave + WAVE[space]) / 4];
    return storage + words[SHADOW_AT[space] / 4] + (at - storage) / 4;
  }

  private load(access: LaneAccess, into: LaneShadow, start: number, bytes: number): void {
    const shadow = this.shadowOf(access);
    const { region } = access;
    if (!shadow) return;
    for (let done = 0, length = 0; done < bytes; done += length) {
      const inMemory = access.skew + done;
      const inData = start + done;
      length = Math.min(4 - (inMemory % 4), 4 - (inData % 4), bytes - done);
      const index = this.indexOf(access, inMemory);
      const mask = (-1 >>> (32 - 8 * length)) << (8 * (inMemory % 4));
      let bits = shadow.read(index) & mask;
      if (bits !== 0 && region && this.origins.refreshShadow(access.address + inData)) bits = shadow.read(index) & mask;
      if (bits === 0) continue;
      bits = (bits >>> (8 * (inMemory % 4))) << (8 * (inData % 4));
      const word = inData >>> 2;
      let origin = laterOrigin(shadow.origin, into.origins[word]);
      if ((origin & ~COMPUTED) === 0) {
        const address = access.address + 4 * word + (lowestBit(bits) >>> 3);
        origin |= this.origins.newOrigin(access, region?.block ?? LOCAL_BLOCK[access.space], address);
      }
      this.noteMoved(access);
      into.unwritten[word] |= bits;
      into.origins[word] = origin;
    }
  }

  private store(access: LaneAccess, start: number, bytes: number): void {
    const { data, words } = this;
    const { state, site, wave, lane } = access;
    const shadow = this.shadowOf(access);
    for (let done = 0, length = 0; done < bytes; done += length) {
      const inMemory = access.skew + done;
      const inData = start + done;
      length = Math.min(4 - (inMemory % 4), 4 - (inData % 4), bytes - done);
      const mask = (-1 >>> (32 - 8 * length)) << (8 * (inMemory % 4));
      const bits = ((data.unwritten[inData >>> 2] >>> (8 * (inData % 4))) << (8 * (inMemory % 4))) & mask;
      const origin = data.origins[inData >>> 2];
      shadow?.write(this.indexOf(access, inMemory), mask, bits, origin);
      if (bits === 0) continue;
      if (shadow) this.noteMoved(access);
      if (access.space === "lds") {
        const written = (words[(wave + WAVE.group) / 4] + WRITTEN_LDS) / 4;
        words[written] = Math.min(words[written], access.address & ~3);
      }
      if (origin & COMPUTED && access.region?.hostVisible) {
        this.origins.report(state, "host-visible", wave, site.offset, lane, origin);
      }
    }
  }
}
