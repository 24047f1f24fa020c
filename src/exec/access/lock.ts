// Spin locks in the part of the arena that all threads share.
import { CHECK_TABLES_START } from "../arena.ts";

/** For atomics that the processor cannot make. It has a cache line of its own among the control words. */
export const ATOMIC_LOCK = CHECK_TABLES_START - 128;

/** Runs `work`, which must not wait for another thread, while holding the lock at `address`. */
export function locked<T>(words: Int32Array, address: number, work: () => T): T {
  while (Atomics.exchange(words, address / 4, 1) !== 0);
  try {
    return work();
  } finally {
    Atomics.store(words, address / 4, 0);
  }
}
