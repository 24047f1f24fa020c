// Where the checks' tables, which all threads share, lie in the arena.
import { CHECK_TABLES_START } from "../exec/arena.ts";

const MIB = 2 ** 20;

/** i32 words. Those that change often have a cache line of their own. */
export const SHARED_WORD = {
  /** Counts up whenever written heap bytes may have become unwritten. */
  unwrittenEpoch: CHECK_TABLES_START,
  /** Nonzero once the heap has held a value that was computed from unwritten bits. */
  anyComputed: CHECK_TABLES_START + 64,
  /** Nonzero once a dword has been read whose unwritten bits are no longer known exactly. */
  lostBits: CHECK_TABLES_START + 68,
  partialWordLock: CHECK_TABLES_START + 128,
  nextOrigin: CHECK_TABLES_START + 192,
  /** These two belong to streams/board.ts. */
  orderClock: CHECK_TABLES_START + 320,
  orderBoard: CHECK_TABLES_START + 384,
} as const;

/** Two MiB for races/cell-store.ts. */
export const RACE_TABLES = CHECK_TABLES_START + 8 * MIB;

export const HEAP_DETAILS = CHECK_TABLES_START + 16 * MIB;
export const HEAP_DETAIL_ENTRIES = 2 ** 22;
