// Whether a load of a copy's own target is the first turn of a loop that waits for the value. The program finds that out
// by a rehearsal with the bytes from before the copy (native/client/rehearsal.c), once for each place in its code.
import type { Machine } from "../../machine/machine.ts";
import type { Operation } from "../../machine/operation.ts";
import { moveBytes } from "../../os/libc.ts";
import type { Access } from "./uses.ts";
import type { Wanted } from "./wants.ts";

const WORD = 8;
/** So much is kept of each end of a larger target. What lies between is taken to look like the start of the last part. */
const END_BYTES = 1024;

/** A target's bytes, or its ends, when its operation was queued. `low` and `high` are offsets in the arena. */
interface Former {
  readonly low: number;
  readonly high: number;
  readonly bytes: Uint8Array;
}

export type Verdict = "poll" | "undecided" | "no poll";

export class Polls {
  private readonly formers = new WeakMap<Operation, Former[]>();
  /** By the id of a stack. */
  private readonly verdicts = new Map<number, Verdict>();

  constructor(private readonly arena: Machine["arena"]) {}

  remember(operation: Operation, wanted: readonly Wanted[]): void {
    const targets = wanted.filter(({ isTarget }) => isTarget);
    if (targets.length > 0) this.formers.set(operation, targets.map(this.keep));
  }

  /** If nothing is known of its place, a rehearsal is asked for, and it is no poll unless `learn` follows. */
  examine({ call, allocation, bytes, rehearse }: Access, open: Iterable<Operation>): Verdict {
    const verdict = this.verdicts.get(call.stack.id);
    if (verdict === "no poll" || !rehearse) return "no poll";
    const at = allocation.block.offset + bytes.low;
    for (const operation of open) {
      const former = this.formers.get(operation)?.find(({ low, high }) => low <= at && at < high);
      if (!former) continue;
      if (verdict) return verdict;
      this.verdicts.set(call.stack.id, "no poll");
      rehearse(this.wordAt(former, at - (at % WORD)), operation.stream);
      break;
    }
    return "no poll";
  }

  learn({ call }: Access, verdict: Verdict): Verdict {
    this.verdicts.set(call.stack.id, verdict);
    return verdict;
  }

  private readonly keep = ({ view, low: address, high: end }: Wanted): Former => {
    const start = view.block.offset + view.offset + address - view.low;
    const [low, high] = [start, start + end - address];
    const bytes = Buffer.allocUnsafe(Math.min(high - low, 2 * END_BYTES));
    this.read(bytes, low);
    if (bytes.length < high - low) this.read(bytes.subarray(END_BYTES), high - END_BYTES);
    return { low, high, bytes };
  };

  private wordAt({ low, high, bytes }: Former, start: number): Uint8Array {
    const word = new Uint8Array(WORD);
    this.read(word, start);
    return word.map((now, index) => {
      const at = start + index;
      if (at < low || at >= high) return now;
      if (at - low < END_BYTES) return bytes[at - low];
      const fromEnd = high - at;
      return bytes[bytes.length - (fromEnd <= END_BYTES ? fromEnd : END_BYTES - WORD + 1 + ((fromEnd - 1) % WORD))];
    });
  }

  private read(target: Uint8Array, offset: number): void {
    moveBytes(target, { pointer: this.arena.pointerTo(offset), length: target.length });
  }
}
