// A program's ordinary memory as the GPUs see it: the ranges that it has registered, and with XNACK all of it.
import { type Arena, PAGE_BYTES } from "../../../exec/arena.ts";
import type { Region } from "../../../exec/launch.ts";
import { alignDown, alignUp } from "../../../exec/range-allocator.ts";
import { mappingsOf, readProc } from "../../../os/proc.ts";
import type { BackedAllocation, Block } from "../allocation.ts";
import type { Range } from "../range-index.ts";
import type { HostSide } from "./program.ts";
import { type Piece, SharedPages } from "./shared-pages.ts";

/** Addresses of an allocation whose bytes are all reached in one way. */
export interface Extent extends Range {
  /** If they are not in the arena: what to add to an address to get the program's. */
  readonly shift?: number;
}

export type BlockMaker = (offset: number, size: number, giveBack: () => void) => Block;

export class OwnMemory {
  readonly shared: SharedPages;
  /** For each block of registered memory, the program's address of its first page, and its pieces in order. */
  private readonly registered = new WeakMap<Block, { address: number; pieces: Piece[]; isPrivate?: boolean }>();
  private pageable: Block | undefined;

  constructor(
    private readonly pid: number,
    host: HostSide,
    private readonly arena: Arena,
    private readonly makeBlock: BlockMaker,
    isAlone: (tid: number) => boolean,
  ) {
    this.shared = new SharedPages(pid, host, isAlone);
  }

  /** A process that is exiting loses its memory a moment before the machine hears of it. */
  get exists(): boolean {
    return /^[1-9]/.test(readProc(`${this.pid}/statm`));
  }

  /** Only a vast arena has one mapping for all threads, into which the pages can be put. */
  async share(ranges: () => Range[], tid: number): Promise<Piece[]> {
    return this.arena.isVast ? this.shared.share(ranges, tid) : [];
  }

  /** A block that stands for the pages round a range, and holds those of the candidates that lie in it. */
  blockFor({ low, high }: Range, candidates: Piece[]): Block {
    const { arena, shared } = this;
    const address = alignDown(low, PAGE_BYTES);
    const size = alignUp(high, PAGE_BYTES) - address;
    const pieces = candidates.filter((piece) => piece.low < high && piece.high > low).sort((a, b) => a.low - b.low);
    const offset = arena.isVast ? arena.allocateData(size) : undefined;
    for (const piece of pieces) {
      piece.holders++;
      const [from, to] = [Math.max(piece.low, address), Math.min(piece.high, address + size)];
      if (offset) arena.overlay(offset + from - address, to - from, piece.pointer + from - piece.low);
    }
    const block = this.makeBlock(offset ?? 0, size, () => {
      if (offset && pieces.length > 0) arena.removeOverlays(offset, size);
      if (offset) arena.free(offset, size);
      for (const piece of pieces) shared.drop(piece);
    });
    this.registered.set(block, { address, pieces: offset ? pieces : [] });
    return block;
  }

  piecesOf(block: Block): Piece[] {
    return this.registered.get(block)?.pieces ?? [];
  }

  /** Whether none of it is shared, nor on the main thread's stack. */
  isPrivate(block: Block): boolean {
    const known = this.registered.get(block);
    if (!known) return false;
    known.isPrivate ??= mappingsOf(this.pid)
      .filter(({ low, high }) => low < known.address + block.size && high > known.address)
      .every(({ permissions, path }) => permissions[3] === "p" && path !== "[stack]");
    return known.isPrivate;
  }

  /** What to add to an address in a view of registered memory to get the program's. */
  shiftOf({ block, offset, low }: BackedAllocation): number {
    return (this.registered.get(block)?.address as number) + offset - low;
  }

  extentAt(view: BackedAllocation, address: number): Extent {
    const shift = this.shiftOf(view);
    const within = (low: number, high: number): Range => ({
      low: Math.max(view.low, low - shift),
      high: Math.min(view.high, high - shift),
    });
    const pieces = this.piecesOf(view.block);
    const next = pieces.find(({ high }) => address + shift < high);
    if (next && next.low <= address + shift) {
      return { ...within(next.low, next.high), shift: this.shared.stands(next) ? undefined : shift };
    }
    const before = pieces.findLast(({ high }) => high <= address + shift);
    return { ...within(before?.high ?? 0, next?.low ?? Infinity), shift };
  }

  /** Only the operating system knows the bounds of pageable memory, so they are as wide as its mapping. */
  pageableRegion(address: number): Region | undefined {
    const mapping = mappingsOf(this.pid).find(({ low, high }) => low <= address && address < high);
    if (mapping?.permissions[0] !== "r") return undefined;
    const { low, high, permissions } = mapping;
    this.pageable ??= this.makeBlock(0, 0, () => {});
    return {
      low,
      high,
      writable: permissions[1] === "w",
      block: this.pageable.id,
      blockOffset: 0,
      blockSize: 0,
      offset: low,
      hasShadow: false,
      hostVisible: true,
      remotePid: this.pid,
    };
  }
}
