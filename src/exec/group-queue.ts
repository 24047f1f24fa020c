import { groupCounts } from "./grid.ts";
import type { Dim3, Launch } from "./launch.ts";

const NEXT_CHUNK = 0;
/** Counts the workers that have joined; negative once no more may. */
const MEMBERS = 1;
const FLAGS = 2;
const STOPPED = 1;
const READS_UNRECORDED = 2;
const CLOSED = -(2 ** 30);

/** Enough chunks for threads to end together, each large enough to be worth claiming. */
const CHUNKS_PER_THREAD = 64;
const LARGEST_CHUNK = 512;
const MAX_CHUNKS = 2 ** 30;

/** Hands out a launch's workgroups, in order, to the threads that run it. */
export class GroupQueue {
  readonly counts: Dim3;
  readonly total: number;
  /** The groups that this thread has claimed and not yet started. */
  next = 0;
  end = 0;
  private readonly chunk: number;
  private nextChunk = 0;
  private flags = 0;

  /** A worker passes what `share` gave. */
  constructor(
    launch: Launch,
    threads: number,
    private shared?: Int32Array,
  ) {
    this.counts = groupCounts(launch);
    this.total = this.counts[0] * this.counts[1] * this.counts[2];
    const even = Math.min(LARGEST_CHUNK, Math.ceil(this.total / (threads * CHUNKS_PER_THREAD)));
    this.chunk = Math.max(threads === 1 ? this.total : 1, even, Math.ceil(this.total / MAX_CHUNKS));
  }

  /** Whether this thread has a group to start, after claiming more if need be. */
  hasGroup(): boolean {
    if (this.next < this.end) return true;
    if (this.end === this.total) return false;
    const chunk = this.shared ? Atomics.add(this.shared, NEXT_CHUNK, 1) : this.nextChunk++;
    this.next = Math.min(this.total, chunk * this.chunk);
    this.end = Math.min(this.total, this.next + this.chunk);
    return this.next < this.end;
  }

  get isShared(): boolean {
    return this.shared !== undefined;
  }

  share(): Int32Array {
    this.shared = new Int32Array(new SharedArrayBuffer(12));
    this.shared[NEXT_CHUNK] = this.nextChunk;
    this.shared[FLAGS] = this.flags;
    return this.shared;
  }

  get isOpen(): boolean {
    return Atomics.load(this.shared as Int32Array, MEMBERS) >= 0;
  }

  /** A worker may start too late to be needed, and nobody waits for one that has not joined. */
  join(): boolean {
    return Atomics.add(this.shared as Int32Array, MEMBERS, 1) >= 0;
  }

  /** Returns how many workers have joined. */
  close(): number {
    return this.shared ? Atomics.exchange(this.shared, MEMBERS, CLOSED) : 0;
  }

  stop(): void {
    this.raise(STOPPED);
  }

  get stopped(): boolean {
    return this.isRaised(STOPPED);
  }

  stopRecordingReads(): void {
    this.raise(READS_UNRECORDED);
  }

  get recordsReads(): boolean {
    return !this.isRaised(READS_UNRECORDED);
  }

  private raise(flag: number): void {
    this.flags |= flag;
    if (this.shared) Atomics.or(this.shared, FLAGS, flag);
  }

  private isRaised(flag: number): boolean {
    return ((this.shared ? Atomics.load(this.shared, FLAGS) : this.flags) & flag) !== 0;
  }
}
