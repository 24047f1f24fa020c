// How the words of a group's state vary from one round of its loop to the next. A word without a mark is the same in
// every round. Registers are named by their index in the arena, and memory by `memoryWord`.

/** Grows by the same amount in each round. */
export const COUNTER = 1;
/** Computed from counters. */
export const DERIVED = 2;
/** Varies in some other way. */
export const EVOLVING = 4;
export const VARYING = COUNTER | DERIVED | EVOLVING;
/** Comes from a load that another wave could answer. This one is for the report alone. */
export const POLLED = 8;

const LDS_WORDS = 2 ** 30;
const PRIVATE_WORDS = 2 ** 31;
const WORDS_FOR_EACH_THREAD = 2 ** 20;

/** A fraction for an address within a word. */
export function memoryWord(space: "global" | "lds" | "private", address: number, thread: number): number {
  if (space === "global") return address / 4 - 2 ** 50;
  return address / 4 + (space === "lds" ? LDS_WORDS : PRIVATE_WORDS + thread * WORDS_FOR_EACH_THREAD);
}

export class Marks {
  private marks = new Map<number, number>();
  private marksAtStart = new Map<number, number>();
  /** Words that others see change, whatever the round's end finds in them. */
  private readonly restless = new Set<number>();
  /** What the loop has written: so far, and by the ends of the last two rounds. */
  private readonly values = new Map<number, number>();
  private previous: Map<number, number> | undefined;
  private beforePrevious: Map<number, number> | undefined;

  of(word: number): number {
    return (this.marks.get(word) ?? 0) | (this.restless.size > 0 && this.restless.has(word) ? EVOLVING : 0);
  }

  write(word: number, value: number, mark: number): void {
    this.values.set(word, value);
    if (mark !== 0) this.marks.set(word, mark);
    else this.marks.delete(word);
  }

  /** For part of a word, or one that the step may have left alone. */
  merge(word: number, value: number, mark: number): void {
    this.values.set(word, value);
    if (mark !== 0) this.marks.set(Math.floor(word), mark | this.of(Math.floor(word)));
  }

  lastWritten(word: number): number | undefined {
    return this.values.get(word);
  }

  unsettle(word: number): void {
    if (this.restless.has(Math.floor(word))) return;
    this.restless.add(Math.floor(word));
    this.marksAtStart.clear();
    this.beforePrevious = undefined;
  }

  /** How much a word has grown since the end of the last round. */
  growth(word: number, value: number): number {
    return (value - (this.previous?.get(word) ?? value)) | 0;
  }

  /** Whether the round began with all the marks that it ends with. Then every later round goes the same way. */
  endRound(): boolean {
    const { marks, values, previous, beforePrevious } = this;
    if (previous && beforePrevious) {
      for (const [word, value] of values) {
        const last = previous.get(word);
        if (value === last || this.of(Math.floor(word)) & VARYING) continue;
        const steady = ((value - (last ?? Number.NaN)) | 0) === (((last ?? 0) - (beforePrevious.get(word) ?? 0)) | 0);
        marks.set(Math.floor(word), steady && last !== undefined ? COUNTER : EVOLVING);
      }
    }
    let settled = beforePrevious !== undefined;
    for (const [word, mark] of marks) settled &&= (mark & VARYING & ~(this.marksAtStart.get(word) ?? 0)) === 0;
    this.marksAtStart = new Map(marks);
    this.beforePrevious = previous;
    this.previous = new Map(values);
    return settled;
  }
}
