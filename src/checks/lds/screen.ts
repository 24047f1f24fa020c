// Clears most logs at a small part of the judge's cost: those in which no byte that a wave writes is touched by another
// wave, or by two lanes of one store. Order does not matter to that, so all writes are marked first, a byte for a byte.
import type { Site } from "../../exec/access/site.ts";
import type { Workbench } from "../../exec/instrument.ts";
import { isNonzero, long, plus, times } from "../../exec/routines/shape.ts";
import { ROW, WAVE } from "../../jit/layout.ts";
import { brIf, type Code, I32, I64, loop, V128, when } from "../../wasm/code.ts";
import { type FunctionBuilder, ModuleBuilder } from "../../wasm/module.ts";
import { i8x16, i32, i32x4, i64, v128 } from "../../wasm/ops.ts";
import { ENTRY, type EntryShape, entryBytes, KIND, LOG, UNASKED } from "./log.ts";

/** A byte's mark is 0, one more than the place of the wave that stores it, or one of these. */
const MARK = { atomics: 0x80, thisStore: 0xff } as const;
/** No GPU has more LDS. */
const MOST_LDS = 2 ** 18;

/** Gives an entry's bytes `mark`, if it is one that marks. Returns whether any had a mark other than `allowed`. */
type Visit = (entry: number, offset: number, stride: number, last: number, allowed: number, mark: number) => number;

const PIECES: Record<number, { load(at: Code, ahead: number): Code; store(at: Code, ahead: number, all: Code): Code }> =
  {
    1: {
      load: (at, ahead) => i32x4.splat(i32.load8U(at, ahead)),
      store: (at, ahead, all) => i32.store8(at, ahead, i32x4.extract(all, 0)),
    },
    2: {
      load: (at, ahead) => i32x4.splat(i32.load16U(at, ahead)),
      store: (at, ahead, all) => i32.store16(at, ahead, i32x4.extract(all, 0)),
    },
    4: { load: v128.load32Zero, store: (at, ahead, all) => v128.store32Lane(at, ahead, all, 0) },
    8: { load: v128.load64Zero, store: (at, ahead, all) => v128.store64Lane(at, ahead, all, 0) },
    16: { load: v128.load, store: v128.store },
  };

function visitRoutine(fn: FunctionBuilder, marksAt: number, bytes: number, hasRows: boolean, marks: boolean): Code {
  const [entry32, offset, stride, last, allowed, mark] = fn.params.map(({ get }) => get);
  const [entry, lanes, lane, address] = times(4, () => fn.local(I64));
  const [others, old, allAllowed, allMark] = times(4, () => fn.local(V128));
  const wordAt = (index: Code, field: number): Code => i32.load(i64.add(entry.get, i64.shl(index, long(2))), field);
  const inRow = i32.mul(stride, i32.and(i32.wrap(lane.get), i32.const(ROW - 1)));
  const base = hasRows
    ? i32.add(wordAt(i64.shrU(lane.get, long(Math.log2(ROW))), ENTRY.rows), inRow)
    : wordAt(lane.get, ENTRY.addresses);
  const size = bytes & -bytes;
  const pieces = times(bytes / size, (index) => [
    old.set(PIECES[size].load(address.get, marksAt + size * index)),
    others.set(v128.or(others.get, i8x16.minU(old.get, v128.xor(old.get, allAllowed.get)))),
    marks ? PIECES[size].store(address.get, marksAt + size * index, allMark.get) : [],
  ]);
  return [
    lanes.set(i64.load(entry.tee(i64.extendU(entry32)), ENTRY.lanes)),
    allAllowed.set(i8x16.splat(allowed)),
    allMark.set(i8x16.splat(mark)),
    loop((next) => [
      lane.set(i64.ctz(lanes.get)),
      when(i64.leS(address.tee(i64.extendU(i32.add(base, offset))), i64.extendS(last)), pieces),
      brIf(next, isNonzero(lanes.tee(i64.and(lanes.get, plus(lanes.get, -1))))),
    ]),
    v128.anyTrue(others.get),
  ];
}

interface Screened {
  kind: number;
  entryBytes: number;
  bytes: number;
  offset: number;
  stride: number;
  visit: Visit;
}

export class Screen {
  private readonly marksAt: number;
  private readonly routines = new Map<string, Visit>();
  /** By the site's id. */
  private readonly screened: (Screened | undefined)[] = [];

  constructor(
    private readonly bench: Workbench,
    private readonly shapes: readonly EntryShape[],
  ) {
    this.marksAt = bench.arena.requireLocal(MOST_LDS);
  }

  clears(group: number, ldsBytes: number): boolean {
    this.bench.arena.bulk.fill(this.marksAt, ldsBytes, 0);
    return this.passes(group, ldsBytes, false) && this.passes(group, ldsBytes, true);
  }

  private passes(group: number, ldsBytes: number, ofLoads: boolean): boolean {
    const words = this.bench.arena.i32;
    for (let entry = words[(group + LOG.start) / 4], end = words[(group + LOG.end) / 4]; entry < end; ) {
      const id = words[(entry + ENTRY.site) / 4] & ~UNASKED;
      if (id < 0) {
        entry += ENTRY.addresses;
        continue;
      }
      const { kind, entryBytes, bytes, offset, stride, visit } = this.screened[id] ?? this.meet(this.bench.sites[id]);
      if ((kind === KIND.load) === ofLoads) {
        const wave = words[(words[(entry + ENTRY.wave) / 4] + WAVE.indexInGroup) / 4] + 1;
        const own = kind === KIND.atomic ? MARK.atomics : wave;
        if (visit(entry, offset, stride, ldsBytes - bytes, own, kind === KIND.store ? MARK.thisStore : own))
          return false;
        if (kind === KIND.store) visit(entry, offset, stride, ldsBytes - bytes, own, own);
      }
      entry += entryBytes;
    }
    return true;
  }

  private meet({ id, step: { bytes, offset }, stride = 0 }: Site): Screened {
    const shape = this.shapes[id];
    const [hasRows, marks] = [shape.address === "rows", shape.kind !== KIND.load];
    const name = `lds_screen_${bytes}_${hasRows}_${marks}`;
    const signature = { params: times(6, () => I32 as typeof I32), result: I32 } as const;
    const build = (fn: FunctionBuilder): Code => visitRoutine(fn, this.marksAt, bytes, hasRows, marks);
    const visit =
      this.routines.get(name) ?? new ModuleBuilder(name, signature, build).instantiate<Visit>(this.bench.arena.memory);
    this.routines.set(name, visit);
    this.screened[id] = { kind: shape.kind, entryBytes: entryBytes(shape), bytes, offset, stride, visit };
    return this.screened[id];
  }
}
