// Values under ranges of numbers that may overlap. A range is filed by its length's power of two, in a grid of that pitch.

interface Entry<T> {
  low: number;
  high: number;
  value: T;
}

export class Intervals<T> {
  /** By pitch, and then by the cell in which a range starts. */
  private readonly grids = new Map<number, Map<number, Entry<T>[]>>();

  /** `high` is one past the end. */
  add(low: number, high: number, value: T): void {
    const pitch = 2 ** Math.ceil(Math.log2(high - low));
    let grid = this.grids.get(pitch);
    if (!grid) {
      grid = new Map();
      this.grids.set(pitch, grid);
    }
    const cell = Math.floor(low / pitch);
    const entries = grid.get(cell);
    if (entries) entries.push({ low, high, value });
    else grid.set(cell, [{ low, high, value }]);
  }

  /** Visits each range that overlaps this one, and drops those for which `keep` returns false. */
  visit(low: number, high: number, keep: (value: T) => boolean): void {
    for (const [pitch, grid] of this.grids) {
      const [first, last] = [Math.floor(low / pitch) - 1, Math.floor((high - 1) / pitch)];
      const visitCell = (cell: number): void => {
        const entries = grid.get(cell);
        if (!entries) return;
        let kept = 0;
        for (const entry of entries)
          if (entry.low >= high || entry.high <= low || keep(entry.value)) entries[kept++] = entry;
        entries.length = kept;
        if (kept === 0) grid.delete(cell);
      };
      if (last - first < grid.size) for (let cell = first; cell <= last; cell++) visitCell(cell);
      else for (const cell of grid.keys()) if (cell >= first && cell <= last) visitCell(cell);
    }
  }
}
