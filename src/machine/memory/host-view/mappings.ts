// The mappings that show single allocations to a program, counted as Linux counts them: neighbours that continue each
// other in the arena are one.
import { RangeIndex } from "../range-index.ts";
import type { Pages, Pagetable } from "./program.ts";

/** Of Linux's 65,530 the rest is for slabs, their holes and the program itself. */
const MOST = 32_000;
/** How many of them are kept for memory that is mapped only when the host touches it. */
const FOR_FAULTS = 4000;

const continues = (first: Pages | undefined, second: Pages | undefined): boolean =>
  !!first && !!second && first.high === second.low && second.offset - first.offset === second.low - first.low;

export class Mappings<P extends Pages> {
  count = 0;
  private readonly shown = new RangeIndex<P>();
  /** Oldest first. */
  private readonly faulted = new Set<P>();

  /** `onEviction` is told of pages that are unmapped only to make room. */
  constructor(
    private readonly pagetable: Pagetable,
    private readonly onEviction: (pages: P) => void,
  ) {}

  at(address: number): P | undefined {
    return this.shown.containing(address);
  }

  /** False if there is no room. */
  offer(pages: P): boolean {
    const fits = this.count - this.faulted.size < MOST - FOR_FAULTS || this.joints(pages) > 0;
    if (fits) this.show(pages);
    return fits;
  }

  /** False if the pages were there all along, and the fault is of the program's own making. */
  showOnFault(pages: P): boolean {
    const known = this.at(pages.low);
    if (known && !this.faulted.has(known)) return false;
    if (known) {
      // Another thread faulted at the same moment.
      this.pagetable.map(known.low, known.high - known.low, known.offset);
      return true;
    }
    const [oldest] = this.faulted;
    if (this.faulted.size >= FOR_FAULTS) this.evict(oldest);
    this.faulted.add(pages);
    this.show(pages);
    return true;
  }

  hide(pages: P): void {
    // A hole would split a mapping in two, so with no room left, what follows it goes too.
    const rest: P[] = [];
    if (this.count >= MOST && this.joints(pages) === 2) {
      for (let last = pages; continues(last, this.at(last.high)); rest.push(last)) last = this.at(last.high) as P;
    }
    for (const later of rest.reverse()) this.evict(later);
    this.count -= 1 - this.joints(pages);
    this.shown.remove(pages);
    this.faulted.delete(pages);
    this.pagetable.unmap(pages.low, pages.high - pages.low);
  }

  private show(pages: P): void {
    this.count += 1 - this.joints(pages);
    this.shown.insert(pages);
    this.pagetable.map(pages.low, pages.high - pages.low, pages.offset);
  }

  private evict(pages: P): void {
    this.onEviction(pages);
    this.hide(pages);
  }

  private joints(pages: P): number {
    return Number(continues(this.at(pages.low - 1), pages)) + Number(continues(pages, this.at(pages.high)));
  }
}
