import type { JitHooks } from "./hooks.ts";

/** What generated code needs from the thread that will run it. */
export interface Environment extends JitHooks {
  /** The thread's memory, for steps that are done in JavaScript. */
  words: Int32Array;
  fusedMultiplyAdd: boolean;
  /** The address of a lasting copy of these words. */
  constant(words: readonly number[] | Int32Array): number;
}
