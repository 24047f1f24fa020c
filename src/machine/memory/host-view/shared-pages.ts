// Gives hipsan the very pages of a program's registered memory. Those that it shares through a file already are mapped
// from that file. Its private ones are moved into a new file, but only whole pages, since their neighbours are not ours
// to disturb. Whatever is left stays remote: see `Region.remotePid`.
import { closeSync, fstatSync, openSync, statSync } from "node:fs";
import { PAGE_BYTES } from "../../../exec/arena.ts";
import { alignDown, alignUp } from "../../../exec/range-allocator.ts";
import { mapFile, unmap } from "../../../os/libc.ts";
import { linkInProc, type Mapping, mappingsOf, mayHavePinnedPages, namesInProc } from "../../../os/proc.ts";
import type { Range } from "../range-index.ts";
import type { HostSide } from "./program.ts";

/** Each takes three of hipsan's own 65,000 mappings, and up to two of the program's. */
const MOST_PIECES = 4000;
const MOST_MAPPINGS = 55_000;
/** A flag in the size of a chunk of glibc's malloc. */
const IS_MAPPED = 2;

/** Pages of the program that are mapped in hipsan too. */
export interface Piece extends Range {
  readonly pointer: number;
  readonly wasMoved: boolean;
  /** The entry in /proc that names its file for as long as the program's mapping stands, and that name. */
  readonly entry: string;
  readonly file: string;
  readonly inode: number;
  holders: number;
}

let pieces = 0;

function tryOpen(path: string, inode?: number): number | undefined {
  try {
    const status = statSync(path);
    return status.isFile() && status.ino === (inode ?? status.ino) ? openSync(path, "r+") : undefined;
  } catch {
    return undefined;
  }
}

export class SharedPages {
  /** Moves run one after the other. It never rejects: only the program's end makes one fail. */
  private settled: Promise<unknown> = Promise.resolve();
  /** Moved pieces that nothing holds any more. */
  private dropped: Piece[] = [];

  /** `isAlone` says whether no thread but this one can run: another's system call would fail on pages that are moving. */
  constructor(
    private readonly pid: number,
    private readonly host: HostSide,
    private readonly isAlone: (tid: number) => boolean,
  ) {}

  /** As much of these ranges as can be shared while the thread waits. The pieces have no holder yet. */
  share(ranges: () => Range[], tid: number): Promise<Piece[]> {
    const shared: Piece[] = [];
    return this.inTurn(async () => {
      const mappings = mappingsOf(this.pid);
      this.dropped = [];
      for (const range of mappings.length < MOST_MAPPINGS ? ranges() : []) {
        for (const mapping of mappings.filter(({ low, high }) => low < range.high && high > range.low)) {
          const common = { low: Math.max(range.low, mapping.low), high: Math.min(range.high, mapping.high) };
          const piece = pieces < MOST_PIECES ? await this.sharePart(common, mapping, tid) : undefined;
          if (piece) shared.push(piece);
        }
      }
    }).then(() => shared);
  }

  /** False once the program has unmapped it, or mapped something else there. */
  stands({ low, high, entry, file, inode }: Piece): boolean {
    if (linkInProc(entry).startsWith(file)) return true;
    // Protecting a part splits the mapping.
    const parts = mappingsOf(this.pid).filter((it) => it.inode === inode && it.low < high && it.high > low);
    return parts.reduce((end, part) => (part.low <= end ? part.high : end), low) >= high;
  }

  drop(piece: Piece): void {
    if (--piece.holders > 0) return;
    pieces--;
    unmap(piece.pointer, piece.high - piece.low);
    if (piece.wasMoved) this.dropped.push(piece);
  }

  /** Makes dropped pieces private again while the thread waits. Those that stay in their file behave as if they were. */
  moveBack(tid: number): Promise<unknown> {
    return this.inTurn(async () => {
      for (const { low, high } of this.dropped.splice(0))
        if (this.mayMove(tid)) await this.host.unsharePages(low, high - low);
    });
  }

  /** I/O on a pinned page would go on using the old one, and Linux does not say which those are. */
  private mayMove(tid: number): boolean {
    return this.isAlone(tid) && !mayHavePinnedPages(this.pid);
  }

  private inTurn(work: () => Promise<unknown>): Promise<unknown> {
    this.settled = this.settled.then(work).catch(() => {});
    return this.settled;
  }

  private async sharePart(part: Range, mapping: Mapping, tid: number): Promise<Piece | undefined> {
    if (mapping.permissions === "rw-s") {
      const pages = { low: alignDown(part.low, PAGE_BYTES), high: alignUp(part.high, PAGE_BYTES) };
      return this.map(pages, this.openFileOf(mapping), mapping.offset + pages.low - mapping.low, mapping, false);
    }
    const own = this.mallocPages(part, mapping) ?? part;
    const pages = { low: alignUp(own.low, PAGE_BYTES), high: alignDown(own.high, PAGE_BYTES) };
    // Both sides of a fork would go on in the same frames.
    const isMovable = mapping.permissions === "rw-p" && mapping.path !== "[stack]";
    if (!isMovable || pages.low >= pages.high || !this.mayMove(tid)) return undefined;
    let fd: number | undefined;
    await this.host.sharePages(pages.low, pages.high - pages.low, (path) => {
      fd = tryOpen(path);
    });
    return this.map(pages, fd, 0, pages, true);
  }

  /**
   * glibc gives a large buffer a mapping of its own, and then its two ends have no neighbours. The two words before such a
   * buffer say how far into the mapping they lie, and how much is left from there.
   */
  private mallocPages({ low, high }: Range, mapping: Range): Range | undefined {
    const header = new BigUint64Array(2);
    const at = low - header.byteLength;
    if (at < mapping.low) return undefined;
    this.host.memory.readInto(at, new Uint8Array(header.buffer));
    const [start, end] = [at - Number(header[0]), at + Number(header[1]) - IS_MAPPED];
    const isChunk = start % PAGE_BYTES === 0 && end % PAGE_BYTES === 0 && start >= mapping.low && end <= mapping.high;
    if (!isChunk || end < high || end - high > 2 * PAGE_BYTES) return undefined;
    return { low: alignDown(low, PAGE_BYTES), high: alignUp(high, PAGE_BYTES) };
  }

  private map(
    pages: Range,
    fd: number | undefined,
    offset: number,
    mapping: Range,
    wasMoved: boolean,
  ): Piece | undefined {
    if (fd === undefined) return undefined;
    const bytes = pages.high - pages.low;
    const entry = this.entryOf(mapping);
    const file = linkInProc(entry);
    const { size, ino: inode } = fstatSync(fd);
    // A page beyond the file's end would raise SIGBUS here.
    const isWhole = alignUp(size, PAGE_BYTES) >= offset + bytes;
    const pointer = isWhole ? mapFile(fd, bytes, offset) : undefined;
    closeSync(fd);
    if (pointer === undefined) return undefined;
    pieces++;
    return { ...pages, pointer, wasMoved, entry, file: file || "nothing", inode, holders: 0 };
  }

  private entryOf({ low, high }: Range): string {
    return `${this.pid}/map_files/${low.toString(16)}-${high.toString(16)}`;
  }

  /** By its name, through a descriptor that the program still has, or (for root alone) through the mapping. */
  private openFileOf(mapping: Mapping): number | undefined {
    const descriptors = namesInProc(`${this.pid}/fd`).map((name) => `/proc/${this.pid}/fd/${name}`);
    for (const path of [mapping.path, `/proc/${this.entryOf(mapping)}`, ...descriptors]) {
      const fd = tryOpen(path, mapping.inode);
      if (fd !== undefined) return fd;
    }
    return undefined;
  }
}
