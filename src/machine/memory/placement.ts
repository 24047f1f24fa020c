// Chooses device addresses. They are far apart and not used again soon, so that a stray or stale pointer still names
// the allocation that it came from.

import { alignUp } from "../../exec/range-allocator.ts";
import type { Range, RangeIndex } from "./range-index.ts";

const MIB = 2 ** 20;
const GIB = 2 ** 30;

/** Addresses that are free in a process, unless a sanitizer has them. native/client/connection.c then finds others. */
export const DEVICE_WINDOW: Range = { low: 0x2000_0000_0000, high: 0x5000_0000_0000 };
/** From this size on an allocation has a zone of its own, where small ones cannot break up the room. */
const LARGE_BYTES = GIB;

/** How far from an allocation an address with no other pedigree is still blamed on it. */
export const OVERRUN_REACH = 16 * GIB;

export const inDeviceWindow = ({ deviceWindow }: { deviceWindow: Range }, address: number): boolean =>
  address >= deviceWindow.low && address < deviceWindow.high;

/** The first gaps are wider than a 32-bit index of floats can reach; later ones shrink so that the window lasts. */
function shrinkingGap(placed: number): number {
  if (placed < 256) return 17 * GIB;
  if (placed < 4096) return GIB;
  return placed < 65_536 ? 64 * MIB : 8 * MIB;
}

/** Walks through a window, and starts again at its end. */
export class Placement {
  private cursor: number;
  private placed = 0;

  /** Each `variant` gives other addresses, so that a pointer sent to another process means nothing there. */
  constructor(
    readonly window: Range,
    private readonly taken: RangeIndex<Range>,
    variant: number,
    private readonly gapAfter: (placed: number) => number,
  ) {
    this.cursor = window.low + (variant % 127) * 130 * MIB;
  }

  next(bytes: number, alignment = 0): number | undefined {
    // Gaps are uneven, or one round stride would lead from each allocation into the next.
    const gap = this.gapAfter(this.placed) + ((this.placed++ * 5) % 13) * 2 * MIB;
    const step = Math.max(alignment, 2 * MIB);
    for (const start of [this.cursor, this.window.low]) {
      for (let low = alignUp(start + gap, step); low + bytes <= this.window.high; ) {
        const obstacle = this.taken.below(low + bytes + gap);
        if (!obstacle || obstacle.high + gap <= low) {
          this.cursor = low + bytes;
          return low;
        }
        low = alignUp(obstacle.high + gap, step);
      }
    }
    return undefined;
  }
}

/** The zones of one process's window. */
export class Zones {
  readonly slabs: Range;
  readonly reservations: Placement;
  private readonly small: Placement;
  private readonly large: Placement;
  private readonly lastResort: Placement;

  constructor(
    { low, high }: Range,
    taken: { memory: RangeIndex<Range>; reservations: RangeIndex<Range> },
    variant: number,
  ) {
    const edge = (twelfths: number): number => low + alignUp(((high - low) * twelfths) / 12, 2 * MIB);
    const zone = (from: number, to: number): Range => ({ low: edge(from), high: edge(to) });
    const scale = (high - low) / (DEVICE_WINDOW.high - DEVICE_WINDOW.low);
    const gap = (placed: number): number => Math.max(Math.floor(scale * shrinkingGap(placed)), 2 * MIB);
    this.small = new Placement(zone(0, 3), taken.memory, variant, gap);
    this.large = new Placement(zone(3, 5), taken.memory, variant, gap);
    this.lastResort = new Placement(zone(0, 5), taken.memory, variant, () => 0);
    this.slabs = zone(5, 6);
    this.reservations = new Placement(zone(6, 12), taken.reservations, variant, gap);
  }

  place(bytes: number): number | undefined {
    return (bytes < LARGE_BYTES ? this.small : this.large).next(bytes) ?? this.lastResort.next(bytes);
  }
}
