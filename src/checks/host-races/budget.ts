// Bounds the part of watching that grows with a program's sizes and counts, in estimated microseconds. A run that
// meets this bound says so.

const MOST = 1_000_000;
/** Of hipsan's own processor time, so that the load of the machine does not matter. */
const SHARE = 0.2;

export const COST = {
  /** To plan and protect an open operation's pages anew. */
  operation: 8,
  /** To hold one access against one open operation. */
  pair: 0.1,
  /** To protect a MiB of a launch's host memory, and lift that again. */
  mebibyte: 5,
};

export class Budget {
  private left = MOST;
  private filledAt = process.cpuUsage().user;

  /** False if there is not so much left. */
  spend(cost: number): boolean {
    if (cost > this.left) {
      const now = process.cpuUsage().user;
      this.left = Math.min(MOST, this.left + SHARE * (now - this.filledAt));
      this.filledAt = now;
    }
    if (cost > this.left) return false;
    this.left -= cost;
    return true;
  }
}
