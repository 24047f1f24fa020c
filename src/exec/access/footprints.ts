// Collects the bytes that one launch touches on one thread.
import type { Arena } from "../arena.ts";
import type { Footprint, Region, TouchKind } from "../launch.ts";
import { type ByteSet, setBits, setOfBits, setOfRuns } from "./byte-set.ts";

/** A bitmap must be cleared and scanned whole, which pays once there is a run for about this many bytes. */
const BYTES_FOR_EACH_RUN = 4096;
const MIN_RUNS = 32;
const RUNS_BEFORE_MERGING = 2 ** 16;

/** One block's bytes of one kind: a list of runs at first, and a bitmap once they are many. */
export class Recorder {
  /** Where the bitmap lies in the arena, for generated code to set bits in; 0 while there is none. */
  bitmap = 0;
  private bits: Int32Array | undefined;
  private runs: number[] = [];
  private runLimit: number;

  constructor(
    private readonly arena: Arena,
    readonly block: number,
    readonly kind: TouchKind,
    /** 0 for remote memory. */
    private readonly blockSize: number,
  ) {
    this.runLimit = MIN_RUNS + blockSize / BYTES_FOR_EACH_RUN;
  }

  add(low: number, high: number): void {
    const { runs } = this;
    const last = runs.length - 2;
    if (this.bits) setBits(this.bits, low, high);
    else if (last >= 0 && low >= runs[last] && low <= runs[last + 1]) runs[last + 1] = Math.max(runs[last + 1], high);
    else if (runs.push(low, high) > 2 * this.runLimit) this.condense();
  }

  /** Ends the recording. */
  take(): ByteSet | undefined {
    if (!this.bits) return this.runs.length > 0 ? setOfRuns(this.runs) : undefined;
    const set = setOfBits(this.bits, 0);
    this.arena.freeLocal(this.bitmap, this.bits.byteLength);
    return set;
  }

  private condense(): void {
    const bytes = 8 * Math.ceil(this.blockSize / 64);
    this.bitmap = (bytes > 0 && this.arena.allocateLocal(bytes)) || 0;
    if (this.bitmap === 0) {
      this.runs = [...setOfRuns(this.runs).runs];
      this.runLimit = this.runs.length + RUNS_BEFORE_MERGING;
      return;
    }
    const bits = this.arena.i32.subarray(this.bitmap / 4, (this.bitmap + bytes) / 4).fill(0);
    for (let i = 0; i < this.runs.length; i += 2) setBits(bits, this.runs[i], this.runs[i + 1]);
    this.bits = bits;
    this.runs = [];
  }
}

export class Recorders {
  private readonly byBlock = new Map<number, Recorder[]>();

  constructor(private readonly arena: Arena) {}

  of({ block, blockSize, remotePid }: Region, kind: TouchKind): Recorder {
    let recorders = this.byBlock.get(block);
    if (!recorders) {
      recorders = [];
      this.byBlock.set(block, recorders);
    }
    for (const recorder of recorders) if (recorder.kind === kind) return recorder;
    const recorder = new Recorder(this.arena, block, kind, remotePid === undefined ? blockSize : 0);
    recorders.push(recorder);
    return recorder;
  }

  take(): Footprint[] {
    const footprints: Footprint[] = [];
    for (const recorders of this.byBlock.values()) {
      for (const recorder of recorders) {
        const bytes = recorder.take();
        if (bytes) footprints.push({ block: recorder.block, kind: recorder.kind, bytes });
      }
    }
    return footprints;
  }
}
