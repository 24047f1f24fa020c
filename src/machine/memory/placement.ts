// Chooses device addresses. They are far apart and not used again soon, so that a stray or stale pointer still names
// the allocation that it came from.

import { alignUp } from "../../exec/range-allocator.ts";
import type { Range, RangeIndex } from "./range-index.ts";

const MIB = 2 ** 20;
const GIB = 2 ** 30;

/** Addresses that are free in every process. */
const DEVICE_WINDOW: Range = { low: 0x2000_0000_0000, high: 0x5000_0000_0000 };
export const ALLOCATION_WINDOW: Range = { low: DEVICE_WINDOW.low, high: 0x3800_0000_0000 };
export const RESERVATION_WINDOW: Range = { low: ALLOCATION_WINDOW.high, high: DEVICE_WINDOW.high };

/** How far from an allocation an address with no other pedigree is still blamed on it. */
export const OVERRUN_REACH = 16 * GIB;

export const inDeviceWindow = (address: number): boolean =>
  address >= DEVICE_WINDOW.low && address < DEVICE_WINDOW.high;

/** The first gaps are wider than a 32-bit index of floats can reach; later ones shrink so that the window lasts. */
function gapAfter(placed: number): number {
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
    private readonly window: Range,
    private readonly taken: RangeIndex<Range>,
    variant: number,
  ) {
    this.cursor = window.low + (variant % 127) * 130 * MIB;
  }

  next(bytes: number, alignment = 0): number | undefined {
    // Gaps are uneven, or one round stride would lead from each allocation into the next.
    const gap = gapAfter(this.placed) + ((this.placed++ * 5) % 13) * 2 * MIB;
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
