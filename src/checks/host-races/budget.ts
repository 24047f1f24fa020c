// Bounds what watching costs a program. The unit is one access seen: two signals and four system calls.

const MOST = 10_000;
const EACH_SECOND = 2000;
const ENOUGH = { some: 500, plenty: 8000 };
const MOST_STEPS = 2048;

export class Budget {
  private left = MOST;
  private filledAt = performance.now();

  has(wanted: keyof typeof ENOUGH): boolean {
    if (this.left < ENOUGH[wanted]) this.spend(0);
    return this.left >= ENOUGH[wanted];
  }

  /** After this many accesses, a watch ends. */
  get steps(): number {
    return Math.floor(Math.max(ENOUGH.some, Math.min(this.left, MOST_STEPS)));
  }

  spend(units: number): void {
    const now = performance.now();
    this.left = Math.min(MOST, this.left + ((now - this.filledAt) * EACH_SECOND) / 1000) - units;
    this.filledAt = now;
  }
}
