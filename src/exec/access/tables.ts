// Where the tables that all threads share lie in the arena.
import { CHECK_TABLES_START } from "../arena.ts";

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
  atomicLock: CHECK_TABLES_START + 256,
  /** These two belong to checks/streams/board.ts. */
  orderClock: CHECK_TABLES_START + 320,
  orderBoard: CHECK_TABLES_START + 384,
} as const;

/** Two MiB for checks/races/cell-store.ts. */
export const RACE_TABLES = CHECK_TABLES_START + 8 * MIB;

export const HEAP_DETAILS = CHECK_TABLES_START + 16 * MIB;
export const HEAP_DETAIL_ENTRIES = 2 ** 22;

/** Runs `work`, which must not wait for another thread, while holding the lock at `address`. */
export function locked<T>(words: Int32Array, address: number, work: () => T): T {
  while (Atomics.exchange(words, address / 4, 1) !== 0);
  try {
    return work();
  } finally {
    Atomics.store(words, address / 4, 0);
  }
}
