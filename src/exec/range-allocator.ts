export const alignUp = (value: number, alignment: number): number => Math.ceil(value / alignment) * alignment;
export const alignDown = (value: number, alignment: number): number => value - (value % alignment);

/** Hands out parts of a range, best fit by size class, and joins free neighbours. */
export class RangeAllocator {
  private readonly sizeByStart = new Map<number, number>();
  private readonly startByEnd = new Map<number, number>();
  /** Class `n` holds the starts of free ranges from `2^n` bytes to under `2^(n+1)`. */
  private readonly classes: Set<number>[] = Array.from({ length: 54 }, () => new Set());
  readonly capacity: number;
  used = 0;

  constructor(
    start: number,
    end: number,
    private readonly granule: number,
  ) {
    this.capacity = end - start;
    this.addFree(start, end - start);
  }

  /** The size of the largest free range. */
  get largest(): number {
    const starts = this.classes.findLast(({ size }) => size > 0) ?? [];
    return [...starts].reduce((most, start) => Math.max(most, this.sizeByStart.get(start) as number), 0);
  }

  rounded(bytes: number): number {
    return alignUp(Math.max(1, bytes), this.granule);
  }

  allocate(bytes: number): number | undefined {
    const size = this.rounded(bytes);
    const start = this.findFree(size);
    if (start === undefined) return undefined;
    const rest = this.takeFree(start) - size;
    if (rest > 0) this.addFree(start + size, rest);
    this.used += size;
    return start;
  }

  free(offset: number, bytes: number): void {
    let size = this.rounded(bytes);
    this.used -= size;
    if (this.sizeByStart.has(offset + size)) size += this.takeFree(offset + size);
    const before = this.startByEnd.get(offset);
    if (before !== undefined) size += this.takeFree(before);
    this.addFree(before ?? offset, size);
  }

  private findFree(size: number): number | undefined {
    for (let index = Math.ceil(Math.log2(size)); index < this.classes.length; index++) {
      for (const start of this.classes[index]) return start;
    }
    // Only some ranges of the size's own class are large enough, so it is searched last.
    for (const start of this.classes[sizeClass(size)] ?? []) {
      if ((this.sizeByStart.get(start) as number) >= size) return start;
    }
    return undefined;
  }

  private addFree(start: number, size: number): void {
    this.sizeByStart.set(start, size);
    this.startByEnd.set(start + size, start);
    this.classes[sizeClass(size)].add(start);
  }

  private takeFree(start: number): number {
    const size = this.sizeByStart.get(start) as number;
    this.sizeByStart.delete(start);
    this.startByEnd.delete(start + size);
    this.classes[sizeClass(size)].delete(start);
    return size;
  }
}

const sizeClass = (size: number): number => Math.floor(Math.log2(size));
