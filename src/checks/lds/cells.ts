// What has touched each byte of a block's LDS since its last barrier. A dword has one cell until a step touches part of it.

/**
 * The latest write, and reads by two waves, each as a time and a maker (see judge.ts); the latest atomic likewise; the
 * value and lane of the latest store; and the times at which the dword was split and was seen to be a flag.
 */
export const CELL = { write: 0, read: 2, otherRead: 4, atomic: 6, value: 8, lane: 9, split: 10, flag: 11 } as const;
const CELL_WORDS = 12;

/** Far enough from the end of an i32 for all the steps between two barriers. */
const LATEST_START = 2 ** 30;

export class Cells {
  words = new Int32Array(0);
  /** Cells hold nothing from before this time. */
  start = 1;
  now = 1;
  private dwords = 0;

  clear(ldsBytes: number): void {
    this.dwords = Math.ceil(ldsBytes / 4);
    if (this.words.length < 4 * CELL_WORDS * this.dwords || this.now > LATEST_START) {
      this.words = new Int32Array(4 * CELL_WORDS * this.dwords);
      this.now = 0;
    }
    this.start = ++this.now;
  }

  /** That of a whole dword, and of its first byte. */
  ofDword(address: number): number {
    return CELL_WORDS * (address >> 2);
  }

  isSplit(dword: number): boolean {
    return this.words[dword + CELL.split] >= this.start;
  }

  ofByte(address: number): number {
    const { words } = this;
    const [dword, plane] = [this.ofDword(address), CELL_WORDS * this.dwords];
    if (!this.isSplit(dword)) {
      words[dword + CELL.split] = this.now;
      for (let byte = 3; byte >= 0; byte--) {
        words.copyWithin(dword + byte * plane, dword, dword + CELL_WORDS);
        words[dword + byte * plane + CELL.value] = (words[dword + CELL.value] >>> (8 * byte)) & 0xff;
      }
    }
    return dword + (address & 3) * plane;
  }
}
