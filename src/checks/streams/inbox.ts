// Puts what all threads tell into the order of its times. They leave no gaps, so the next is always known.

/** Something that happened. Until it `isReady`, which is asked at each arrival, all later ones are held back. */
interface Entry {
  handle(time: number): void;
  isReady?(): boolean;
}

export class Inbox {
  private readonly early = new Map<number, Entry>();
  private next = 1;

  /** The first time that it has not handled. */
  get nextTime(): number {
    return this.next;
  }

  get isEmpty(): boolean {
    return this.early.size === 0;
  }

  /** For the common case: true if it is this time's turn and nothing waits, and then the caller must handle it at once. */
  admits(time: number): boolean {
    const isDue = time === this.next && this.early.size === 0;
    if (isDue) this.next++;
    return isDue;
  }

  put(time: number, handle: Entry["handle"], isReady?: Entry["isReady"]): void {
    if (time === this.next && (isReady?.() ?? true)) handle(this.next++);
    else this.early.set(time, { handle, isReady });
    while (this.early.size > 0) {
      const entry = this.early.get(this.next);
      if (!entry || entry.isReady?.() === false) return;
      this.early.delete(this.next);
      entry.handle(this.next++);
    }
  }
}
