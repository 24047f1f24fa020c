// Serves lanes with unrelated addresses, whose bounds are tested four lanes at a time.

import { isAtomic } from "../../isa/step.ts";
import { VGPR_BYTES } from "../../jit/layout.ts";
import { block, br, brIf, type Code, I32, I64, type Label, loop, select, V128, when } from "../../wasm/code.ts";
import { i32, i32x4, i64, v128 } from "../../wasm/ops.ts";
import type { Cursor } from "./cursor.ts";
import { isNonzero, lanesWhere, larger, long, plus, times } from "./shape.ts";

/** Testing all lanes costs as much as checking this many one by one. */
const WORTH_TESTING = 12;
const LANES_UNROLLED = 8;

/** Branches to `done` if no lane is left. */
export const serveScattered = (cursor: Cursor, done: Label): Code => [
  serveFree(cursor, done),
  cursor.window.admitsLanes ? serveAdmitted(cursor, done) : [],
];

/** For bytes that need no other check. */
function serveFree(cursor: Cursor, done: Label): Code {
  const { routine, window, isWide, addresses, address, lane } = cursor;
  const { fn, lanes, shape, allLanes } = routine;
  // A lane's bytes lie `low word + shift` after `from`, and are free if that is at most `limit`.
  const [from, limit, zero, skipped, pointer] = times(5, () => fn.local(I64));
  const shift = fn.local(I32);
  const [shifts, limits, highs] = times(3, () => fn.local(V128));

  const lastFree = plus(window.freeBytes, -shape.bytes);
  const largestWord = long(2 ** 32 - 1);
  const inLds = [shift.set(i32.wrap(routine.base)), from.set(window.pointerTo(long(0))), limit.set(lastFree)];
  const inWindow = [
    zero.set(window.positionOf(isWide ? i64.shl(i64.load32U(address.get, VGPR_BYTES), long(32)) : long(0))),
    skipped.set(larger(i64.sub(long(0), zero.get), long(0))),
    limit.set(i64.sub(lastFree, zero.get)),
    limit.set(select(i64.gtS(limit.get, largestWord), largestWord, limit.get)),
    limit.set(select(i64.ltS(limit.get, skipped.get), long(-1), i64.sub(limit.get, skipped.get))),
    shift.set(i32.sub(i32.const(0), i32.wrap(skipped.get))),
    from.set(window.pointerTo(i64.add(zero.get, skipped.get))),
  ];
  const isFree = (at: number): Code => {
    const distances = i32x4.add(v128.load(addresses.get, at), shifts.get);
    const tests = [i32x4.leU(distances, limits.get)];
    if (isWide) tests.push(i32x4.eq(v128.load(addresses.get, VGPR_BYTES + at), highs.get));
    if (isAtomic(shape)) {
      const pointers = i32x4.add(distances, i32x4.splat(i32.wrap(from.get)));
      tests.push(i32x4.eq(v128.and(pointers, v128.const(shape.bytes - 1)), v128.const(0)));
    }
    return tests.reduce((a, b) => v128.and(a, b));
  };
  const distanceAt = (ahead: number): Code => i64.extendU(i32.add(i32.load(address.get, 4 * ahead), shift.get));
  const pointerAt = (ahead: number): Code => i64.add(from.get, distanceAt(ahead));
  const serveQuad = (quad: number): Code =>
    cursor.serveQuad(
      times(4, (lane) => pointerAt(4 * quad + lane)),
      4 * quad,
    );
  const serveLane = [pointer.set(pointerAt(0)), cursor.serve(pointer.get)];

  return block((no) => [
    brIf(no, i64.ltU(i64.popcount(lanes.get), long(WORTH_TESTING))),
    cursor.moveToFirstOf(lanes),
    window.inLds ? inLds : inWindow,
    brIf(no, i64.gtS(distanceAt(0), limit.get)),
    shifts.set(i32x4.splat(shift.get)),
    limits.set(i32x4.splat(i32.wrap(limit.get))),
    isWide ? highs.set(v128.load32Splat(address.get, VGPR_BYTES)) : [],
    // Lanes are served in order, so all must be free.
    brIf(no, i64.ne(i64.and(lanesWhere(routine, isFree), lanes.get), lanes.get)),
    when(
      i64.eq(lanes.get, allLanes),
      loop((next) => [
        times(LANES_UNROLLED / 4, serveQuad),
        cursor.moveTo(plus(lane.get, 4 * LANES_UNROLLED)),
        brIf(next, i64.ne(lane.get, long(4 * shape.waveSize))),
      ]),
      loop((next) => [cursor.moveToFirstOf(lanes), serveLane, brIf(next, routine.dropLane)]),
    ),
    br(done),
  ]);
}

/** For a full wave in LDS. */
function serveAdmitted(cursor: Cursor, done: Label): Code {
  const { routine, window, addresses, address, lane } = cursor;
  const { fn, lanes, shape, allLanes } = routine;
  const positions = times(LANES_UNROLLED, () => fn.local(I64));
  const [last, bases, lasts] = [fn.local(I64), fn.local(V128), fn.local(V128)];
  const fits = (at: number): Code => {
    const places = i32x4.add(v128.load(addresses.get, at), bases.get);
    const isAligned = i32x4.eq(v128.and(places, v128.const(cursor.alignment - 1)), v128.const(0));
    return v128.and(i32x4.leU(places, lasts.get), isAligned);
  };
  const serveQuad = (quad: number): Code =>
    cursor.serveQuad(
      times(4, (at) => window.pointerTo(positions[4 * quad + at].get)),
      4 * quad,
    );
  return block((no) => [
    brIf(no, i64.ne(lanes.get, allLanes)),
    brIf(no, i64.ltS(last.tee(plus(window.bytes, -shape.bytes)), long(0))),
    bases.set(i32x4.splat(i32.wrap(routine.base))),
    lasts.set(i32x4.splat(i32.wrap(last.get))),
    brIf(no, i64.ne(lanesWhere(routine, fits), allLanes)),
    cursor.moveTo(long(0)),
    loop((next) => [
      positions.map((position, ahead) => position.set(window.positionOf(i64.load32U(address.get, 4 * ahead)))),
      window.admitLanes(
        positions.map(({ get }) => get),
        no,
      ),
      times(LANES_UNROLLED / 4, serveQuad),
      cursor.moveTo(plus(lane.get, 4 * LANES_UNROLLED)),
      brIf(next, isNonzero(lanes.tee(i64.and(i64.shl(lanes.get, long(LANES_UNROLLED)), allLanes)))),
    ]),
    br(done),
  ]);
}
