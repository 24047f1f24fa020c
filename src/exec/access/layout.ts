// What the access routines and their TypeScript side share in the executing thread's own memory. Fields are i64
// values unless marked.

import { FIXED, GROUP, WAVE } from "../../jit/layout.ts";
import { alignUp } from "../range-allocator.ts";

/** i32: that of the GPU whose launch has been entered. */
export const GENERATION = FIXED.access;

/** As in `Arena`. Code loads it, since V8 compiles equal modules once for all threads. */
export const SHARED_BIAS = FIXED.access + 136;

/** The slow path's copy of one lane's data, and of an atomic's second operand, old value and word. */
export const STAGED = {
  data: FIXED.access + 256,
  compare: FIXED.access + 320,
  old: FIXED.access + 336,
  word: FIXED.access + 352,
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
  /** i32: the site that has just found the same regularity in the same addresses and lanes, or 0. */
  leader: 20,
  /**
   * The window of device addresses that it last used, and where that starts in the arena, so that one range test both
   * translates an address and checks its bounds. The size is 0 until the site is aimed.
   */
  low: 24,
  size: 32,
  start: 40,
  /** No instrument needs to see this many of the window's first bytes. */
  free: 48,
  /**
   * From `quietLow`, this many aligned dwords may start a scalar load with no check at all, at `quietDelta` from them in the arena. For
   * a site with rows, it counts the addresses from `low` at which a whole row may start.
   */
  quietLow: 56,
  quietCount: 64,
  quietDelta: 72,
  /** i32: for a buffer, the offset of its descriptor in a wave, and the instruction's own offset. */
  descriptor: 80,
  offset: 84,
  /** What it found of its addresses' regularity: a mask of lanes, and an i32. Rows have a fixed stride. */
  rows: 88,
  stride: 96,
  /** i32: the offsets in a wave of the rows of its address and of its result. */
  addressRows: 100,
  resultRows: 104,
  instruments: 112,
  bytes: 256,
} as const;

/** A scalar base that lies less than this before a quiet address is added to an offset that is far from wrapping. */
export const MAX_QUIET_BYTES = 2 ** 31;

/** The room that instruments have for fields: an address in the thread's memory, or offsets in a site, group or wave. */
const ROOM = {
  thread: { next: FIXED.access + 1024, end: FIXED.staged },
  site: { next: SITE.instruments, end: SITE.bytes },
  group: { next: GROUP.access, end: GROUP.bytes },
  wave: { next: WAVE.access, end: WAVE.callStack },
};

/** Places fields of the given sizes. Call it once, where a module is loaded. Only a site's fields start as zeros. */
export function reserveFields<Fields extends Record<string, 4 | 8>>(
  owner: keyof typeof ROOM,
  sizes: Fields,
): { readonly [Name in keyof Fields]: number } {
  const room = ROOM[owner];
  const places = Object.entries(sizes).map(([name, bytes]) => {
    room.next = alignUp(room.next, bytes) + bytes;
    return [name, room.next - bytes];
  });
  if (room.next > room.end) throw new Error(`a ${owner} has no room for the fields ${Object.keys(sizes)}`);
  return Object.fromEntries(places);
}

export function setLong(words: Int32Array, address: number, value: number): void {
  words[address >> 2] = value;
  words[(address >> 2) + 1] = Math.floor(value / 2 ** 32);
}

export const getLong = (words: Int32Array, address: number): number =>
  words[(address >> 2) + 1] * 2 ** 32 + (words[address >> 2] >>> 0);
