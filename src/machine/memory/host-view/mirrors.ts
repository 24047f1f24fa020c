// Registered memory that stays in the program is slow to reach lane by lane. A kernel that cannot signal or wait shares
// nothing with anyone before it ends, so it works on a copy, and the bytes that it has changed are stored at its end.
import { type Arena, PAGE_BYTES } from "../../../exec/arena.ts";
import { variantOf } from "../../../exec/code-cache.ts";
import { readKernelDescriptor } from "../../../exec/kernel-descriptor.ts";
import type { Launch, Region } from "../../../exec/launch.ts";
import { alignDown, alignUp } from "../../../exec/range-allocator.ts";
import { type Line, listFrom } from "../../../flow/listing.ts";
import { fencesBeyondGroup, mayBeGlobal, maySignal } from "../../../flow/signals.ts";
import { moveBytes } from "../../../os/libc.ts";
import type { Change, HostSide } from "./program.ts";

/** A launch copies more at a time as it goes on. */
const LEAST_STEP = 2 ** 16;
const MOST_STEP = 2 ** 22;
/** Copies take twice their size in RAM. Beyond this, a launch goes lane by lane. */
const MOST_BYTES = 2 ** 29;
/** So many small copies keep their pages for the next launch. */
const SPARES = 8;
const SPARE_BYTES = 2 ** 20;

/** Room for a block, and after that for what it held before. */
interface Room {
  readonly offset: number;
  readonly size: number;
}

interface Mirror extends Room {
  /** The program's addresses of the pages that have been copied. */
  readonly pages: Set<number>;
  readonly changes: Change[];
}

const mayShare = (line: Line): boolean =>
  fencesBeyondGroup(line) || maySignal(line) || line.accesses.some((step) => mayBeGlobal(step) && step.coherent);

export class Mirrors {
  private readonly byLaunch = new Map<number, { host: HostSide; blocks: Map<number, Mirror>; bytes: number }>();
  private readonly keepsToItself = new Map<string, boolean>();
  private readonly spares: Room[] = [];

  constructor(
    private readonly arena: Arena,
    private readonly isLive: (block: number) => boolean,
  ) {}

  /** The part of a remote region around an address, in a copy; or the region itself if that cannot be. */
  mirror(launch: Launch, host: HostSide, region: Region, address: number): Region {
    const { remotePid, remoteShift: shift, ...local } = region;
    if (shift === undefined || !this.suits(launch)) return region;
    const own = this.byLaunch.get(launch.id) ?? { host, blocks: new Map<number, Mirror>(), bytes: 0 };
    this.byLaunch.set(launch.id, own);
    // A registration that overlaps another gives the same bytes a new block.
    for (const [block, { changes }] of own.blocks) if (!this.isLive(block)) host.merge(changes.splice(0));
    const mirror = own.blocks.get(region.block) ?? this.create(region.blockSize);
    if (!mirror) return region;
    own.blocks.set(region.block, mirror);
    const start = mirror.offset + region.offset - region.blockOffset - region.low;
    const within = (step: number): [number, number] => {
      const low = alignDown(address + shift, step) - shift;
      return [Math.max(region.low, low), Math.min(region.high, low + step)];
    };
    const [first, end] = within(Math.min(MOST_STEP, 2 ** Math.floor(Math.log2(Math.max(LEAST_STEP, own.bytes)))));
    const copy = (low: number, high: number): boolean => {
      const before = mirror.pages.size;
      const isCopied = this.copy(host, mirror, low + shift, high + shift, start - shift, own.bytes < MOST_BYTES);
      own.bytes += PAGE_BYTES * (mirror.pages.size - before);
      return isCopied;
    };
    // No page may be reached both ways.
    const [low, high] = copy(first, end) ? [first, end] : within(PAGE_BYTES);
    if (copy(low, high)) return { ...local, low, high, blockOffset: mirror.offset, offset: start + low };
    return { ...region, low, high, offset: region.offset + low - region.low };
  }

  finish(launch: number): void {
    const own = this.byLaunch.get(launch);
    if (!own) return;
    this.byLaunch.delete(launch);
    const mirrors = [...own.blocks.values()];
    own.host.merge(mirrors.flatMap(({ changes }) => changes));
    for (const { offset, size } of mirrors) {
      if (size > SPARE_BYTES) this.arena.free(offset, 2 * size);
      else this.spares.push({ offset, size });
    }
    for (const { offset, size } of this.spares.splice(0, this.spares.length - SPARES))
      this.arena.free(offset, 2 * size);
  }

  private suits({ image, descriptor }: Launch): boolean {
    const key = `${image.codeId} ${descriptor}`;
    let suits = this.keepsToItself.get(key);
    if (suits === undefined) {
      const { code, target } = variantOf(this.arena, image, 64, false);
      const { waveSize, entry } = readKernelDescriptor(code, descriptor, target);
      const { lines, leaves } = listFrom({ code, target, waveSize }, entry);
      suits = !leaves && !lines.some(mayShare);
      this.keepsToItself.set(key, suits);
    }
    return suits;
  }

  private create(size: number): Mirror | undefined {
    const spare = this.spares.findLastIndex((it) => it.size === size);
    const offset = spare >= 0 ? this.spares.splice(spare, 1)[0].offset : this.arena.allocateData(2 * size);
    return offset === undefined ? undefined : { offset, size, pages: new Set(), changes: [] };
  }

  /** Whether all the pages of a range of the program's are there now. `start` plus an address is an offset in the arena. */
  private copy(host: HostSide, mirror: Mirror, from: number, to: number, start: number, mayGrow: boolean): boolean {
    const { pages, size } = mirror;
    for (let low = alignDown(from, PAGE_BYTES), high = low; low < to; low = high + PAGE_BYTES, high = low) {
      while (high < alignUp(to, PAGE_BYTES) && !pages.has(high)) high += PAGE_BYTES;
      if (high === low) continue;
      if (!mayGrow) return false;
      const bytes = { pointer: this.arena.pointerTo(start + low), length: high - low };
      try {
        host.memory.readInto(low, bytes);
      } catch {
        return false;
      }
      moveBytes({ ...bytes, pointer: bytes.pointer + size }, bytes);
      for (let page = low; page < high; page += PAGE_BYTES) pages.add(page);
      mirror.changes.push({ low, high, offset: start + low, distance: size });
    }
    return true;
  }
}
