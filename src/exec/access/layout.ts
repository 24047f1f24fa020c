// What the access routines and their TypeScript side share in the executing thread's own memory. Fields are i64
// values unless marked.
import { FIXED, GROUP, WAVE } from "../../jit/layout.ts";

/** Facts about the launch that has been entered. */
export const ENTERED = {
  /** How far the shadow lies after a group's LDS and after a wave's private memory, and its size. */
  ldsShadow: FIXED.access,
  ldsShadowBytes: FIXED.access + 8,
  privateShadow: FIXED.access + 16,
  privateShadowBytes: FIXED.access + 24,
  /** How far the cells for writes, and those for reads, lie after a group's LDS. */
  ldsWriteCells: FIXED.access + 32,
  ldsReadCells: FIXED.access + 40,
  /** The race clock at its start. */
  startTime: FIXED.access + 48,
  /** i32: the serial number of its first group. */
  firstSerial: FIXED.access + 56,
  /** i32: the bits that must be set in a buffer descriptor's last word if its range counts bytes. */
  rawBufferBits: FIXED.access + 60,
  /** i32: the bits of its second word that ask for a swizzle. */
  swizzleBits: FIXED.access + 64,
} as const;

/** Counts the memory steps that the `races` check has seen. */
export const RACE_CLOCK = FIXED.access + 128;

/** As in `Arena`. Code loads it, since V8 compiles equal modules once for all threads. */
export const SHARED_BIAS = FIXED.access + 136;

/** For routines/carry.ts: the fields of a `Permit`, of which `origin` is an i32, and the table of details for LDS. */
export const CARRY = {
  low: FIXED.access + 192,
  high: FIXED.access + 200,
  origin: FIXED.access + 208,
  localDetails: FIXED.access + 216,
} as const;

/** The slow path's copy of one lane's data, and of an atomic's second operand, old value and remote word. */
export const STAGED = {
  data: FIXED.access + 256,
  compare: FIXED.access + 320,
  old: FIXED.access + 336,
  remote: FIXED.access + 352,
} as const;

/** Stands in for the address register of a step that has none. */
export const ZERO_REGISTER = FIXED.access + 512;

/** What a routine knows of the instruction that calls it. */
export const SITE = {
  /** i32: the offsets of its registers in a wave. */
  addresses: 0,
  data: 4,
  compare: 8,
  result: 12,
  id: 16,
  /** i32: how many more steps test the shadow before it is worth looking whether more is `written`. */
  patience: 20,
  /**
   * The window of device addresses that it last used, and where that starts in the arena, so that one range test both
   * translates an address and checks its bounds. The size is 0 until the site is aimed.
   */
  low: 24,
  size: 32,
  start: 40,
  /** This much of the window needs no look at the shadow. */
  written: 48,
  /** The arena offsets that it has touched since TypeScript last looked, or if this is not 0, a bitmap of them. */
  runLow: 56,
  runHigh: 64,
  bitmap: 72,
  /**
   * From `quietLow`, this many addresses may be read with no check at all, at `quietDelta` from them in the arena. For
   * a site with rows, it counts the addresses from `low` at which a whole row may start.
   */
  quietLow: 80,
  quietCount: 88,
  quietDelta: 96,
  /** Add the offset of a dword's cell to get its address; 0 where there are no such cells. */
  writeCells: 104,
  readCells: 112,
  /** i32: for a buffer, the offset of its descriptor in a wave, and the instruction's own offset. */
  descriptor: 120,
  offset: 124,
  /** What it found of its addresses' regularity: a mask of lanes, and an i32. Rows have a fixed stride. */
  rows: 128,
  stride: 136,
  /** i32: the site that has just found the same for the same addresses and lanes, or 0. */
  leader: 140,
  /** i32: the offsets in a wave of the rows of its address and of its result. */
  addressRows: 144,
  resultRows: 148,
  bytes: 152,
} as const;

/** A scalar base that lies less than this before a quiet address is added to an offset that is far from wrapping. */
export const MAX_QUIET_BYTES = 2 ** 31;

export const GROUP_STATE = {
  /** This much of its LDS is known to be written. */
  ldsWritten: GROUP.access,
  /** The race clock at its start or latest barrier. */
  barrierTime: GROUP.access + 8,
  /** The latest flag of another group that one of its waves had read by that barrier, and has read by now. */
  horizon: GROUP.access + 16,
  nextHorizon: GROUP.access + 24,
} as const;

export const WAVE_STATE = {
  /** i32: its group's serial number, then `WAVE_BITS` bits for its place in the group. */
  actor: WAVE.access,
  /** The time of the latest flag in global memory that it has read, and of the latest flag anywhere. */
  horizon: WAVE.access + 8,
  groupHorizon: WAVE.access + 16,
} as const;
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

export function setLong(words: Int32Array, address: number, value: number): void {
  words[address >> 2] = value;
  words[(address >> 2) + 1] = Math.floor(value / 2 ** 32);
}

export const getLong = (words: Int32Array, address: number): number =>
  words[(address >> 2) + 1] * 2 ** 32 + (words[address >> 2] >>> 0);
