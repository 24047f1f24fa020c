// Collects the bytes that one phase of a launch touches on one thread.
import { type ByteSet, setBits, setOfBits, setOfRuns } from "../../base/byte-set.ts";
import type { Arena } from "../../exec/arena.ts";
import type { Region } from "../../exec/launch.ts";
import type { Footprint, Source, Way } from "./events.ts";

/** A block is recorded in chunks of the arena, so that a bitmap stays small however large the block is. */
export const CHUNK_BYTES = 2 ** 30;
/** A bitmap must be cleared and scanned whole, which pays once there is a run for about this many bytes. */
const BYTES_FOR_EACH_RUN = 32_768;
const MIN_RUNS = 32;
/** Runs this short foretell many more, in a launch that has this many threads for each run that a bitmap is worth. */
const SHORT_RUN_BYTES = 1024;
const THREADS_FOR_EACH_RUN = 4096;
const RUNS_BEFORE_MERGING = 2 ** 16;
const MAX_SOURCES = 64;
const MAX_RUNS_OF_A_SOURCE = 32;
/** An access may reach a little way into the next chunk, and generated code may rewrite the byte after its last bit. */
const BITMAP_SLACK = 16;

/** Returns how many runs there are then. */
function addRun(runs: number[], low: number, high: number): number {
  const last = runs.length - 2;
  if (last >= 0 && low >= runs[last] && low <= runs[last + 1]) runs[last + 1] = Math.max(runs[last + 1], high);
  else runs.push(low, high);
  return runs.length / 2;
}

/** One chunk's bytes that are touched in one way: a list of runs at first, and a bitmap once they are many. */
export class Recorder {
  private bits: Int32Array | undefined;
  private runs: number[] = [];
  private runLimit: number;
  /** Where the chunk starts and ends in the block. */
  private readonly low: number;
  private readonly high: number;
  private readonly sources: Source[] = [];

  constructor(
    private readonly arena: Arena,
    readonly region: Region,
    readonly chunk: number,
    readonly way: Way,
    private readonly launchThreads: number,
  ) {
    this.low = Math.max(0, chunk * CHUNK_BYTES - region.blockOffset);
    this.high = Math.min(region.blockSize, (chunk + 1) * CHUNK_BYTES - region.blockOffset);
    this.runLimit = MIN_RUNS + Math.max(0, this.high - this.low) / BYTES_FOR_EACH_RUN;
  }

  /** Takes arena offsets. */
  add(from: number, to: number, instruction: number): void {
    const { runs } = this;
    const low = from - this.region.blockOffset;
    const high = to - this.region.blockOffset;
    this.credit(instruction, low, high, true);
    if (this.bits) setBits(this.bits, low - this.low, high - this.low);
    else if (addRun(runs, low, high) > this.runLimit || this.foreseesManyRuns()) this.condense();
  }

  /** Lets generated code set the bit of arena offset `n` in the byte at this plus `n / 8`. 0 while there is no bitmap. */
  bitmapFor(instruction: number): number {
    if (!this.bits) return 0;
    this.credit(instruction, this.low, this.high, false);
    return this.bits.byteOffset - (this.region.blockOffset + this.low) / 8;
  }

  /** Ends the recording. */
  take(): Footprint | undefined {
    const { bits, runs, way, sources } = this;
    const bytes = bits ? this.setOf(bits) : runs.length > 0 ? setOfRuns(runs) : undefined;
    if (bits) this.arena.freeLocal(bits.byteOffset, bits.byteLength);
    return bytes && { ...way, block: this.region.block, bytes, sources };
  }

  private setOf(bits: Int32Array): ByteSet | undefined {
    const countEqual = (first: number, word: number): number =>
      Math.floor(this.arena.bulk.countEqual(bits.byteOffset + 4 * first, 4 * (bits.length - first), word & 0xff) / 4);
    return setOfBits(bits, this.low, countEqual);
  }

  private foreseesManyRuns(): boolean {
    const { runs } = this;
    if (runs.length !== 4 * MIN_RUNS || this.launchThreads < THREADS_FOR_EACH_RUN * this.runLimit) return false;
    const bytes = runs.reduce((sum, edge, at) => (at % 2 === 0 ? sum - edge : sum + edge), 0);
    return bytes < (SHORT_RUN_BYTES * runs.length) / 2;
  }

  private credit(instruction: number, low: number, high: number, exact: boolean): void {
    const source = this.sources.findLast((it) => it.instruction === instruction);
    if (!source) {
      if (this.sources.length < MAX_SOURCES) this.sources.push({ instruction, runs: [low, high], exact });
      return;
    }
    source.exact &&= exact && source.runs.length < 2 * MAX_RUNS_OF_A_SOURCE;
    if (source.exact) addRun(source.runs, low, high);
    else source.runs = [Math.min(low, ...source.runs), Math.max(high, ...source.runs)];
  }

  private condense(): void {
    const bytes = 8 * Math.ceil((this.high - this.low) / 64) + BITMAP_SLACK;
    const address = this.high > this.low && this.region.blockOffset % 32 === 0 && this.arena.allocateLocal(bytes);
    if (!address) {
      this.runs = [...setOfRuns(this.runs).runs];
      this.runLimit = this.runs.length + RUNS_BEFORE_MERGING;
      return;
    }
    this.arena.bulk.fill(address, bytes, 0);
    this.bits = this.arena.i32.subarray(address / 4, (address + bytes) / 4);
    for (let i = 0; i < this.runs.length; i += 2)
      setBits(this.bits, this.runs[i] - this.low, this.runs[i + 1] - this.low);
    this.runs = [];
  }
}

const isSameWay = (a: Way, b: Way): boolean =>
  a.kind === b.kind && a.reach === b.reach && a.atomic === b.atomic && a.polled === b.polled;

export class Recorders {
  private readonly byBlock = new Map<number, Recorder[]>();

  constructor(
    private readonly arena: Arena,
    private readonly launchThreads: number,
  ) {}

  /** Takes an arena offset. */
  of(region: Region, offset: number, way: Way): Recorder {
    const chunk = Math.floor(offset / CHUNK_BYTES);
    let recorders = this.byBlock.get(region.block);
    if (!recorders) {
      recorders = [];
      this.byBlock.set(region.block, recorders);
    }
    for (const recorder of recorders) if (recorder.chunk === chunk && isSameWay(recorder.way, way)) return recorder;
    const recorder = new Recorder(this.arena, region, chunk, { ...way }, this.launchThreads);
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
