// A kernel that passes barriers with its peers tells of the same bytes in each round. Keeping them all would fill the heap.
import { type ByteSet, firstOverlap, union } from "../../base/byte-set.ts";

/** Shorter lists, which most launches have, are not worth the look-up. */
const LONG_LIST = 64;
const MOST_SPANS = 2 ** 14;

export class Repeats {
  private readonly seen = new Map<string, ByteSet>();

  /** Leaves the item out only if earlier ones of the same `kind` hold all its bytes. */
  addTo<T extends { bytes: ByteSet }>(list: T[], item: T, kind: () => string): void {
    if (list.length < LONG_LIST || this.isNew(kind(), item.bytes)) list.push(item);
  }

  forget(): void {
    if (this.seen.size > 0) this.seen.clear();
  }

  private isNew(kind: string, bytes: ByteSet): boolean {
    const key = `${kind} ${bytes.low} ${bytes.high}`;
    const earlier = this.seen.get(key);
    if (earlier && !firstOverlap(bytes, bytes, [earlier])) return false;
    if (this.seen.size === MOST_SPANS) this.forget();
    this.seen.set(key, earlier ? union(earlier, bytes) : bytes);
    return true;
  }
}
