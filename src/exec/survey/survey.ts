// What the engine can say of launches that seem to get nowhere. All of it is plain data, since it crosses threads.
import type { DevicePlace } from "../launch.ts";

/** "look" only notes where waves stand. The others step through their loops: "quick" where they poll, "deep" anywhere. */
export type Depth = "look" | "quick" | "deep";

/**
 * - "stuck": it will repeat itself for as long as the memory that it reads stays the same.
 * - "counting": so it seems, but a few operations on a counter, as in `++spins % 1024`, decide a branch.
 * - "running": anything else.
 */
export type Outlook = "stuck" | "counting" | "running";

export const worse = (a: Outlook, b: Outlook): Outlook => (a === "running" || b === "stuck" ? a : b);

/** A word that a loop reads. For LDS the address is an offset in the segment. */
export interface Poll {
  space: "global" | "lds";
  address: number;
  bytes: number;
  value: bigint;
  /** It bypasses the caches. */
  coherent: boolean;
  /** It is an exchange or a compare-and-swap, as when a lock is taken. */
  exchanges: boolean;
  place: DevicePlace;
  /** What the loop compares it with, and whether for equality. */
  comparison?: { value: bigint; exact: boolean };
}

export interface WaveStanding {
  place: DevicePlace;
  atBarrier: boolean;
  /** The reads that decide whether it goes on. */
  polls: Poll[];
}

/** At most four bytes of global memory. A write that does not always store the same has no value. */
export interface WordUse {
  address: number;
  value: number | undefined;
  group: number;
}

/** One thread's part of a launch. */
export interface Survey {
  launch: number;
  verdict: Outlook;
  waves: WaveStanding[];
  reads: WordUse[];
  writes: WordUse[];
  /** Some groups have not started, because the device is full. */
  groupsWait: boolean;
}
