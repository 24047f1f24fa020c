// Collects the bytes that one launch touches on one thread.
import type { Arena } from "../arena.ts";
import type { Footprint, Region, Source, TouchKind } from "../launch.ts";
import { setBits, setOfBits, setOfRuns } from "./byte-set.ts";

/** A bitmap must be cleared and scanned whole, which pays once there is a run for about this many bytes. */
const BYTES_FOR_EACH_RUN = 4096;
const MIN_RUNS = 32;
const RUNS_BEFORE_MERGING = 2 ** 16;
const MAX_SOURCES = 64;
/** Generated code may rewrite the byte after its last bit. */
const BITMAP_SLACK = 8;

/** One block's bytes of one kind: a list of runs at first, and a bitmap once they are many. */
export class Recorder {
  private bits: Int32Array | undefined;
  private runs: number[] = [];
  private runLimit: number;
  private readonly sources: Source[] = [];

  constructor(
    private readonly arena: Arena,
    readonly region: Region,
    readonly kind: TouchKind,
  ) {
    this.runLimit = MIN_RUNS + this.blockSize / BYTES_FOR_EACH_RUN;
  }

  /** Takes arena offsets, or for remote memory, addresses. */
  add(from: number, to: number, instruction: number): void {
    const { runs } = this;
    const low = from - this.region.blockOffset;
    const high = to - this.region.blockOffset;
    const last = runs.length - 2;
    this.credit(instruction, low, high);
    if (this.bits) setBits(this.bits, low, high);
    else if (last >= 0 && low >= runs[last] && low <= runs[last + 1]) runs[last + 1] = Math.max(runs[last + 1], high);
    else if (runs.push(low, high) > 2 * this.runLimit) this.condense();
  }

  /** Lets generated code set the bit of arena offset `n` in the byte at this plus `n / 8`. 0 while there is no bitmap. */
  bitmapFor(instruction: number): number {
    if (!this.bits) return 0;
    this.credit(instruction, 0, this.blockSize);
    return this.bits.byteOffset - this.region.blockOffset / 8;
  }

  /** Ends the recording. */
  take(): Footprint | undefined {
    const { bits, runs, kind, sources } = this;
    const bytes = bits ? setOfBits(bits, 0) : runs.length > 0 ? setOfRuns(runs) : undefined;
    if (bits) this.arena.freeLocal(bits.byteOffset, bits.byteLength);
    return bytes && { block: this.region.block, kind, bytes, sources };
  }

  private get blockSize(): number {
    return this.region.remotePid === undefined ? this.region.blockSize : 0;
  }

  private credit(instruction: number, low: number, high: number): void {
    for (let index = this.sources.length - 1; index >= 0; index--) {
      const source = this.sources[index];
      if (source.instruction !== instruction) continue;
      source.low = Math.min(source.low, low);
      source.high = Math.max(source.high, high);
      return;
    }
    if (this.sources.length < MAX_SOURCES) this.sources.push({ instruction, low, high });
  }

  private condense(): void {
    const bytes = 8 * Math.ceil(this.blockSize / 64) + BITMAP_SLACK;
    const address = this.blockSize > 0 && this.region.blockOffset % 8 === 0 && this.arena.allocateLocal(bytes);
    if (!address) {
      this.runs = [...setOfRuns(this.runs).runs];
      this.runLimit = this.runs.length + RUNS_BEFORE_MERGING;
      return;
    }
    this.bits = this.arena.i32.subarray(address / 4, (address + bytes) / 4).fill(0);
    for (let i = 0; i < this.runs.length; i += 2) setBits(this.bits, this.runs[i], this.runs[i + 1]);
    this.runs = [];
  }
}

export class Recorders {
  private readonly byBlock = new Map<number, Recorder[]>();

  constructor(private readonly arena: Arena) {}

  of(region: Region, kind: TouchKind): Recorder {
    let recorders = this.byBlock.get(region.block);
    if (!recorders) {
      recorders = [];
      this.byBlock.set(region.block, recorders);
    }
    for (const recorder of recorders) if (recorder.kind === kind) return recorder;
    const recorder = new Recorder(this.arena, region, kind);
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

/** The instruction that most likely touched a byte: of those whose range holds it, the one with the narrowest. */
export function instructionAt(sources: readonly Source[], offset: number): number | undefined {
  const holding = sources.filter(({ low, high }) => offset >= low && offset < high);
  return (holding.sort((a, b) => a.high - a.low - (b.high - b.low))[0] ?? sources[0])?.instruction;
}
