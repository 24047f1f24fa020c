// Happens-before between the waves of one launch. Every memory step has a time on one clock. A barrier orders what
// its group did before it. A wave that reads a flag is ordered after whatever is both older than the flag's write and
// has been released by some flag of its own wave or group. That is wider than the truth, so it never invents a race.

import { getLong, setLong } from "../../exec/access/layout.ts";
import type { Arena } from "../../exec/arena.ts";
import { groupCount } from "../../exec/grid.ts";
import type { Launch } from "../../exec/launch.ts";
import { CALL_STACK_DEPTH, WAVE } from "../../jit/layout.ts";
import { CALLERS, CELL, CELL_INFO, GROUP_STATE, RELEASES, THREAD_STATE, WAVE_BITS, WAVE_STATE } from "./layout.ts";

export const SERIALS = 2 ** (32 - WAVE_BITS);

export type Ordering = "ordered" | "unordered" | "unfenced";

/** One launch's place on the clock and among the groups' serial numbers. */
export class Epoch {
  /** All accesses up to this time count as released, since a flag was read whose writer is not known. */
  released = 0;
  readonly groups: number;

  constructor(
    launch: Launch,
    readonly startTime: number,
    readonly firstSerial: number,
  ) {
    this.groups = groupCount(launch);
  }

  /** The number in the grid of an actor's group, which is `groups` or more for another launch's. */
  groupOf(actor: number): number {
    return ((actor >>> WAVE_BITS) - this.firstSerial) & (SERIALS - 1);
  }
}

/** How one step of one wave stands to the accesses that cells hold. */
export class Order {
  now = 0;
  actor = 0;
  private epoch!: Epoch;
  private wave = 0;
  private group = 0;
  private readonly words: Int32Array;

  constructor(
    arena: Arena,
    private readonly releases: number,
  ) {
    this.words = arena.i32;
  }

  tick(): number {
    this.now = this.time(THREAD_STATE.clock) + 1;
    setLong(this.words, THREAD_STATE.clock, this.now);
    return this.now;
  }

  beginStep(epoch: Epoch, wave: number): void {
    this.tick();
    this.epoch = epoch;
    this.wave = wave;
    this.group = this.words[(wave + WAVE.group) >> 2];
    this.actor = this.words[(wave + WAVE_STATE.actor) >> 2];
    const depth = this.words[(wave + WAVE.callDepth) >> 2];
    if (depth === 0 || depth > CALL_STACK_DEPTH) return;
    const entry = this.callerEntry(this.now);
    this.words[(entry + CALLERS.time) >> 2] = this.now;
    this.words[(entry + CALLERS.position) >> 2] = this.words[((wave + WAVE.callStack) >> 2) + depth - 1];
  }

  /** Where the call returns in which a cell's access was made, if that is still known. */
  callerOf(cell: number): number | undefined {
    const time = this.time(cell + CELL.time);
    const entry = this.callerEntry(time);
    return this.words[(entry + CALLERS.time) >> 2] === (time | 0)
      ? this.words[(entry + CALLERS.position) >> 2]
      : undefined;
  }

  /** Whether the cell holds an access of this launch, or in LDS, one since the latest barrier. */
  isCurrent(cell: number, inLds: boolean): boolean {
    const time = this.time(cell + CELL.time);
    return time <= this.now && time >= (inLds ? this.time(this.group + GROUP_STATE.barrierTime) : this.epoch.startTime);
  }

  judge(cell: number, inLds: boolean): Ordering {
    const { epoch, wave, group } = this;
    const actor = this.words[(cell + CELL.actor) >> 2];
    if (actor === this.actor || !this.isCurrent(cell, inLds)) return "ordered";
    const time = this.time(cell + CELL.time);
    const serial = actor >>> WAVE_BITS;
    const ownSerial = this.actor >>> WAVE_BITS;
    const released = Math.max(this.time(this.entry(actor) + RELEASES.wave), epoch.released);
    if (serial === ownSerial) {
      const flagged = time <= released && time <= this.time(wave + WAVE_STATE.groupHorizon);
      return flagged || time < this.time(group + GROUP_STATE.barrierTime) ? "ordered" : "unordered";
    }
    // Other launches are the streams check's business.
    if (inLds || epoch.groupOf(actor) >= epoch.groups) return "ordered";
    const horizon = Math.max(this.time(wave + WAVE_STATE.horizon), this.time(group + GROUP_STATE.horizon));
    if (time > horizon || time > Math.max(released, this.time(this.entry(serial) + RELEASES.group))) return "unordered";
    // Some targets need no instruction to release, so a fence on either side will do.
    const fence = Math.max(
      this.time(this.entry(serial) + RELEASES.fence),
      this.time(this.entry(ownSerial) + RELEASES.fence),
    );
    return fence >= time ? "ordered" : "unfenced";
  }

  /** For an atomic write. */
  release(): void {
    const known = Math.max(
      this.time(this.group + GROUP_STATE.barrierTime),
      this.time(this.wave + WAVE_STATE.groupHorizon),
    );
    this.raise(this.entry(this.actor) + RELEASES.wave, this.now);
    this.raise(this.entry(this.actor >>> WAVE_BITS) + RELEASES.group, known);
  }

  /** For a read of the `bytes` of a flag whose latest write is in the cell. */
  acquire(cell: number, bytes: number, inLds: boolean): void {
    const actor = this.words[(cell + CELL.actor) >> 2];
    const info = this.words[(cell + CELL.info) >> 2];
    if (this.time(cell + CELL.time) === this.now) return;
    // Of unordered atomics a cell keeps the first, and later ones have released what they pass on.
    const time = info & CELL_INFO.atomic ? this.now : this.time(cell + CELL.time);
    // An atomic store can be a plain store instruction, and shows what it was only now.
    if (!(info & CELL_INFO.atomic)) {
      this.raise(this.entry(actor) + RELEASES.wave, time);
      this.raise(this.entry(actor >>> WAVE_BITS) + RELEASES.group, time);
    }
    if ((info & bytes) !== bytes) this.epoch.released = Math.max(this.epoch.released, time);
    this.raise(this.wave + WAVE_STATE.groupHorizon, time);
    this.widenHorizon(inLds ? this.time(this.group + GROUP_STATE.nextHorizon) : time);
  }

  /** For a flag that anybody may have written, such as the host after it saw another flag. */
  acquireUnknown(inOwnGroupToo: boolean): void {
    this.epoch.released = this.now;
    this.widenHorizon(this.now);
    if (inOwnGroupToo) this.raise(this.wave + WAVE_STATE.groupHorizon, this.now);
  }

  private widenHorizon(time: number): void {
    this.raise(this.wave + WAVE_STATE.horizon, time);
    this.raise(this.group + GROUP_STATE.nextHorizon, time);
  }

  private callerEntry(time: number): number {
    return this.releases + CALLERS.start + CALLERS.bytes * (time % CALLERS.entries);
  }

  private entry(key: number): number {
    return this.releases + RELEASES.bytes * (key & (RELEASES.entries - 1));
  }

  private time(address: number): number {
    return getLong(this.words, address);
  }

  private raise(address: number, time: number): void {
    if (time > this.time(address)) setLong(this.words, address, time);
  }
}
