// The routines that only steps whose addresses are kept as rows need.
import { ROW, ROWS_BYTES, VGPR_BYTES, WHOLE_ROW } from "../../jit/layout.ts";
import { block, br, brIf, type Code, I64, type Label, loop } from "../../wasm/code.ts";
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

/** Serves whole rows of any stride whose bytes need only a bounds check. Branches to `done` if no lane is left. */
export function serveStrided(cursor: Cursor, done: Label): Code {
  const { routine, window } = cursor;
  const { fn, lanes, shape, site } = routine;
  const [stride, last, mask, position, pointer] = times(5, () => fn.local(I64));
  const span = i64.mul(stride.get, long(ROW - 1));
  const isOutside = (end: Code): Code => i64.gtU(end, last.get);
  return block((no) => [
    stride.set(i64.extendS(i32.load(site, SITE.stride))),
    brIf(no, i64.ltS(last.tee(plus(window.freeBytes, -shape.bytes)), long(0))),
    loop((next) => [
      mask.set(i64.shl(long(WHOLE_ROW), i64.and(i64.ctz(lanes.get), long(-ROW)))),
      brIf(no, i64.ne(i64.and(lanes.get, mask.get), mask.get)),
      cursor.moveToFirstOf(lanes),
      brIf(no, i64.gtU(i64.add(i64.extendU(i32.wrap(position.tee(cursor.addressAt()))), span), long(2 ** 32 - 1))),
      brIf(no, isOutside(position.tee(window.positionOf(position.get)))),
      brIf(no, isOutside(i64.add(position.get, span))),
      pointer.set(window.pointerTo(position.get)),
      times(ROW, (ahead) => [cursor.serve(pointer.get, ahead), pointer.set(i64.add(pointer.get, stride.get))]),
      brIf(next, isNonzero(lanes.tee(i64.xor(lanes.get, mask.get)))),
    ]),
    br(done),
  ]);
}
