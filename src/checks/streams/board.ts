// What the check's threads share: one count of time, and what the main thread asks of all.
import { SHARED_WORD } from "../../exec/access/tables.ts";
import type { Arena } from "../../exec/arena.ts";

const FIELDS = { launches: 0, starts: 1, flushes: 2, followsFences: 3 };

export class Board {
  private readonly clock: BigInt64Array;
  private readonly fields: Int32Array;

  constructor({ i32: { buffer } }: Arena) {
    this.clock = new BigInt64Array(buffer, SHARED_WORD.orderClock, 1);
    this.fields = new Int32Array(buffer, SHARED_WORD.orderBoard, Object.keys(FIELDS).length);
  }

  /** Each time that is taken must reach the main thread, which handles them all in order. */
  takeTime(): number {
    return Number(Atomics.add(this.clock, 0, 1n)) + 1;
  }

  get nextTime(): number {
    return Number(Atomics.load(this.clock, 0)) + 1;
  }

  /** How many launches are under way, and have started; how often open phases have been asked for; whether fences are judged. */
  read(field: keyof typeof FIELDS): number {
    return this.fields[FIELDS[field]];
  }

  add(field: keyof typeof FIELDS, amount: number): void {
    Atomics.add(this.fields, FIELDS[field], amount);
  }
}
