// What the check's generated code and its TypeScript share.
import { reserveFields } from "../../exec/access/layout.ts";

export const THREAD_STATE = reserveFields("thread", {
  /** Counts the memory steps that the check has seen. */
  clock: 8,
  /** For the launch that has been entered: how far the cells for writes, and for reads, lie after a group's LDS. */
  ldsWriteCells: 8,
  ldsReadCells: 8,
  /** The clock at its start, and the serial number of its first group. */
  startTime: 8,
  firstSerial: 4,
});

/** Add the offset of a dword's cell to get its address; 0 where there are no such cells. */
export const SITE_STATE = reserveFields("site", { writeCells: 8, readCells: 8 });

export const GROUP_STATE = reserveFields("group", {
  /** The clock at its start or latest barrier. */
  barrierTime: 8,
  /** The latest flag of another group that one of its waves had read by that barrier, and has read by now. */
  horizon: 8,
  nextHorizon: 8,
});

export const WAVE_STATE = reserveFields("wave", {
  /** Its group's serial number, then `WAVE_BITS` bits for its place in the group. */
  actor: 4,
  /** The time of the latest flag in global memory that it has read, and of the latest flag anywhere. */
  horizon: 8,
  groupHorizon: 8,
});
export const WAVE_BITS = 5;

/** A write to a dword, or a read of it or the plain write before an atomic, that later accesses may race with. */
export const CELL = { time: 0, actor: 8, info: 12, bytes: 16 } as const;
/** A cell's i32 `info` has a bit for each byte that was touched, then these, then the site's id. */
export const CELL_INFO = { bytes: 0xf, atomic: 0x10, flag: 0x20, siteShift: 6 } as const;

/**
 * Times, in tables that are indexed by the low bits of an actor or of a serial number: up to when a wave's accesses,
 * and all of a group's, can have been passed on by a flag, and a group's latest fence. Sharing an entry can only hide
 * a race.
 */
export const RELEASES = { wave: 0, group: 8, fence: 16, bytes: 32, entries: 2 ** 18 } as const;

/**
 * Follows the `RELEASES`. For the latest steps that were taken inside a call, by the low bits of their time: the low
 * half of that time, and where the call returns. Both are i32 values.
 */
export const CALLERS = {
  start: RELEASES.entries * RELEASES.bytes,
  time: 0,
  position: 4,
  bytes: 8,
  entries: 2 ** 20,
} as const;
