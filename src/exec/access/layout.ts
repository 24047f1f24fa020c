// What the access routines and their TypeScript side share in the executing thread's own memory.
import { FIXED } from "../../jit/layout.ts";
import type { TouchKind } from "../launch.ts";

/** Facts about the launch that has been entered. */
export const ENTERED = {
  /** i64: how far the shadow lies after a group's LDS and after a wave's private memory, and its size. */
  ldsShadow: FIXED.access,
  ldsShadowBytes: FIXED.access + 8,
  privateShadow: FIXED.access + 16,
  privateShadowBytes: FIXED.access + 24,
  /** i32: the address after the last slot in use. */
  slotsEnd: FIXED.access + 32,
  /** i32: the launch's id. */
  launch: FIXED.access + 36,
  /** i32: the bits that must be set in a buffer descriptor's last word if its range counts bytes. */
  rawBufferBits: FIXED.access + 40,
} as const;

/** The slow path's copy of one lane's data, and of an atomic's second operand and old value. */
export const STAGED = {
  data: FIXED.access + 256,
  compare: FIXED.access + 320,
  old: FIXED.access + 336,
  remote: FIXED.access + 352,
} as const;

/**
 * A slot describes a region, so that one range test both translates an address and checks its bounds.
 * A free slot's sizes are 0. The fields are i64 values unless marked.
 */
export const SLOT = {
  low: 0,
  size: 8,
  /** 0 if the region is read-only. */
  writableSize: 16,
  /** Where `low` and the start of its block lie in the arena. */
  offset: 24,
  blockOffset: 32,
  /** i32: stores must update the shadow; loads must test it. */
  updatesShadow: 40,
  testsShadow: 44,
  /** i32: how many more loads test the shadow before it is worth asking whether the whole region is written. */
  patience: 48,
  /** One recorder for each of `TOUCH_KINDS`. */
  recorders: 64,
  bytes: 256,
} as const;
/** Always free. The usable slots follow it. */
export const NO_SLOT = FIXED.access + 1024;
export const FIRST_SLOT = NO_SLOT + SLOT.bytes;
export const SLOT_COUNT = 48;

/** Bytes touched since TypeScript last looked: one run of block offsets, and maybe a bit for each byte. All i64. */
export const RECORDER = { low: 0, high: 8, bitmap: 16, bytes: 32 } as const;
export const TOUCH_KINDS: readonly TouchKind[] = ["read", "write", "flag", "atomic", "exchange"];
export const recorderOffset = (kind: TouchKind): number => SLOT.recorders + RECORDER.bytes * TOUCH_KINDS.indexOf(kind);

/**
 * For each memory instruction, two i32 values: the slot that it last used, and the launch in which it looked that up.
 * Instructions may share an entry and slots may be reused, since the range test decides.
 */
export const SITE_CACHE = { start: FIXED.access + 16384, entries: 4096, entryBytes: 8 } as const;
export const siteEntry = (site: number): number =>
  SITE_CACHE.start + SITE_CACHE.entryBytes * (site % SITE_CACHE.entries);

/** Writes an integer below 2^53 as an i64. */
export function setLong(words: Int32Array, address: number, value: number): void {
  words[address / 4] = value;
  words[address / 4 + 1] = value / 2 ** 32;
}

export const getLong = (words: Int32Array, address: number): number =>
  words[address / 4 + 1] * 2 ** 32 + (words[address / 4] >>> 0);
