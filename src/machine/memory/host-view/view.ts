// The host's view of memory: what a program finds at device addresses, and in `own` what the GPUs find at its addresses.
// All that it may touch is mapped before the call that made it returns,
// because a system call, or a thread with signals blocked, cannot take a fault.
import { type Arena, PAGE_BYTES } from "../../../exec/arena.ts";
import { alignDown, alignUp } from "../../../exec/range-allocator.ts";
import { mappingCount, mostMappings } from "../../../os/proc.ts";
import type { BackedAllocation } from "../allocation.ts";
import type { Range } from "../range-index.ts";
import { Mappings } from "./mappings.ts";
import { type BlockMaker, OwnMemory } from "./own-memory.ts";
import type { HostSide, Pages } from "./program.ts";
import { type Cell, Slabs } from "./slabs.ts";

/** Up to this many mappings, each allocation has one of its own, with nothing around it. */
const SOLITARY_MAPPINGS = 12_000;

const mappingLimit = (): string =>
  `Linux's limit of ${mostMappings().toLocaleString("en")} mappings in a process (sysctl vm.max_map_count)`;

/** Variables share pages, so a module's are shown all together. */
function pagesOf({ kind, low, high, offset, block }: BackedAllocation): Pages {
  if (kind === "variable") return { low: low - offset, high: low - offset + block.size, offset: block.offset };
  const inPage = low % PAGE_BYTES;
  return { low: low - inPage, high: alignUp(high, PAGE_BYTES), offset: block.offset + offset - inPage };
}

/** What the view needs of its address space. */
export interface Surroundings {
  readonly pid: number;
  readonly arena: Arena;
  readonly slabWindow: Range;
  /** As for `Placement`. */
  readonly variant: number;
  readonly makeBlock: BlockMaker;
  note(text: string): void;
}

export class HostView {
  readonly own: OwnMemory;
  /** The live managed memory, which kernels can reach by name. */
  readonly managed = new Set<BackedAllocation>();
  private readonly mappings: Mappings;
  private readonly slabs: Slabs;
  private readonly note: Surroundings["note"];
  private isClosed = false;

  constructor(
    readonly host: HostSide,
    { pid, arena, slabWindow, variant, makeBlock, note }: Surroundings,
  ) {
    const pagetable = {
      map: (address: number, bytes: number, offset: number) => this.isClosed || host.map(address, bytes, offset),
      unmap: (address: number, bytes: number) => this.isClosed || host.unmap(address, bytes),
    };
    this.mappings = new Mappings(pagetable, () => mostMappings() - mappingCount(pid));
    this.note = note;
    this.slabs = new Slabs(arena, pagetable, slabWindow, variant);
    this.own = new OwnMemory(pid, host, arena, makeBlock);
    host.catchHostFaults();
  }

  /** Where new memory must lie for the program to see it; nothing while it may lie anywhere. */
  cellFor(bytes: number): Cell | undefined {
    return this.mappings.count < SOLITARY_MAPPINGS ? undefined : this.slabs.cut(bytes);
  }

  /** What keeps memory that no slab can hold from being mapped, if anything. */
  get limit(): string | undefined {
    return this.mappings.hasRoom ? undefined : mappingLimit();
  }

  offer(allocation: BackedAllocation): void {
    const { kind, low } = allocation;
    if (kind === "runtime" || kind === "registered") return;
    allocation.shownToHost = true;
    if (kind === "managed") this.managed.add(allocation);
    if (this.slabs.holds(low)) this.slabs.show(low);
    else if (!this.mappings.at(low)) this.mappings.show(pagesOf(allocation));
  }

  hide(allocation: BackedAllocation): void {
    if (!allocation.shownToHost) return;
    allocation.shownToHost = false;
    this.managed.delete(allocation);
    const shown = this.mappings.at(allocation.low);
    if (!shown && this.slabs.holds(allocation.low)) this.slabs.hide(pagesOf(allocation));
    if (shown && !this.mappings.hide(shown)) {
      this.note(`the host's own use of some unmapped memory goes unseen, because of ${mappingLimit()}`);
    }
  }

  /** The program's pages around a range of a view, or those within it, as far as they can be protected. */
  pagesToWatch(view: BackedAllocation, { low, high }: Range, extent: "around" | "within"): Range[] {
    if (view.kind === "registered") {
      const shift = this.own.shiftOf(view);
      const [from, to] = [low + shift, high + shift];
      const isWanted = (piece: Range): boolean =>
        extent === "around"
          ? piece.low < to && piece.high > from
          : Math.max(piece.low, view.low + shift) >= from && Math.min(piece.high, view.high + shift) <= to;
      // A piece is known by the bounds of its mapping, which protecting a part would change.
      return this.own.piecesOf(view.block).filter((it) => it.wasMoved && isWanted(it) && this.own.shared.stands(it));
    }
    const [roundLow, roundHigh] = extent === "around" ? [alignDown, alignUp] : [alignUp, alignDown];
    // Nothing else lies in the rest of an allocation's last page.
    const end = high === view.high && view.kind !== "variable" ? alignUp(high, PAGE_BYTES) : high;
    const pages = { low: roundLow(low, PAGE_BYTES), high: roundHigh(end, PAGE_BYTES) };
    return view.shownToHost && pages.low < pages.high ? [pages] : [];
  }

  /** The program has ended. */
  close(): void {
    this.isClosed = true;
    this.slabs.close();
  }
}
