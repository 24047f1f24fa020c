// Serves neighbouring lanes together where their bytes lie side by side or are the same: in rows, and then in fours.
import { ROW, ROWS_BYTES, VGPR_BYTES, WHOLE_ROW } from "../../jit/layout.ts";
import { block, br, brIf, type Code, I32, I64, type Label, loop, V128, when } from "../../wasm/code.ts";
import type { Local } from "../../wasm/module.ts";
import { i32, i32x4, i64, v128 } from "../../wasm/ops.ts";
import { SITE } from "../access/layout.ts";
import type { Cursor } from "./cursor.ts";
import { isNonzero, long, times } from "./shape.ts";
import { bulkStrides } from "./transfers.ts";

const QUAD = 4;
const LARGEST_STRIDE = 16;
/** Addresses that count up from here could wrap at 32 bits within a row. */
const NEAR_WRAPPING = -ROW * LARGEST_STRIDE;

const maskOf = (count: number, first: Code): Code => i64.shl(long(2 ** count - 1), first);

export class Pieces {
  /** The distance between the addresses of the first two lanes, and the lanes of the rows that keep it throughout. */
  private readonly stride: Local;
  private readonly rows: Local;
  /** That distance times 0 to 3, and times 4. */
  private readonly ramp: Local;
  private readonly step: Local;

  constructor(private readonly cursor: Cursor) {
    const { fn } = cursor.routine;
    [this.stride, this.rows] = [fn.local(I32), fn.local(I64)];
    [this.ramp, this.step] = [fn.local(V128), fn.local(V128)];
  }

  /** Finds the regular rows, unless an earlier step with the same addresses has. */
  classify(): Code {
    const { stride, rows } = this;
    const { site, fn, shape } = this.cursor.routine;
    if (shape.hasRows) return this.findFullRows();
    const leader = fn.local(I64);
    return when(
      isNonzero(leader.tee(i64.load32U(site, SITE.leader))),
      [stride.set(i32.load(leader.get, SITE.stride)), rows.set(i64.load(leader.get, SITE.rows))],
      [this.findRows(), i32.store(site, SITE.stride, stride.get), i64.store(site, SITE.rows, rows.get)],
    );
  }

  /** Branches to `done` if no lane is left. */
  serve(done: Label): Code {
    return bulkStrides(this.cursor.routine.shape).map((stride) =>
      when(i32.eq(this.stride.get, i32.const(stride)), [this.serveRows(stride, done), this.serveQuads(stride, done)]),
    );
  }

  /** Adds each row whose lanes are all on to `rows`, unless `test` branches. */
  private collectRows(test: (row: number, no: Label) => Code): Code {
    const { lanes, shape } = this.cursor.routine;
    return times(shape.waveSize / ROW, (row) =>
      block((no) => {
        const mask = long(BigInt(WHOLE_ROW) << BigInt(ROW * row));
        return [
          brIf(no, i64.ne(i64.and(lanes.get, mask), mask)),
          test(row, no),
          this.rows.set(i64.or(this.rows.get, mask)),
        ];
      }),
    );
  }

  /** Addresses that are kept as rows are regular unless they wrap. */
  private findFullRows(): Code {
    const { cursor, stride, rows } = this;
    const { lanes, allLanes, site } = cursor.routine;
    const nearWrapping = v128.anyTrue(i32x4.geU(v128.load(cursor.addresses.get), v128.const(NEAR_WRAPPING)));
    return [
      stride.set(i32.load(site, SITE.stride)),
      cursor.window.inLds ? [] : when(nearWrapping, stride.set(i32.const(-1))),
      when(
        i64.eq(lanes.get, allLanes),
        rows.set(allLanes),
        this.collectRows(() => []),
      ),
    ];
  }

  private findRows(): Code {
    const { cursor, stride } = this;
    const { lanes } = cursor.routine;
    return [
      cursor.moveToFirstOf(lanes),
      stride.set(i32.sub(i32.load(cursor.address.get, 4), i32.load(cursor.address.get))),
      when(i32.leU(stride.get, i32.const(LARGEST_STRIDE)), [
        this.ramp.set(i32x4.mul(i32x4.splat(stride.get), v128.const(0, 1, 2, 3))),
        this.step.set(i32x4.splat(i32.shl(stride.get, i32.const(2)))),
        this.collectRows((row, no) => this.requireRegular(cursor.addresses.get, ROW * row, ROW, no)),
      ]),
    ];
  }

  /** Branches to `no` unless the addresses of `count` lanes from `first` on go up as `ramp` and `step` say. */
  private requireRegular(addresses: Code, first: number, count: number, no: Label): Code {
    const { isWide, window, routine } = this.cursor;
    const [expected, high] = times(2, () => routine.fn.local(V128));
    const at = 4 * first;
    const strays = times(count / QUAD, (quad) => {
      const next =
        quad === 0 ? i32x4.add(v128.load32Splat(addresses, at), this.ramp.get) : i32x4.add(expected.get, this.step.get);
      const low = v128.xor(v128.load(addresses, at + 16 * quad), expected.tee(next));
      return isWide ? v128.or(low, v128.xor(v128.load(addresses, VGPR_BYTES + at + 16 * quad), high.get)) : low;
    });
    return [
      window.inLds ? [] : brIf(no, i32.geU(i32.load(addresses, at), i32.const(NEAR_WRAPPING))),
      isWide ? high.set(v128.load32Splat(addresses, VGPR_BYTES + at)) : [],
      brIf(no, v128.anyTrue(strays.reduce((a, b) => v128.or(a, b)))),
    ];
  }

  /** Serves `count` regular lanes from the cursor on. */
  private move(count: number, stride: number, no: Label): Code {
    const { window, value, transfers } = this.cursor;
    return [
      this.cursor.admit({ miss: no, doubt: no }, count, stride),
      transfers.regular([value.get, 0], window.pointer, count, stride),
    ];
  }

  /** Serves a full wave at once if its rows follow one another. */
  private serveWave(stride: number, done: Label): Code {
    const { cursor } = this;
    const { waveSize } = cursor.routine.shape;
    const starts = times(4, (row) => ((ROW * row) % waveSize) * stride) as [number, number, number, number];
    const strays = (at: number, expected: Code): Code => v128.xor(v128.load(cursor.addresses.get, at), expected);
    const lows = strays(0, i32x4.add(v128.load32Splat(cursor.addresses.get), v128.const(...starts)));
    const highs = strays(ROWS_BYTES, v128.load32Splat(cursor.addresses.get, ROWS_BYTES));
    return block((no) => [
      brIf(no, v128.anyTrue(cursor.isWide ? v128.or(lows, highs) : lows)),
      cursor.moveTo(long(0)),
      this.move(waveSize, stride, no),
      br(done),
    ]);
  }

  private serveRows(stride: number, done: Label): Code {
    const { cursor, rows } = this;
    const { lanes, shape, allLanes, fn } = cursor.routine;
    const mask = fn.local(I64);
    const unrolled = (no: Label): Code =>
      times(shape.waveSize / ROW, (row) => [
        cursor.moveTo(long(4 * ROW * row)),
        this.move(ROW, stride, no),
        lanes.set(long(BigInt.asUintN(shape.waveSize, -1n << BigInt(ROW * (row + 1))))),
      ]);
    return block((no) => [
      // After a restart, some lanes of a row may have been served already.
      rows.set(i64.and(rows.get, lanes.get)),
      when(i64.eq(rows.get, allLanes), [
        shape.hasRows && stride === shape.bytes ? this.serveWave(stride, done) : [],
        shape.bytes <= 4 ? [unrolled(no), br(done)] : [],
      ]),
      loop((next) => [
        brIf(no, i64.eqz(rows.get)),
        mask.set(maskOf(ROW, i64.and(i64.ctz(rows.get), long(-ROW)))),
        brIf(no, i64.ne(i64.and(rows.get, mask.get), mask.get)),
        cursor.moveToFirstOf(rows),
        this.move(ROW, stride, no),
        rows.set(i64.xor(rows.get, mask.get)),
        brIf(next, isNonzero(lanes.tee(i64.xor(lanes.get, mask.get)))),
      ]),
      br(done),
    ]);
  }

  private serveQuads(stride: number, done: Label): Code {
    const { cursor } = this;
    const { lanes, shape, fn } = cursor.routine;
    const mask = fn.local(I64);
    return block((no) => [
      this.ramp.set(v128.const(0, stride, 2 * stride, 3 * stride)),
      loop((next) => [
        brIf(no, i64.gtU(i64.ctz(lanes.get), long(shape.waveSize - QUAD))),
        mask.set(maskOf(QUAD, i64.ctz(lanes.get))),
        brIf(no, i64.ne(i64.and(lanes.get, mask.get), mask.get)),
        cursor.moveToFirstOf(lanes),
        shape.hasRows
          ? brIf(no, i64.gtU(i64.and(cursor.lane.get, long(4 * ROW - 1)), long(4 * (ROW - QUAD))))
          : this.requireRegular(cursor.address.get, 0, QUAD, no),
        this.move(QUAD, stride, no),
        brIf(next, isNonzero(lanes.tee(i64.xor(lanes.get, mask.get)))),
      ]),
      br(done),
    ]);
  }
}
