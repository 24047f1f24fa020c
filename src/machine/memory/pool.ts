import { byteCount } from "../../base/text.ts";
import type { Operation } from "../operation.ts";
import type { Context } from "../process.ts";
import { Refusal } from "../refusal.ts";
import type { Block, Tenancy } from "./allocation.ts";
import { Grants } from "./grants.ts";
import { lastAtMost } from "./range-index.ts";

/** Memory that a pool lets out again and again, at one address. */
export interface Slot {
  readonly pool: Pool;
  readonly low: number;
  /** As first asked for. */
  readonly bytes: number;
  readonly storage: Block;
  tenancy?: Tenancy;
  /** While it is idle, the free that made it so; none if the host had waited first. */
  freeing?: Operation;
  /** How often the host had synchronised when it was last given back. */
  freedAt?: number;
}

/** Another stream may take a block that is at most this much larger than it needs. */
const OPPORTUNISTIC_SLACK = 9 / 8;

/** The accounts of one stream-ordered pool, and its choice of what to reuse. */
export class Pool {
  readonly grants: Grants;
  followsEvents = true;
  opportunistic = true;
  /** Kept for the program to read back: the real runtime never adds dependencies either. */
  addsDependencies = true;
  releaseThreshold = 0n;
  busyBytes = 0;
  idleBytes = 0;
  mostBusy = 0;
  mostReserved = 0;
  /** Smallest first. */
  private idle: Slot[] = [];

  constructor(
    readonly context: Context,
    /** 0 for no limit. */
    private readonly maxBytes = 0,
  ) {
    this.grants = Grants.only(context.device);
  }

  get reservedBytes(): number {
    return this.busyBytes + this.idleBytes;
  }

  /** `isOrdered` says whether the asking stream is certain to run after an operation. */
  take(bytes: number, isOrdered: (freeing: Operation) => boolean): Slot {
    const slot = this.reuse(bytes, isOrdered) ?? this.grow(bytes);
    this.busyBytes += slot.bytes;
    this.mostBusy = Math.max(this.mostBusy, this.busyBytes);
    this.mostReserved = Math.max(this.mostReserved, this.reservedBytes);
    return slot;
  }

  give(slot: Slot, freeing: Operation | undefined): void {
    if (this.idleBytes > this.busyBytes) this.trim(0);
    slot.freeing = freeing;
    this.busyBytes -= slot.bytes;
    this.idleBytes += slot.bytes;
    this.idle.splice(this.firstFitting(slot.bytes + 1), 0, slot);
  }

  /** Gives back idle memory whose frees have been carried out, until no more than `keptBytes` of it is left. */
  trim(keptBytes: number): void {
    if (this.idleBytes <= keptBytes) return;
    this.idle = this.idle.filter((slot) => {
      if (this.idleBytes <= keptBytes || slot.freeing?.done === false) return true;
      this.idleBytes -= slot.bytes;
      this.context.process.machine.memory.drop(slot.storage);
      return false;
    });
  }

  private reuse(bytes: number, isOrdered: (freeing: Operation) => boolean): Slot | undefined {
    for (let at = this.firstFitting(bytes); at < this.idle.length; at++) {
      const slot = this.idle[at];
      const { freeing } = slot;
      const snug = this.opportunistic && slot.bytes <= bytes * OPPORTUNISTIC_SLACK;
      if (freeing && !isOrdered(freeing) && !(snug && freeing.done)) continue;
      // Once the process has walked through all its addresses, an idle slot's may have been given away.
      if (this.context.process.space.map.memory.live.overlapping(slot.low, slot.low + slot.bytes).length > 0) continue;
      this.idle.splice(at, 1);
      this.idleBytes -= slot.bytes;
      return slot;
    }
    return undefined;
  }

  private grow(bytes: number): Slot {
    if (this.maxBytes > 0 && this.mostReserved + bytes > this.maxBytes) {
      const counted = `AMD's runtime counts the most that it has held, ${byteCount(this.mostReserved)}`;
      throw new Refusal("OutOfMemory", `the pool is limited to ${byteCount(this.maxBytes)}, and ${counted}`);
    }
    const { space, machine } = this.context.process;
    if (bytes > machine.memory.freeOn(this.context.device)) this.trim(0);
    const { block: storage, low } = space.obtain(bytes, this.context.device);
    machine.memory.hold(storage);
    return { pool: this, low, bytes, storage };
  }

  private firstFitting(bytes: number): number {
    return lastAtMost(this.idle.length, (at) => this.idle[at].bytes, bytes - 1) + 1;
  }
}
