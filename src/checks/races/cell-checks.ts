// The common case of the `races` check: an access that needs no flag to be ordered after what its dwords' cells hold.
// All others are left to detector.ts, which has the rules in full.

import { bytesInDword, isMisaligned } from "../../exec/routines/bytes.ts";
import {
  isNonzero,
  larger,
  long,
  type Piece,
  plus,
  type RoutineBuilder,
  type RoutineHooks,
  times,
} from "../../exec/routines/shape.ts";
import { CALL_STACK_DEPTH, WAVE } from "../../jit/layout.ts";
import { block, br, brIf, type Code, I32, I64, type Label, loop, V128, when } from "../../wasm/code.ts";
import type { Local } from "../../wasm/module.ts";
import { i32, i32x4, i64, i64x2, v128 } from "../../wasm/ops.ts";
import {
  CALLERS,
  CELL,
  CELL_INFO,
  GROUP_STATE,
  RELEASES,
  SITE_STATE,
  THREAD_STATE,
  WAVE_BITS,
  WAVE_STATE,
} from "./layout.ts";

/** The address of the `RELEASES` entry for an i32 actor or serial number. */
export const releasesOf = (table: number, key: Code): Code =>
  plus(i64.extendU(i32.mul(i32.and(key, i32.const(RELEASES.entries - 1)), i32.const(RELEASES.bytes))), table);

export const serialOf = (actor: Code): Code => i32.shrU(actor, i32.const(WAVE_BITS));

export class CellChecks implements RoutineHooks {
  private readonly inLds: boolean;
  private readonly writes: boolean;
  private readonly now: Local;
  /** Cells count only if they are no older than this: the launch's start, or in LDS the latest barrier. */
  private readonly oldest: Local;
  private readonly barrierTime: Local;
  private readonly actor: Local;
  private readonly stamp: Local;
  private readonly touched: Local;
  /** The cells of this kind of access and of the other kind, and the offset of a dword's cell among them. */
  private readonly own: Local;
  private readonly other: Local;
  private readonly at: Local;
  private readonly cell: Local;

  constructor(
    private readonly routine: RoutineBuilder,
    private readonly releases: number,
  ) {
    const { fn, shape } = routine;
    this.inLds = shape.space === "lds";
    this.writes = shape.operation !== "load";
    [this.now, this.oldest, this.barrierTime, this.own, this.other, this.at, this.cell] = times(7, () => fn.local(I64));
    [this.actor, this.touched, this.stamp] = [fn.local(I32), fn.local(I32), fn.local(V128)];
  }

  begin(): Code {
    const { wave, shape, siteId } = this.routine;
    const { now, actor, barrierTime } = this;
    const kind = CELL_INFO.bytes | (shape.coherent ? CELL_INFO.atomic : 0);
    const info = i32.or(i32.shl(siteId, i32.const(CELL_INFO.siteShift)), i32.const(kind));
    return [
      i64.store(THREAD_STATE.clock, 0, now.tee(plus(i64.load(THREAD_STATE.clock), 1))),
      actor.set(i32.load(wave, WAVE_STATE.actor)),
      barrierTime.set(i64.load(i64.load(wave, WAVE.group), GROUP_STATE.barrierTime)),
      this.oldest.set(this.inLds ? barrierTime.get : i64.load(THREAD_STATE.startTime)),
      this.stamp.set(i32x4.replace(i32x4.replace(i64x2.splat(now.get), 2, actor.get), 3, info)),
      this.noteCaller(),
      shape.coherent ? this.release() : [],
    ];
  }

  open(): Code {
    const { wave, site } = this.routine;
    const planes = this.inLds
      ? [THREAD_STATE.ldsWriteCells, THREAD_STATE.ldsReadCells].map((field) =>
          i64.add(i64.load(wave, WAVE.lds), i64.load(field)),
        )
      : [SITE_STATE.writeCells, SITE_STATE.readCells].map((field) => i64.load(site, field));
    const [own, other] = this.writes ? planes : planes.reverse();
    return [this.own.set(own), this.other.set(other)];
  }

  admit(piece: Piece): Code {
    const { length, doubt } = piece;
    const offset = this.inLds ? piece.position : piece.offset;
    const { at } = this;
    const end = this.routine.fn.local(I64);
    const dword = this.checkDword(length < 4, doubt);
    const code = [
      length > 1 ? brIf(doubt, isMisaligned(offset, length)) : [],
      length < 4 ? this.touched.set(bytesInDword(offset, length)) : [],
      at.set(i64.mul(i64.shrU(offset, long(2)), long(CELL.bytes))),
      length <= 4
        ? dword
        : [
            end.set(plus(at.get, (CELL.bytes * length) / 4)),
            loop((next) => [dword, brIf(next, i64.ne(at.tee(plus(at.get, CELL.bytes)), end.get))]),
          ],
    ];
    return this.inLds ? code : when(isNonzero(this.own.get), code);
  }

  private noteCaller(): Code {
    const { wave } = this.routine;
    const innermost = plus(i64.load32U(wave, WAVE.callDepth), -1);
    const entry = i64.mul(i64.and(this.now.get, long(CALLERS.entries - 1)), long(CALLERS.bytes));
    const table = this.releases + CALLERS.start;
    return when(i64.ltU(innermost, long(CALL_STACK_DEPTH)), [
      i64.store32(entry, table + CALLERS.time, this.now.get),
      i32.store(entry, table + CALLERS.position, i32.load(i64.add(wave, i64.shl(innermost, long(2))), WAVE.callStack)),
    ]);
  }

  /** An atomic write may be a flag, which passes on what this wave has done and what it has been ordered after. */
  private release(): Code {
    const { wave } = this.routine;
    const group = releasesOf(this.releases, serialOf(this.actor.get));
    const known = larger(this.barrierTime.get, i64.load(wave, WAVE_STATE.groupHorizon));
    return [
      i64.store(releasesOf(this.releases, this.actor.get), RELEASES.wave, this.now.get),
      i64.store(group, RELEASES.group, larger(i64.load(group, RELEASES.group), known)),
    ];
  }

  /** LDS cells start as garbage, which is as likely to lie in the future as in the past. */
  private isCurrent(): Code {
    const time = i64.load(this.cell.get, CELL.time);
    if (!this.inLds) return i64.geU(time, this.oldest.get);
    return i64.leU(i64.sub(time, this.oldest.get), i64.sub(this.now.get, this.oldest.get));
  }

  /** Runs `then` if the cell holds an access by another wave that no barrier has put before this one. */
  private ifUnordered(then: Code): Code {
    const time = i64.load(this.cell.get, CELL.time);
    const stranger = i32.xor(i32.load(this.cell.get, CELL.actor), this.actor.get);
    const concurrent = i32.or(i32.geU(stranger, i32.const(2 ** WAVE_BITS)), i64.geU(time, this.barrierTime.get));
    return when(this.isCurrent(), when(stranger, this.inLds ? then : when(concurrent, then)));
  }

  private checkDword(partly: boolean, doubt: Label): Code {
    const { cell, at, own, other, stamp } = this;
    const info = i32.load(cell.get, CELL.info);
    const conflict = partly ? brIf(doubt, i32.and(info, this.touched.get)) : br(doubt);
    const against = [cell.set(i64.add(other.get, at.get)), this.ifUnordered(conflict)];
    const afterPlainWrite = when(this.isCurrent(), brIf(doubt, i32.eqz(i32.and(info, i32.const(CELL_INFO.atomic)))));
    const isAtomic = this.routine.shape.coherent;
    // The lanes of one step add their bytes to one cell.
    const sameStep = when(i64.eq(i64.load(cell.get, CELL.time), this.now.get), info, i32.const(0), I32);
    const bytes = i32.and(i32.or(sameStep, this.touched.get), i32.const(CELL_INFO.bytes));
    const partialInfo = i32.or(i32.and(i32x4.extract(stamp.get, 3), i32.const(~CELL_INFO.bytes)), bytes);
    return [
      this.inLds ? against : when(isNonzero(other.get), against),
      cell.set(i64.add(own.get, at.get)),
      block((kept) => [
        isAtomic ? afterPlainWrite : [],
        this.ifUnordered(this.writes && !isAtomic ? conflict : br(kept)),
        v128.store(cell.get, 0, partly ? i32x4.replace(stamp.get, 3, partialInfo) : stamp.get),
      ]),
    ];
  }
}
