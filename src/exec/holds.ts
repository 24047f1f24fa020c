// Under a seeded schedule, holds back a wave or a whole group for some of the launch's turns.
import { GROUP, Status, WAVE } from "../jit/layout.ts";
import { type Slot, waveAt } from "./group-slots.ts";
import { chance, mix } from "./random.ts";

/** About how many groups of a launch are held at their start. */
const HELD_GROUPS = 3;
const LONGEST_HOLD = 24;
/** A group can be held after each of its first turns. */
const EARLY_TURNS = 6;

export class Holds {
  private readonly ends = new Map<Slot, number>();
  private turn = 0;

  constructor(
    private readonly words: Int32Array,
    private readonly seed: number,
    private readonly groups: number,
  ) {}

  get any(): boolean {
    return this.ends.size > 0;
  }

  has(slot: Slot): boolean {
    return this.ends.has(slot);
  }

  /** Which waves to hold before a group's turn, counted from 0, as a mask. */
  choose(slot: Slot, group: number, turn: number): number {
    const odds = Math.min(0.25, HELD_GROUPS / this.groups);
    if (turn > EARLY_TURNS || this.ends.has(slot) || chance(this.seed, group, turn) >= odds) return 0;
    const choice = mix(this.seed, group, turn, 2);
    this.ends.set(slot, this.turn + 1 + ((choice >>> 8) % LONGEST_HOLD));
    return choice & 1 ? -1 : 1 << ((choice >>> 1) % slot.shape.waves);
  }

  afterTurn(slot: Slot, turn: number): void {
    const mask = this.choose(slot, this.words[(slot.address + GROUP.x) / 4], turn);
    this.changeStatus(slot, mask, Status.yielded, Status.held);
    this.changeStatus(slot, mask, Status.ready, Status.held);
  }

  /** Called for each turn of the launch. */
  releaseDue(): void {
    this.turn++;
    for (const [slot, end] of this.ends) {
      if (end > this.turn) continue;
      this.changeStatus(slot, -1, Status.held, Status.yielded);
      this.ends.delete(slot);
    }
  }

  forget(slot: Slot): void {
    this.ends.delete(slot);
  }

  private changeStatus(slot: Slot, mask: number, from: number, to: number): void {
    for (let index = 0; index < this.words[(slot.address + GROUP.waveCount) / 4]; index++) {
      const status = (waveAt(slot, index) + WAVE.status) / 4;
      if ((mask >>> index) & 1 && this.words[status] === from) this.words[status] = to;
    }
  }
}
