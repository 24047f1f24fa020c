// What is known, at one point of the code, of how each vector register is stored.
import { KEPT_REGISTERS } from "../layout.ts";
import { hasVector } from "../liveness.ts";

/** A register whose value lies at `rowsOffset`. */
export interface Kept {
  index: number;
  stride: number;
  /** Its lanes hold the value too. */
  isSpread: boolean;
}

const IN_LANES = "lanes";
type Storage = Kept | typeof IN_LANES;

/** A register that is absent holds nothing that code will read. */
export class Registers {
  constructor(private readonly storage = new Map<number, Storage>()) {}

  copy(): Registers {
    return new Registers(new Map(this.storage));
  }

  /** Without the registers that are not in a set of live ones. */
  limitedTo(live: bigint): Registers {
    return new Registers(new Map([...this.storage].filter(([index]) => hasVector(live, index))));
  }

  isSet(index: number): boolean {
    return this.storage.has(index);
  }

  kept(index: number): Kept | undefined {
    const storage = this.storage.get(index);
    return storage === IN_LANES ? undefined : storage;
  }

  static canKeep(index: number): boolean {
    return index < KEPT_REGISTERS;
  }

  keep(index: number, stride: number): void {
    this.storage.set(index, { index, stride, isSpread: false });
  }

  putInLanes(index: number): void {
    this.storage.set(index, IN_LANES);
  }

  /** Those among some registers whose lanes are out of date. */
  unspread(indexes: Iterable<number> = this.storage.keys()): Kept[] {
    return [...new Set(indexes)].flatMap((index) => this.kept(index) ?? []).filter(({ isSpread }) => !isSpread);
  }

  /** Returns what has to be spread for the lanes of these registers to be read. */
  spread(indexes: Iterable<number>): Kept[] {
    const stale = this.unspread(indexes);
    for (const kept of stale) this.storage.set(kept.index, { ...kept, isSpread: true });
    return stale;
  }

  /** Keeps what also holds for code that arrives with `other`, and says whether that was a change. */
  meet(other: Registers): boolean {
    let changed = false;
    for (const [index, theirs] of other.storage) {
      const ours = this.storage.get(index);
      if (ours === IN_LANES) continue;
      const agrees = theirs !== IN_LANES && theirs.stride === ours?.stride;
      if (agrees && (theirs.isSpread || !ours.isSpread)) continue;
      this.storage.set(index, agrees || !ours ? theirs : IN_LANES);
      changed = true;
    }
    return changed;
  }

  /** What has to be spread before going to code that expects `expected`. */
  spreadFor(expected: Registers): Kept[] {
    return this.unspread().filter(({ index }) => expected.storage.get(index) === IN_LANES);
  }
}
