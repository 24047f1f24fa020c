// The routines that only steps whose addresses are kept as rows need.
import { ROW, ROWS_BYTES, VGPR_BYTES, WHOLE_ROW } from "../../jit/layout.ts";
import { block, br, brIf, type Code, I64, type Label, loop, when } from "../../wasm/code.ts";
import { i32, i64 } from "../../wasm/ops.ts";
import { SITE } from "../access/layout.ts";
import { wordsOf } from "../access/site.ts";
import type { Cursor } from "./cursor.ts";
import { isNonzero, long, plus, type RoutineBuilder, times } from "./shape.ts";

/** Has the lanes loaded as usual, and keeps the first active one of each row. */
export function keepingRoutine(routine: RoutineBuilder): Code {
  const { fn, lanes, shape, wave, site } = routine;
  const [result, rows, lane] = times(3, () => fn.local(I64));
  const keepRow = (row: number): Code => {
    const first = (ROW * row) % shape.waveSize;
    const inRow = i64.ctz(i64.or(i64.shrU(lanes.get, long(first)), long(2 ** (ROW - 1))));
    return [
      lane.set(i64.add(result.get, i64.shl(inRow, long(2)))),
      times(wordsOf(shape), (word) =>
        i32.store(rows.get, ROWS_BYTES * word + 4 * row, i32.load(lane.get, VGPR_BYTES * word + 4 * first)),
      ),
    ];
  };
  return [
    routine.delegate({ keepsResult: false }, lanes.get),
    result.set(routine.register("result")),
    rows.set(i64.add(wave, i64.load32U(site, SITE.resultRows))),
    times(4, keepRow),
  ];
}

/** Serves whole rows of any stride, if their bytes are free or can be admitted together. Branches to `done` if no lane is left. */
export function serveStrided(cursor: Cursor, done: Label): Code {
  const { routine, window } = cursor;
  const { fn, lanes, shape, site } = routine;
  const [stride, mask, position, pointer] = times(4, () => fn.local(I64));
  const along = (first: Code, lane: number): Code => i64.add(first, i64.mul(stride.get, long(lane)));
  const span = along(long(0), ROW - 1);
  const reachesBeyond = (bytes: Code): Code =>
    [position.get, along(position.get, ROW - 1)]
      .map((at) => i32.or(i64.ltS(at, long(0)), i64.gtS(at, plus(bytes, -shape.bytes))))
      .reduce((a, b) => i32.or(a, b));
  const admit = (no: Label): Code => [
    brIf(no, reachesBeyond(window.bytes)),
    brIf(no, i32.and(i32.wrap(i64.or(position.get, stride.get)), i32.const(cursor.alignment - 1))),
    window.admitLanes(
      times(ROW, (lane) => along(position.get, lane)),
      no,
    ),
  ];
  return block((no) => [
    stride.set(i64.extendS(i32.load(site, SITE.stride))),
    loop((next) => [
      mask.set(i64.shl(long(WHOLE_ROW), i64.and(i64.ctz(lanes.get), long(-ROW)))),
      brIf(no, i64.ne(i64.and(lanes.get, mask.get), mask.get)),
      cursor.moveToFirstOf(lanes),
      brIf(no, i64.gtU(i64.add(i64.extendU(i32.wrap(position.tee(cursor.addressAt()))), span), long(2 ** 32 - 1))),
      position.set(window.positionOf(position.get)),
      when(reachesBeyond(window.freeBytes), window.admitsLanes ? admit(no) : br(no)),
      pointer.set(window.pointerTo(position.get)),
      times(ROW / 4, (quad) => [
        cursor.serveQuad(
          times(4, (lane) => along(pointer.get, lane)),
          4 * quad,
        ),
        pointer.set(along(pointer.get, 4)),
      ]),
      brIf(next, isNonzero(lanes.tee(i64.xor(lanes.get, mask.get)))),
    ]),
    br(done),
  ]);
}
