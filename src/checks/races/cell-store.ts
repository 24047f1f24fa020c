// The cells of global memory, which all threads share. Each chunk of the arena has a plane of them for writes and one for
// reads, made when first needed and backed by RAM only where it is touched. A cell of another launch counts as empty.
import { locked } from "../../exec/access/lock.ts";
import type { Arena } from "../../exec/arena.ts";
import { type Code, F64 } from "../../wasm/code.ts";
import { type FunctionBuilder, ModuleBuilder } from "../../wasm/module.ts";
import { i64, v128 } from "../../wasm/ops.ts";
import { RACE_TABLES } from "../tables.ts";
import { CELL, CHUNK_BYTES, PLANE_BYTES, WAVE_BITS } from "./layout.ts";

/** Enough for 128 GiB of data in one launch; and what an arena can spare that is not vast. */
const MOST_PLANES = 2 ** 15;
const FEW_PLANES = 40;

const SERIALS = 2 ** (32 - WAVE_BITS);

/** `generation` counts up when a plane comes into use. */
export const STORE = {
  generation: RACE_TABLES,
  lock: RACE_TABLES + 64,
  start: RACE_TABLES + 128,
  capacity: RACE_TABLES + 136,
  planes: RACE_TABLES + 140,
  serials: RACE_TABLES + 144,
  /** These order the flags of all threads, and count the writes among them. */
  stamps: RACE_TABLES + 192,
  releases: RACE_TABLES + 256,
} as const;

/** A hash table by twice a chunk's number, plus 2 for writes and 1 for reads. `launch` is the latest to use the plane. */
const DIRECTORY = { start: RACE_TABLES + 4096, key: 0, plane: 1, launch: 2, words: 4, entries: 2 * MOST_PLANES };

interface Mover {
  staged: Int32Array;
  move(to: number, from: number): void;
}

export class CellStore {
  private readonly words: Int32Array;
  private mover: Mover | undefined;

  constructor(private readonly arena: Arena) {
    this.words = arena.i32;
  }

  /** On the main thread, before any launch. */
  create(): void {
    const capacity = this.arena.isVast ? MOST_PLANES : FEW_PLANES;
    const start = this.arena.allocateData(capacity * PLANE_BYTES);
    this.arena.view.setFloat64(STORE.start, start ?? 0);
    this.words[STORE.capacity / 4] = start === undefined ? 0 : capacity;
  }

  /** On the main thread, between launches: gives back the RAM of many planes, and starts afresh before serials recur. */
  tidy(): void {
    const { words, arena } = this;
    const planes = words[STORE.planes / 4];
    if (planes < FEW_PLANES && words[STORE.serials / 4] >>> 0 < SERIALS / 4) return;
    if (planes > 0) arena.zero(arena.view.getFloat64(STORE.start), planes * PLANE_BYTES);
    arena.zero(DIRECTORY.start, 4 * DIRECTORY.words * DIRECTORY.entries);
    words[STORE.planes / 4] = words[STORE.serials / 4] = 0;
  }

  /** The first actor of a launch. Actor 0 is that of empty cells. */
  takeActors(groups: number): number {
    return (Atomics.add(this.words, STORE.serials / 4, groups) + 1) << WAVE_BITS;
  }

  /** Where generated code reaches the plane for an arena offset. Nothing if the launch cannot have used it. */
  find(offset: number, writes: boolean, launch: number): number | undefined {
    const entry = this.entryOf(offset, writes);
    return this.words[entry + DIRECTORY.launch] >= launch ? this.planeAt(entry) : undefined;
  }

  /** Nothing if there is no room. */
  use(offset: number, writes: boolean, launch: number): number | undefined {
    const { words } = this;
    const known = this.find(offset, writes, launch);
    if (known !== undefined) return known;
    return locked(words, STORE.lock, () => {
      const entry = this.entryOf(offset, writes);
      if (words[entry + DIRECTORY.key] === 0) {
        if (words[STORE.planes / 4] === words[STORE.capacity / 4]) return undefined;
        words[entry + DIRECTORY.plane] = words[STORE.planes / 4]++;
        words[entry + DIRECTORY.key] = keyOf(offset, writes);
      }
      Atomics.store(words, entry + DIRECTORY.launch, Math.max(launch, words[entry + DIRECTORY.launch]));
      Atomics.add(words, STORE.generation / 4, 1);
      return this.planeAt(entry);
    });
  }

  /** The four words of the cell that generated code reaches at `cell`. They stay only until the next call. */
  get(cell: number): Int32Array {
    const { staged, move } = this.moverOf();
    move(staged.byteOffset, cell);
    return staged;
  }

  put(cell: number, fields: readonly number[]): void {
    const { staged, move } = this.moverOf();
    staged.set(fields);
    move(cell, staged.byteOffset);
  }

  /** It moves a cell in one piece, so that no thread sees half of one. */
  private moverOf(): Mover {
    if (this.mover) return this.mover;
    const at = this.arena.requireLocal(CELL.bytes) / 4;
    const build = ({ params: [to, from] }: FunctionBuilder): Code =>
      v128.store(i64.truncF64S(to.get), 0, v128.load(i64.truncF64S(from.get)));
    const move = new ModuleBuilder("cell", { params: [F64, F64] }, build).instantiate<Mover["move"]>(this.arena.memory);
    this.mover = { staged: this.words.subarray(at, at + CELL.bytes / 4), move };
    return this.mover;
  }

  /** An index of `words`: the chunk's entry, or the empty one where that would go. */
  private entryOf(offset: number, writes: boolean): number {
    const key = keyOf(offset, writes);
    for (let slot = key; ; slot++) {
      const entry = DIRECTORY.start / 4 + DIRECTORY.words * (slot % DIRECTORY.entries);
      if (this.words[entry + DIRECTORY.key] === key || this.words[entry + DIRECTORY.key] === 0) return entry;
    }
  }

  private planeAt(entry: number): number {
    const start = this.arena.view.getFloat64(STORE.start) + this.words[entry + DIRECTORY.plane] * PLANE_BYTES;
    return this.arena.sharedBias + start;
  }
}

const keyOf = (offset: number, writes: boolean): number => 2 * Math.floor(offset / CHUNK_BYTES) + (writes ? 2 : 1);
