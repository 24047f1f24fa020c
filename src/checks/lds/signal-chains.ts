// Each word that one lane stores remembers the times of the stores before, for ../order/late-polls.ts.
import { type Chain, earliestIn, extended, type LatePolls } from "../order/late-polls.ts";
import type { Stage } from "../order/rehearsal.ts";
import { CELL, type Cells } from "./cells.ts";

export class SignalChains {
  /** By address, with the wave and the time of the last store. */
  private readonly chains = new Map<number, { earlier: Chain<number>; wave: number; time: number }>();

  constructor(private readonly cells: Cells) {}

  /** Call this before the store is in its cell. */
  link(address: number, value: number, wave: number): void {
    const { cells } = this;
    const [cell, last] = [cells.ofDword(address), this.chains.get(address)];
    const old = cells.words[cell + CELL.value];
    const follows = last?.wave === wave && this.isLatest(cell, last.time) && value > old;
    this.chains.set(address, { earlier: follows ? extended(last.earlier, old, last.time) : [], wave, time: cells.now });
  }

  /** For a poll that is about to read: the time of an earlier store that would have ended it. */
  earlierTime(stage: Stage, latePolls: LatePolls): number | undefined {
    if (stage.watched.length !== 1 || stage.site.step.bytes !== 4) return undefined;
    const [{ start }] = stage.watched;
    const [cell, last] = [this.cells.ofDword(start), this.chains.get(start)];
    if (!last?.earlier.length || !this.isLatest(cell, last.time)) return undefined;
    const range = latePolls.rangeOf(stage, this.cells.words[cell + CELL.value]);
    return range && earliestIn(last.earlier, range);
  }

  private isLatest(cell: number, time: number): boolean {
    const { cells } = this;
    return cells.words[cell + CELL.write] === time && cells.words[cell + CELL.atomic] < time && !cells.isSplit(cell);
  }
}
