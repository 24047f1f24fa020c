// The mappings that show single allocations to a program, counted as Linux counts them: neighbours that continue each
// other in the arena are one.
import { RangeIndex } from "../range-index.ts";
import type { Pages, Pagetable } from "./program.ts";

/** Up to this many, Linux is not asked. */
const SURELY_FIT = 12_000;
/** Left for slabs, their holes and the program itself. */
const SPARED = 6000;

const continues = (first: Pages | undefined, second: Pages | undefined): boolean =>
  !!first && !!second && first.high === second.low && second.offset - first.offset === second.low - first.low;

export class Mappings {
  count = 0;
  private readonly shown = new RangeIndex<Pages>();
  /** Pages of ended allocations that are still mapped, because a hole would take one mapping more. */
  private readonly lingering = new Set<Pages>();
  private nextLook = SURELY_FIT;
  private isFull = false;

  /** `room` says how many more mappings Linux would give the program. */
  constructor(
    private readonly pagetable: Pagetable,
    private readonly room: () => number,
  ) {}

  /** Whether there may be one more. */
  get hasRoom(): boolean {
    if (this.count < this.nextLook) return true;
    if (this.isFull) return false;
    const left = this.room() - SPARED;
    this.isFull = left < SPARED / 8;
    this.nextLook = this.count + (this.isFull ? 0 : left / 2);
    return !this.isFull;
  }

  at(address: number): Pages | undefined {
    const pages = this.shown.containing(address);
    return pages && !this.lingering.has(pages) ? pages : undefined;
  }

  show(pages: Pages): void {
    if (this.lingering.size > 0) for (const old of this.shown.overlapping(pages.low, pages.high)) this.remove(old);
    this.count += 1 - this.joints(pages);
    this.shown.insert(pages);
    this.pagetable.map(pages.low, pages.high - pages.low, pages.offset);
  }

  /** False if the pages have to stay. */
  hide(pages: Pages): boolean {
    if (this.joints(pages) === 2 && !this.hasRoom) {
      this.lingering.add(pages);
      return false;
    }
    const going = [pages];
    for (const next of going) {
      this.remove(next);
      for (const side of this.neighbours(next)) if (side && this.lingering.has(side)) going.push(side);
    }
    if (this.count < this.nextLook - SPARED) this.isFull = false;
    return true;
  }

  private remove(pages: Pages): void {
    this.count -= 1 - this.joints(pages);
    this.shown.remove(pages);
    this.lingering.delete(pages);
    this.pagetable.unmap(pages.low, pages.high - pages.low);
  }

  private neighbours({ low, high }: Pages): (Pages | undefined)[] {
    return [this.shown.containing(low - 1), this.shown.containing(high)];
  }

  private joints(pages: Pages): number {
    const [before, after] = this.neighbours(pages);
    return Number(continues(before, pages)) + Number(continues(pages, after));
  }
}
