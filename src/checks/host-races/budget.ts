// Bounds the part of watching that grows with a program's sizes and counts, in estimated microseconds. A run that
// meets this bound says so.

/** `share` is of hipsan's own processor time, so that the load of the machine does not matter. */
export const ALLOWANCE = {
  watching: { most: 1_000_000, share: 0.2 },
  /** It comes with every step of a training loop, whose race shows in the first few. */
  sampling: { most: 50_000, share: 0.01 },
};

export const COST = {
  /** To plan and protect an open operation's pages anew. */
  operation: 8,
  /** To hold one access against one open operation. */
  pair: 0.1,
  /** To protect a MiB of a launch's host memory, and lift that again. */
  mebibyte: 5,
  /** To trace a copy's pinned target, and sample the sources before it. */
  sampledStep: 250,
};

export class Budget {
  private left: number;
  private filledAt = process.cpuUsage().user;

  constructor(private readonly allowance: { most: number; share: number }) {
    this.left = allowance.most;
  }

  /** False if there is not so much left. */
  spend(cost: number): boolean {
    if (cost > this.left) {
      const now = process.cpuUsage().user;
      this.left = Math.min(this.allowance.most, this.left + this.allowance.share * (now - this.filledAt));
      this.filledAt = now;
    }
    if (cost > this.left) return false;
    this.left -= cost;
    return true;
  }
}
