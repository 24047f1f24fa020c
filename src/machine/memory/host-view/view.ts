// The host's view of memory: what a program finds at device addresses, and in `own` what the GPUs find at its addresses.
// All that it may touch is mapped before the call that made it returns,
// because a system call, or a thread with signals blocked, cannot take a fault.
import { type Arena, PAGE_BYTES } from "../../../exec/arena.ts";
import { alignDown, alignUp } from "../../../exec/range-allocator.ts";
import { mappingCount, mostMappings, readProc, switchCounts, threadCount, threadsOf } from "../../../os/proc.ts";
import { type BackedAllocation, isHostMemory } from "../allocation.ts";
import type { Range } from "../range-index.ts";
import { Mappings } from "./mappings.ts";
import { type BlockMaker, OwnMemory } from "./own-memory.ts";
import type { HostSide, Pages } from "./program.ts";
import { type Cell, Slabs } from "./slabs.ts";

/** Up to this many mappings, each allocation has one of its own, with nothing around it. */
const SOLITARY_MAPPINGS = 12_000;
const CROWDED =
  "with over 12,000 live allocations the later ones share mappings, so the host's own overruns of them, and its use of one " +
  "long after its free, go unseen. Kernels and copies are checked as before";

/** futex(FUTEX_WAIT or FUTEX_WAIT_BITSET, private, with no timeout): only a system call of this process ends it. */
const ASLEEP_FOR_GOOD = /^202 \w+ 0x1?8[09] \w+ 0x0 /;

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
  isIdleHelper(tid: number): boolean;
}

export class HostView {
  readonly own: OwnMemory;
  /** The live managed memory, which kernels can reach by name. */
  readonly managed = new Set<BackedAllocation>();
  hasHadHostMemory = false;
  /** Asleep or not, as of the last `isAlone`. */
  hasOtherThreads = false;
  private readonly mappings: Mappings;
  private readonly slabs: Slabs;
  private threads: number[] = [];
  /** How often each of the other threads had been switched out, when all were last seen asleep. */
  private switches = "";
  private isClosed = false;

  constructor(
    readonly host: HostSide,
    private readonly surroundings: Surroundings,
  ) {
    const { pid, arena, slabWindow, variant, makeBlock } = surroundings;
    const pagetable = {
      map: (address: number, bytes: number, offset: number) => this.isClosed || host.map(address, bytes, offset),
      unmap: (address: number, bytes: number) => this.isClosed || host.unmap(address, bytes),
    };
    this.mappings = new Mappings(pagetable, () => mostMappings() - mappingCount(pid));
    this.slabs = new Slabs(arena, pagetable, slabWindow, variant);
    this.own = new OwnMemory(pid, host, arena, makeBlock, this.isAlone);
    host.catchHostFaults();
  }

  /** Where new memory must lie for the program to see it; nothing while it may lie anywhere. */
  cellFor(bytes: number): Cell | undefined {
    if (this.mappings.count < SOLITARY_MAPPINGS) return undefined;
    this.surroundings.note(CROWDED);
    return this.slabs.cut(bytes);
  }

  /** What keeps memory that no slab can hold from being mapped, if anything. */
  get limit(): string | undefined {
    return this.mappings.hasRoom ? undefined : mappingLimit();
  }

  offer(allocation: BackedAllocation): void {
    const { kind, low } = allocation;
    this.hasHadHostMemory ||= isHostMemory(allocation);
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
      this.surroundings.note(`the host's own use of some unmapped memory goes unseen, because of ${mappingLimit()}`);
    }
  }

  /** Whether no thread but this one can run until this one makes a system call, or a signal comes. */
  readonly isAlone = (tid: number): boolean => {
    const { pid, isIdleHelper } = this.surroundings;
    const isAsleep = (other: number): boolean => ASLEEP_FOR_GOOD.test(readProc(`${pid}/task/${other}/syscall`));
    // hipsan's own threads never end, so if there are no others the list still holds.
    const isOwn = (other: number): boolean => other === tid || isIdleHelper(other);
    const { threads } = this;
    if (!threads.includes(tid) || !threads.every(isOwn) || threads.length !== threadCount(pid))
      this.threads = threadsOf(pid);
    const others = this.threads.filter((other) => !isOwn(other));
    this.hasOtherThreads = others.length > 0;
    // One thread may wake another and fall asleep between two looks, so each must have slept since an earlier round.
    const haveSlept = (): boolean => {
      const before = this.switches;
      if (!others.every(isAsleep)) return false;
      this.switches = others.map((other) => `${other} ${switchCounts(pid, other)}`).join();
      return this.switches === before;
    };
    return others.length === 0 || ((haveSlept() || haveSlept()) && this.threads.length === threadCount(pid));
  };

  /** The program's pages around a range of a view, or those within it, as far as they can be protected. */
  pagesToWatch(view: BackedAllocation, { low, high }: Range, extent: "around" | "within"): Range[] {
    const [roundLow, roundHigh] = extent === "around" ? [alignDown, alignUp] : [alignUp, alignDown];
    const shift = view.kind === "registered" ? this.own.shiftOf(view) : 0;
    // Nothing else lies in the rest of an allocation's last page.
    const ownsPage = high === view.high && view.kind !== "variable" && view.kind !== "registered";
    const pages = {
      low: roundLow(low + shift, PAGE_BYTES),
      high: ownsPage ? alignUp(high, PAGE_BYTES) : roundHigh(high + shift, PAGE_BYTES),
    };
    if (view.kind !== "registered") return view.shownToHost && pages.low < pages.high ? [pages] : [];
    const { own } = this;
    const pieces = own.piecesOf(view.block);
    const inner = { low: alignUp(view.low + shift, PAGE_BYTES), high: alignDown(view.high + shift, PAGE_BYTES) };
    const watchable =
      pieces.length > 0
        ? pieces.filter((it) => it.wasMoved && own.shared.stands(it))
        : own.isPrivate(view.block)
          ? [inner]
          : [];
    return watchable
      .map((it) => ({ low: Math.max(it.low, pages.low), high: Math.min(it.high, pages.high) }))
      .filter((it) => it.low < it.high);
  }

  /** The program has ended. */
  close(): void {
    this.isClosed = true;
    this.slabs.close();
  }
}
