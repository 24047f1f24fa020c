// Collects the bytes that one phase of a launch touches on one thread.
import { type ByteSet, setBits, setOfRuns } from "../../base/byte-set.ts";
import type { Arena } from "../../exec/arena.ts";
import type { Region } from "../../exec/launch.ts";
import { alignUp } from "../../exec/range-allocator.ts";
import { SmallMap } from "../../exec/small-map.ts";
import { setOfBits } from "./bitmap-runs.ts";
import type { Footprint, Source, Way } from "./events.ts";

/** A block is recorded in chunks of the arena, so that a bitmap stays small however large the block is. */
export const CHUNK_BYTES = 2 ** 30;
/** A bitmap must be cleared and scanned from its first run to its last, which pays with a run in this many bytes. */
const BYTES_FOR_EACH_RUN = 32_768;
const MIN_RUNS = 32;
/** The part of a bitmap that is in use grows by multiples of this many bits. */
const GRAIN = 2 ** 14;
const RUNS_BEFORE_MERGING = 2 ** 16;
const MAX_SOURCES = 64;
const MAX_RUNS_OF_A_SOURCE = 32;
/** In bytes of a bitmap. A wave's access that starts in the part in use may reach a little way beyond it. */
const BITMAP_SLACK = 256;

/** Generated code sets the bit of arena offset `n` in the byte at `address + n / 8`, for `bytes` offsets from `low`. */
export interface Bitmap {
  address: number;
  low: number;
  bytes: number;
}

/** Returns how many runs there are then. */
function addRun(runs: number[], low: number, high: number): number {
  const last = runs.length - 2;
  if (last >= 0 && low >= runs[last] && low <= runs[last + 1]) runs[last + 1] = Math.max(runs[last + 1], high);
  else runs.push(low, high);
  return runs.length / 2;
}

function hullOf(runs: readonly number[], low: number, high: number): number[] {
  const hull = [low, high];
  for (const end of runs) {
    if (end < hull[0]) hull[0] = end;
    if (end > hull[1]) hull[1] = end;
  }
  return hull;
}

/** One chunk's bytes that are touched in one way: a list of runs at first, and a bitmap once they are many. */
export class Recorder {
  /** For its phase: that its writing has been told of, and whether as a signal to the host. */
  told: "writes" | "signals" | undefined;
  private flag: { offset: number; value: number } | undefined;
  private bits: Int32Array | undefined;
  private runs: number[] = [];
  private spareRuns = MIN_RUNS;
  /** Counted from the chunk's start: what the runs span, and then the part of the bitmap that is in use. */
  private first = Infinity;
  private last = 0;
  /** Where the chunk starts and ends in the block. */
  private readonly low: number;
  private readonly high: number;
  private readonly sources: Source[] = [];

  constructor(
    private readonly arena: Arena,
    readonly region: Region,
    readonly chunk: number,
    readonly way: Way,
  ) {
    this.low = Math.max(0, chunk * CHUNK_BYTES - region.blockOffset);
    this.high = Math.min(region.blockSize, (chunk + 1) * CHUNK_BYTES - region.blockOffset);
  }

  /** Takes arena offsets. */
  add(from: number, to: number, instruction: number): void {
    const { runs } = this;
    const low = from - this.region.blockOffset;
    const high = to - this.region.blockOffset;
    this.credit(instruction, low, high, true);
    this.cover(low - this.low, high - this.low);
    if (this.bits) setBits(this.bits, low - this.low, high - this.low);
    else if (addRun(runs, low, high) > this.spareRuns + (this.last - this.first) / BYTES_FOR_EACH_RUN) this.condense();
  }

  /** Takes the arena offset of a flag that is about to be set. */
  watch(offset: number): void {
    if (this.region.remotePid === undefined) this.flag ??= { offset, value: this.wordAt(offset) };
  }

  /** One that reaches an arena offset, once there is any. */
  bitmapFor(instruction: number, offset: number): Bitmap | undefined {
    if (!this.bits) return undefined;
    const start = this.region.blockOffset + this.low;
    this.credit(instruction, this.low, this.high, false);
    this.cover(offset - start, offset - start + 1);
    return { address: this.bits.byteOffset - start / 8, low: start + this.first, bytes: this.last - this.first };
  }

  /** Ends the recording. */
  take(): Footprint | undefined {
    const { bits, runs, way, sources } = this;
    const bytes = bits
      ? setOfBits(this.arena, bits.subarray(this.first / 32, (this.last / 8 + BITMAP_SLACK) / 4), this.low + this.first)
      : runs.length > 0
        ? setOfRuns(runs)
        : undefined;
    if (bits) this.arena.freeLocal(bits.byteOffset, bits.byteLength);
    // Spread, these would give each footprint a shape of its own in V8, and slow all that reads one.
    const { kind, reach, atomic, polled } = way;
    return (
      bytes && { kind, reach, atomic, polled, block: this.region.block, bytes, sources, change: this.change(bytes) }
    );
  }

  private change({ low, high }: ByteSet): Footprint["change"] {
    const { flag } = this;
    if (flag?.offset !== this.region.blockOffset + low || (high - low !== 4 && high - low !== 8)) return undefined;
    return { from: flag.value, to: this.wordAt(flag.offset) };
  }

  private wordAt(offset: number): number {
    const { bulk, sharedBias } = this.arena;
    return [3, 2, 1, 0].reduce((word, at) => 256 * word + bulk.load(sharedBias + offset + at), 0);
  }

  /** A bitmap's part in use at least doubles, since each site has to hear of that. */
  private cover(low: number, high: number): void {
    const { bits, first, last } = this;
    if (!bits) {
      this.first = Math.min(first, low);
      this.last = Math.max(last, high);
      return;
    }
    const clear = (from: number, to: number): void => this.arena.bulk.fill(bits.byteOffset + from, to - from, 0);
    if (low < first) {
      this.first = Math.max(0, Math.min(low - (low % GRAIN), 2 * first - last));
      clear(this.first / 8, first / 8);
    }
    if (high > last) {
      this.last = Math.min(this.extent, Math.max(alignUp(high, GRAIN), 2 * last - first));
      clear(last / 8 + BITMAP_SLACK, this.last / 8 + BITMAP_SLACK);
    }
  }

  private get extent(): number {
    return alignUp(this.high - this.low, GRAIN);
  }

  private credit(instruction: number, low: number, high: number, exact: boolean): void {
    const { sources } = this;
    let at = sources.length - 1;
    while (at >= 0 && sources[at].instruction !== instruction) at--;
    if (at < 0) {
      if (sources.length < MAX_SOURCES) sources.push({ instruction, runs: [low, high], exact });
      return;
    }
    const source = sources[at];
    const { runs } = source;
    source.exact &&= exact && runs.length < 2 * MAX_RUNS_OF_A_SOURCE;
    if (source.exact) addRun(runs, low, high);
    else if (runs.length > 2 || low < runs[0] || high > runs[1]) source.runs = hullOf(runs, low, high);
  }

  private condense(): void {
    const bytes = this.extent / 8 + BITMAP_SLACK;
    const address = this.high > this.low && this.region.blockOffset % 32 === 0 && this.arena.allocateLocal(bytes);
    if (!address) {
      this.runs = [...setOfRuns(this.runs).runs];
      this.spareRuns = this.runs.length + RUNS_BEFORE_MERGING;
      return;
    }
    this.first -= this.first % GRAIN;
    this.last = Math.min(this.extent, alignUp(this.last, GRAIN));
    this.arena.bulk.fill(address + this.first / 8, (this.last - this.first) / 8 + BITMAP_SLACK, 0);
    this.bits = this.arena.i32.subarray(address / 4, (address + bytes) / 4);
    for (let i = 0; i < this.runs.length; i += 2)
      setBits(this.bits, this.runs[i] - this.low, this.runs[i + 1] - this.low);
    this.runs = [];
  }
}

const isSameWay = (a: Way, b: Way): boolean =>
  a.kind === b.kind && a.reach === b.reach && a.atomic === b.atomic && a.polled === b.polled;

export class Recorders {
  private readonly byBlock = new SmallMap<Recorder[]>();

  constructor(private readonly arena: Arena) {}

  /** Takes an arena offset. */
  of(region: Region, offset: number, way: Way): Recorder {
    const chunk = Math.floor(offset / CHUNK_BYTES);
    let recorders = this.byBlock.get(region.block);
    if (!recorders) {
      recorders = [];
      this.byBlock.add(region.block, recorders);
    }
    // One block can lie in two places of the arena, as registered memory does.
    for (const it of recorders) {
      if (it.chunk === chunk && it.region.blockOffset === region.blockOffset && isSameWay(it.way, way)) return it;
    }
    const recorder = new Recorder(this.arena, region, chunk, way);
    recorders.push(recorder);
    return recorder;
  }

  take(): Footprint[] {
    const footprints: Footprint[] = [];
    for (const recorders of this.byBlock.values()) {
      for (const recorder of recorders) {
        const footprint = recorder.take();
        if (footprint) footprints.push(footprint);
      }
    }
    return footprints;
  }
}

/** An instruction that is known to have touched a byte, or else all that may have. */
export function instructionsAt(sources: readonly Source[], offset: number): number[] {
  const holding = sources.filter(({ runs }) =>
    runs.some((low, at) => at % 2 === 0 && offset >= low && offset < runs[at + 1]),
  );
  const certain = holding.find(({ exact }) => exact);
  return (certain ? [certain] : holding).map(({ instruction }) => instruction);
}
