/**
 * For the few launches that are under way. A Set that comes and goes with each launch leaves a chain of old tables,
 * which keeps all that they held alive until a full collection.
 */
export class SmallSet<T> {
  private readonly members: T[] = [];

  get size(): number {
    return this.members.length;
  }

  /** One that is not a member yet. */
  add(member: T): void {
    this.members.push(member);
  }

  delete(member: T): void {
    const at = this.members.indexOf(member);
    if (at >= 0) this.members.splice(at, 1);
  }

  find(test: (member: T) => boolean): T | undefined {
    return this.members.find(test);
  }

  [Symbol.iterator](): Iterator<T> {
    return this.members.values();
  }
}
