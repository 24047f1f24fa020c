export interface Range {
  readonly low: number;
  /** One past the end. */
  readonly high: number;
}

const CHUNK = 256;

/** The position of the last of `count` ascending keys that is at most `address`, or -1. */
export function lastAtMost(count: number, key: (at: number) => number, address: number): number {
  let [first, last] = [0, count];
  while (first < last) {
    const middle = (first + last) >>> 1;
    if (key(middle) <= address) first = middle + 1;
    else last = middle;
  }
  return first - 1;
}

const positionIn = (chunk: readonly Range[], address: number): number =>
  lastAtMost(chunk.length, (at) => chunk[at].low, address);

/** Disjoint ranges in address order. They lie in short chunks, so that a change moves little however many there are. */
export class RangeIndex<T extends Range> {
  private readonly chunks: T[][] = [];
  size = 0;

  insert(range: T): void {
    this.size++;
    const at = Math.max(0, this.chunkOf(range.low));
    const chunk = this.chunks[at];
    if (!chunk) {
      this.chunks.push([range]);
      return;
    }
    chunk.splice(positionIn(chunk, range.low) + 1, 0, range);
    if (chunk.length > 2 * CHUNK) this.chunks.splice(at + 1, 0, chunk.splice(CHUNK));
  }

  /** Does nothing if that very object is not here. */
  remove(range: T): void {
    const at = this.chunkOf(range.low);
    if (at < 0) return;
    const chunk = this.chunks[at];
    const position = positionIn(chunk, range.low);
    if (chunk[position] !== range) return;
    this.size--;
    if (chunk.length === 1) this.chunks.splice(at, 1);
    else chunk.splice(position, 1);
  }

  /** The last range that starts at or before the address. */
  below(address: number): T | undefined {
    const at = this.chunkOf(address);
    return at < 0 ? undefined : this.chunks[at][positionIn(this.chunks[at], address)];
  }

  /** The first range that starts after the address. */
  above(address: number): T | undefined {
    const at = this.chunkOf(address);
    if (at < 0) return this.chunks[0]?.[0];
    return this.chunks[at][positionIn(this.chunks[at], address) + 1] ?? this.chunks[at + 1]?.[0];
  }

  containing(address: number): T | undefined {
    const range = this.below(address);
    return range && address < range.high ? range : undefined;
  }

  overlapping(low: number, high: number): T[] {
    const found: T[] = [];
    for (
      let range = this.containing(low) ?? this.above(low);
      range && range.low < high;
      range = this.above(range.low)
    ) {
      found.push(range);
    }
    return found;
  }

  values(): T[] {
    return this.chunks.flat();
  }

  private chunkOf(address: number): number {
    return lastAtMost(this.chunks.length, (at) => this.chunks[at][0].low, address);
  }
}
