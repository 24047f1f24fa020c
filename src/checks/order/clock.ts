// A vector clock that never changes once made. It is a tree whose versions share nodes, so that a copy costs nothing and
// a join costs only as much as two clocks differ, however many actors they know.

const BITS = 4;
const WIDTH = 2 ** BITS;

let made = 0;

export class Clock {
  static readonly ZERO = new Clock(1, []);

  private readonly id = ++made;
  /** The id of the node that it was last found to include. Many clocks grow from one, and each is joined with the rest. */
  private included = 0;

  private constructor(
    /** How many actors lie under each slot. At 1 the slots hold times, and above that nodes. */
    private readonly span: number,
    private readonly slots: readonly (number | Clock | undefined)[],
  ) {}

  /** The latest time of the actor that is known; 0 if none is. */
  timeOf(actor: number): number {
    const slot = this.slots[Math.floor(actor / this.span)];
    return typeof slot === "object" ? slot.timeOf(actor % this.span) : (slot ?? 0);
  }

  with(actor: number, time: number): Clock {
    const { span } = this;
    if (time === 0) return this;
    if (actor >= span * WIDTH) return this.lifted(span * WIDTH).with(actor, time);
    const at = Math.floor(actor / span);
    const old = this.slots[at];
    const slot =
      span === 1
        ? Math.max(time, (old as number) ?? 0)
        : ((old as Clock) ?? new Clock(span / WIDTH, [])).with(actor % span, time);
    if (slot === old) return this;
    const slots = this.slots.slice();
    slots[at] = slot;
    const clock = new Clock(span, slots);
    clock.included = this.included;
    return clock;
  }

  /** Gives one of the two if it includes the other, and this one if they are equal. */
  join(other: Clock): Clock {
    if (other === this || other === Clock.ZERO || this.included === other.id) return this;
    if (this === Clock.ZERO || other.included === this.id) return other;
    const span = Math.max(this.span, other.span);
    const [mine, theirs] = [this.lifted(span), other.lifted(span)];
    const slots: (number | Clock | undefined)[] = [];
    let [isMine, isTheirs] = [true, true];
    for (let at = 0; at < mine.slots.length || at < theirs.slots.length; at++) {
      const [a, b] = [mine.slots[at], theirs.slots[at]];
      const slot =
        !a || !b ? (a ?? b) : span === 1 ? Math.max(a as number, b as number) : (a as Clock).join(b as Clock);
      isMine &&= slot === a;
      isTheirs &&= slot === b;
      slots.push(slot);
    }
    const joined = isMine ? this : isTheirs ? other : new Clock(span, slots);
    joined.included = joined === other ? this.id : other.id;
    return joined;
  }

  /** Leaves one actor out of the comparison. */
  includes(other: Clock, except = -1): boolean {
    if (other === this || other === Clock.ZERO || this.included === other.id) return true;
    const span = Math.max(this.span, other.span);
    const mine = this.lifted(span).slots;
    return other.lifted(span).slots.every((theirs, at) => {
      if (typeof theirs !== "object") return !theirs || at === except || theirs <= ((mine[at] as number) ?? 0);
      return ((mine[at] as Clock) ?? Clock.ZERO).includes(theirs, except - at * span);
    });
  }

  private lifted(span: number): Clock {
    return this.span === span ? this : new Clock(span, [this.lifted(span / WIDTH)]);
  }
}

/** Times that are noted one by one. Those of one actor in a row, as on a single stream, make no new clock. */
export class LatestTimes {
  private others = Clock.ZERO;
  private actor = 0;
  private time = 0;

  note(actor: number, time: number): void {
    if (actor !== this.actor) {
      this.others = this.others.with(this.actor, this.time);
      this.actor = actor;
      this.time = 0;
    }
    if (time > this.time) this.time = time;
  }

  /** Leaves one actor out of the comparison. */
  areKnownTo(clock: Clock, except = -1): boolean {
    return (this.actor === except || clock.timeOf(this.actor) >= this.time) && clock.includes(this.others, except);
  }
}
