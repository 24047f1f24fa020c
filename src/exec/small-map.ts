const FEW = 8;

/**
 * By number, for what mostly has few members. A Map is dear to make, and one whose members come and go with each launch
 * leaves a chain of old tables, which keeps all that they held alive until a full collection.
 */
export class SmallMap<T> {
  private readonly keys: number[] = [];
  private readonly members: T[] = [];
  private more: Map<number, T> | undefined;

  get size(): number {
    return this.keys.length + (this.more?.size ?? 0);
  }

  get(key: number): T | undefined {
    const { keys } = this;
    for (let at = 0; at < keys.length; at++) if (keys[at] === key) return this.members[at];
    return this.more?.get(key);
  }

  /** For a key that it does not have yet. */
  add(key: number, member: T): void {
    if (this.more || this.keys.length === FEW) {
      this.more ??= new Map();
      this.more.set(key, member);
      return;
    }
    this.keys.push(key);
    this.members.push(member);
  }

  delete(key: number): void {
    const { keys, members } = this;
    let at = keys.indexOf(key);
    if (at < 0) {
      if (this.more?.delete(key) && this.more.size === 0) this.more = undefined;
      return;
    }
    for (; at + 1 < keys.length; at++) {
      keys[at] = keys[at + 1];
      members[at] = members[at + 1];
    }
    keys.pop();
    members.pop();
  }

  /** In the order added, and only until the next change. */
  values(): readonly T[] {
    return this.more ? [...this.members, ...this.more.values()] : this.members;
  }
}
