// The common case of the `races` check: an access that program order or a barrier puts after what its dwords' cells hold.
// All others are left to detector.ts.
import { bytesInDword, isMisaligned } from "../../exec/routines/bytes.ts";
import {
  isNonzero,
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
import { i32, i32x4, i64, v128 } from "../../wasm/ops.ts";
import {
  CELL,
  CELL_INFO,
  CHUNK_BYTES,
  GROUP_STATE,
  LINE_BYTES,
  LINE_CELLS,
  SITE_STATE,
  THREAD_STATE,
  WAVE_BITS,
  WAVE_STATE,
} from "./layout.ts";

export class CellChecks implements RoutineHooks {
  /** A piece that came again would look like a second lane storing to the same place. */
  readonly admitsLast = true;
  private readonly writes: boolean;
  private readonly now: Local;
  private readonly barrierTime: Local;
  private readonly actor: Local;
  private readonly firstActor: Local;
  private readonly actors: Local;
  private readonly touched: Local;
  private readonly stamp: Local;
  /** The cells of this kind of access and of the other kind, and a distance into their chunk. */
  private readonly own: Local;
  private readonly other: Local;
  private readonly at: Local;
  private readonly cell: Local;

  constructor(private readonly routine: RoutineBuilder) {
    const { fn, shape } = routine;
    this.writes = shape.operation !== "load";
    [this.own, this.other, this.at, this.cell] = times(4, () => fn.local(I64));
    [this.now, this.barrierTime, this.actor, this.firstActor, this.actors, this.touched] = times(6, () =>
      fn.local(I32),
    );
    this.stamp = fn.local(V128);
  }

  begin(): Code {
    const { wave, shape, site } = this.routine;
    const group = i64.load(wave, WAVE.group);
    const kind = CELL_INFO.bytes | (shape.coherent ? CELL_INFO.atomic : 0);
    const innermost = plus(i64.load32U(wave, WAVE.callDepth), -1);
    const caller = i32.load(i64.add(wave, i64.shl(innermost, long(2))), WAVE.callStack);
    const fields = [
      this.now.tee(i32.load(group, GROUP_STATE.time)),
      this.actor.tee(i32.load(wave, WAVE_STATE.actor)),
      i32.or(i32.load(site, SITE_STATE.info), i32.const(kind)),
      when(i64.ltU(innermost, long(CALL_STACK_DEPTH)), caller, i32.const(0), I32),
    ];
    return [
      this.barrierTime.set(i32.load(group, GROUP_STATE.barrierTime)),
      this.firstActor.set(i32.load(THREAD_STATE.firstActor)),
      this.actors.set(i32.load(THREAD_STATE.actors)),
      this.stamp.set(fields.reduce((stamp, field, at) => i32x4.replace(stamp, at, field), v128.const(0))),
    ];
  }

  open(): Code {
    const planes = [SITE_STATE.writeCells, SITE_STATE.readCells].map((field) => i64.load(this.routine.site, field));
    const [own, other] = this.writes ? planes : planes.reverse();
    return [this.own.set(own), this.other.set(other)];
  }

  admit({ offset, length, changes, doubt }: Piece): Code {
    const { at, cell, own, other, routine } = this;
    const partly = length < 4;
    const conflict = partly ? brIf(doubt, i32.and(i32.load(cell.get, CELL.info), this.touched.get)) : br(doubt);
    const [end, step] = times(2, () => routine.fn.local(I64));
    const padding = routine.shape.space === "scalar" ? i64.load32U(routine.site, SITE_STATE.padding) : long(0);
    // Waves and lanes that store the same value do not race.
    const isSame = routine.fn.local(I32);
    const overwrite = changes && [
      when(i32.and(i32.load(cell.get, CELL.info), i32.const(CELL_INFO.atomic)), conflict),
      when(i32.eqz(isSame.get), when(changes, conflict, isSame.set(i32.const(1)))),
    ];
    /** `visit` may lengthen the step. */
    const walk = (visit: Code): Code => [
      at.set(i64.and(offset, long(CHUNK_BYTES - 4))),
      length <= 4
        ? visit
        : [
            end.set(i64.sub(plus(at.get, length), padding)),
            loop((next) => [step.set(long(4)), visit, brIf(next, i64.ltU(at.tee(i64.add(at.get, step.get)), end.get))]),
          ],
    ];
    const inLine = i64.and(at.get, long(LINE_BYTES - 1));
    const toNextLine = length <= 4 ? [] : step.set(i64.sub(long(LINE_BYTES), inLine));
    const coversLine = i32.and(i64.eqz(inLine), i64.leU(plus(at.get, LINE_BYTES), end.get));
    const splitOwn = [this.split(), this.toDword(own)];
    return when(isNonzero(own.get), [
      length > 1 ? brIf(doubt, isMisaligned(offset, length)) : [],
      changes ? isSame.set(i32.const(0)) : [],
      partly ? this.touched.set(bytesInDword(offset, length)) : [],
      this.writes ? i32.store(routine.wave, WAVE_STATE.lastWrite, this.now.get) : [],
      when(
        isNonzero(other.get),
        walk([this.toLine(other), when(this.isSplit(), this.toDword(other), toNextLine), this.ifConcurrent(conflict)]),
      ),
      walk([
        this.toLine(own),
        when(
          this.isSplit(),
          this.toDword(own),
          length < LINE_BYTES ? splitOwn : when(coversLine, toNextLine, splitOwn),
        ),
        this.stampOwn(partly, overwrite ?? conflict, doubt),
      ]),
    ]);
  }

  private toLine(plane: Local): Code {
    const distance = i64.mul(i64.shrU(this.at.get, long(Math.log2(LINE_BYTES))), long(CELL.bytes));
    return this.cell.set(plus(i64.add(plane.get, distance), LINE_CELLS));
  }

  private toDword(plane: Local): Code {
    return this.cell.set(i64.add(plane.get, i64.mul(this.at.get, long(CELL.bytes / 4))));
  }

  private isSplit(): Code {
    return when(
      this.isCurrent(),
      i32.and(i32.load(this.cell.get, CELL.info), i32.const(CELL_INFO.split)),
      i32.const(0),
      I32,
    );
  }

  /** Hands what the line's cell holds down to its dwords. */
  private split(): Code {
    const { cell, routine } = this;
    const [first, line] = [routine.fn.local(I64), routine.fn.local(V128)];
    const lineStart = i64.and(this.at.get, long(-LINE_BYTES));
    return [
      when(this.isCurrent(), [
        line.set(v128.load(cell.get)),
        first.set(i64.add(this.own.get, i64.mul(lineStart, long(CELL.bytes / 4)))),
        times(LINE_BYTES / 4, (dword) => v128.store(first.get, CELL.bytes * dword, line.get)),
      ]),
      v128.store(cell.get, 0, i32x4.replace(this.stamp.get, 2, i32.const(CELL_INFO.split))),
    ];
  }

  private isCurrent(): Code {
    return i32.ltU(i32.sub(i32.load(this.cell.get, CELL.actor), this.firstActor.get), this.actors.get);
  }

  /** Runs `then` if the cell holds an access by another wave that no barrier has put before this one. */
  private ifConcurrent(then: Code, ifOwn: Code = []): Code {
    const stranger = i32.xor(i32.load(this.cell.get, CELL.actor), this.actor.get);
    const isLate = i32.gtU(i32.load(this.cell.get, CELL.time), this.barrierTime.get);
    return when(
      this.isCurrent(),
      when(stranger, when(i32.or(i32.geU(stranger, i32.const(2 ** WAVE_BITS)), isLate), then), ifOwn),
    );
  }

  /** `overwrite` is for a plain store after a write by another wave or lane. */
  private stampOwn(partly: boolean, overwrite: Code, doubt: Label): Code {
    const { cell, stamp } = this;
    const { coherent, operation } = this.routine.shape;
    const info = i32.load(cell.get, CELL.info);
    const afterPlainWrite = when(this.isCurrent(), brIf(doubt, i32.eqz(i32.and(info, i32.const(CELL_INFO.atomic)))));
    const isThisStep = i64.eq(
      i64.load(cell.get),
      i64.or(i64.extendU(this.now.get), i64.shl(i64.extendU(this.actor.get), long(32))),
    );
    // The lanes of one step add their bytes to one cell.
    const bytes = i32.and(
      i32.or(when(isThisStep, info, i32.const(0), I32), this.touched.get),
      i32.const(CELL_INFO.bytes),
    );
    const partialInfo = i32.or(i32.and(i32x4.extract(stamp.get, 2), i32.const(~CELL_INFO.bytes)), bytes);
    const storesPlainly = operation === "store" && !coherent;
    return block((kept) => [
      coherent ? afterPlainWrite : [],
      storesPlainly ? this.ifConcurrent(overwrite, when(isThisStep, overwrite)) : this.ifConcurrent(br(kept)),
      v128.store(cell.get, 0, partly ? i32x4.replace(stamp.get, 2, partialInfo) : stamp.get),
    ]);
  }
}
