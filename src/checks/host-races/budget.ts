// Bounds the part of watching that grows with a program's sizes and counts, in estimated microseconds. A run that
// meets this bound says so.

const MOST = 2_000_000;
/** Of the time that passes. */
const SHARE = 0.25;

export const COST = {
  /** To plan and protect an open operation's pages anew. */
  operation: 2,
  /** To hold one access against one open operation. */
  pair: 0.2,
  /** To protect a MiB of a launch's host memory, and lift that again. */
  mebibyte: 5,
};

export class Budget {
  private left = MOST;
  private filledAt = performance.now();

  /** False once it is used up. */
  spend(cost: number): boolean {
    const now = performance.now();
    this.left = Math.min(MOST, this.left + 1000 * SHARE * (now - this.filledAt));
    this.filledAt = now;
    if (cost > this.left) return false;
    this.left -= cost;
    return true;
  }
}
