// Linux allows a process about 65,000 mappings. Once a program has many allocations, new ones are cut from slabs, each
// of which is one range of addresses, one range of the arena, and so one mapping.
import { type Arena, PAGE_BYTES } from "../../../exec/arena.ts";
import { alignUp } from "../../../exec/range-allocator.ts";
import { Placement } from "../placement.ts";
import { type Range, RangeIndex } from "../range-index.ts";
import type { Pages, Pagetable } from "./program.ts";

const MIB = 2 ** 20;
/** The pages of this many freed allocations stay unmapped, so that the host's use of them faults. */
const HOLES = 4000;

interface Slab extends Pages {
  used: number;
  cells: number;
}

/** Room for one block. */
export interface Cell {
  readonly low: number;
  readonly offset: number;
  giveBack(): void;
}

export class Slabs {
  private readonly all = new RangeIndex<Slab>();
  private readonly placement: Placement;
  private readonly slabBytes: number;
  /** By address, oldest first. */
  private readonly holes = new Map<number, { slab: Slab; bytes: number }>();
  private current: Slab | undefined;

  constructor(
    private readonly arena: Arena,
    private readonly pagetable: Pagetable,
    private readonly window: Range,
    variant: number,
  ) {
    this.slabBytes = arena.isVast ? 1024 * MIB : 64 * MIB;
    this.placement = new Placement(window, this.all, variant, () => 0);
  }

  /** Nothing for a size of which there cannot be many. */
  cut(bytes: number): Cell | undefined {
    if (bytes > this.slabBytes / 4) return undefined;
    const hasRoomForGaps =
      this.arena.isVast && this.all.size * this.slabBytes < (this.window.high - this.window.low) / 4;
    // Uneven, as in `Placement`.
    const gap = hasRoomForGaps ? (1 + ((this.current?.cells ?? 0) % 3)) * MIB : PAGE_BYTES;
    const size = alignUp(bytes, PAGE_BYTES);
    if (!this.current || this.current.used + gap + size > this.slabBytes) this.open();
    const slab = this.current;
    if (!slab) return undefined;
    const start = slab.used + gap;
    slab.used = start + size;
    slab.cells++;
    const giveBack = (): void => {
      this.arena.clear(slab.offset + start, size);
      slab.cells--;
      this.closeIfEmpty(slab);
    };
    return { low: slab.low + start, offset: slab.offset + start, giveBack };
  }

  holds(address: number): boolean {
    return this.all.containing(address) !== undefined;
  }

  /** A cell is mapped from the start, and again when a pool lets it out anew. */
  show(low: number): void {
    const hole = this.holes.get(low);
    if (!hole) return;
    this.holes.delete(low);
    this.pagetable.map(low, hole.bytes, hole.slab.offset + low - hole.slab.low);
  }

  hide({ low, high }: Range): void {
    this.holes.set(low, { slab: this.all.containing(low) as Slab, bytes: high - low });
    this.pagetable.unmap(low, high - low);
    if (this.holes.size > HOLES) this.show(this.holes.keys().next().value as number);
  }

  /** The last slab goes with its last cell, like the others. */
  close(): void {
    const { current } = this;
    this.current = undefined;
    if (current) this.closeIfEmpty(current);
  }

  private open(): void {
    const { slabBytes } = this;
    this.close();
    const low = this.placement.next(slabBytes);
    const offset = low && this.arena.allocateData(slabBytes);
    if (!low || !offset) return;
    this.current = { low, high: low + slabBytes, offset, used: 0, cells: 0 };
    this.all.insert(this.current);
    this.pagetable.map(low, slabBytes, offset);
  }

  private closeIfEmpty(slab: Slab): void {
    if (slab.cells > 0 || slab === this.current) return;
    for (const [low, hole] of this.holes) if (hole.slab === slab) this.holes.delete(low);
    this.all.remove(slab);
    this.pagetable.unmap(slab.low, this.slabBytes);
    this.arena.free(slab.offset, this.slabBytes);
  }
}
