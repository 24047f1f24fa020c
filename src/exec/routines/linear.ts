// The routine for global memory and LDS. For hot code it first serves as many lanes as it can in bulk.

import { isAtomic } from "../../isa/step.ts";
import { block, br, brIf, type Code, type Label, loop, ret, when } from "../../wasm/code.ts";
import { i32, i64 } from "../../wasm/ops.ts";
import { ZERO_REGISTER } from "../access/layout.ts";
import { ZERO_READ } from "../lanes/zero-reads.ts";
import { Cursor } from "./cursor.ts";
import { Pieces } from "./pieces.ts";
import { serveStrided } from "./rows.ts";
import { serveScattered } from "./scattered.ts";
import { isNonzero, long, type RoutineBuilder } from "./shape.ts";

function refuseUnlessZeroRead(cursor: Cursor): Code {
  const { shape, site, refuseLane } = cursor.routine;
  if (!cursor.window.inLds || shape.operation !== "load" || shape.movesShadow) return refuseLane;
  const meant = i64.load32U(site, ZERO_READ.address);
  return when(
    i32.and(isNonzero(meant), i64.eq(cursor.addressAt(), meant)),
    cursor.serve(long(ZERO_REGISTER)),
    refuseLane,
  );
}

function singleLanes(cursor: Cursor, miss: Label): Code {
  const { routine, window } = cursor;
  const oneLane = (doubt: Label): Code => [
    cursor.moveToFirstOf(routine.lanes),
    cursor.admit({ miss, doubt }),
    cursor.refuseMisalignedAtomic(window.pointer, doubt),
    window.show("commit", routine.shape.bytes, { miss, doubt }),
    cursor.serve(window.pointer),
  ];
  return block((served) =>
    loop((afterDoubt) => [
      block((doubt) => [loop((next) => [oneLane(doubt), brIf(next, routine.dropLane)]), br(served)]),
      refuseUnlessZeroRead(cursor),
      brIf(afterDoubt, routine.dropLane),
    ]),
  );
}

export function linearRoutine(routine: RoutineBuilder): Code {
  const { lanes, shape } = routine;
  const cursor = new Cursor(routine);
  const { window } = cursor;
  const pieces = shape.hot && !isAtomic(shape) ? new Pieces(cursor) : undefined;
  const serve = (done: Label): Code =>
    loop((restart) => [
      window.open(),
      pieces?.serve(done) ?? [],
      shape.hot ? (shape.hasRows ? serveStrided : serveScattered)(cursor, done) : [],
      block((miss) => [singleLanes(cursor, miss), br(done)]),
      window.inLds
        ? []
        : [brIf(restart, window.aim(cursor.addressAt())), routine.refuseLane, brIf(restart, routine.dropLane)],
    ]);
  return [
    when(i64.eqz(lanes.get), ret(i32.const(0))),
    window.begin(),
    cursor.begin(),
    pieces?.classify() ?? [],
    block(serve),
    routine.finish(),
  ];
}
