// What the check's threads share: one count of time, and what the main thread asks of all.

import type { Arena } from "../../exec/arena.ts";
import { SHARED_WORD } from "../tables.ts";

/** How many launches are under way, and have started; how often open phases have been asked for; whether fences are judged. */
export const Field = { launches: 0, starts: 1, flushes: 2, followsFences: 3 } as const;
type Field = (typeof Field)[keyof typeof Field];

export class Board {
  private readonly clock: BigInt64Array;
  private readonly clockWords: Int32Array;
  private readonly fields: Int32Array;

  constructor({ i32: { buffer } }: Arena) {
    this.clock = new BigInt64Array(buffer, SHARED_WORD.orderClock, 1);
    this.clockWords = new Int32Array(buffer, SHARED_WORD.orderClock, 2);
    this.fields = new Int32Array(buffer, SHARED_WORD.orderBoard, Object.keys(Field).length);
  }

  /** Each time that is taken must reach the main thread, which handles them all in order. */
  takeTime(): number {
    return Number(Atomics.add(this.clock, 0, 1n)) + 1;
  }

  get nextTime(): number {
    return Number(Atomics.load(this.clock, 0)) + 1;
  }

  /** Whether no thread has taken this time yet. It is much cheaper to ask for only the low half. */
  isNext(time: number): boolean {
    return this.clockWords[0] === ((time - 1) | 0);
  }

  read(field: Field): number {
    return this.fields[field];
  }

  /** Only the main thread does. */
  add(field: Field, amount: number): void {
    this.fields[field] += amount;
  }
}
