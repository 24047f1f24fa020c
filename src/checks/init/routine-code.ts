// What routines do with the shadow: a load of bytes that are all written goes on, and a store marks its bytes. Anything
// else is for lanes.ts.
import { SITE } from "../../exec/access/layout.ts";
import { wordsOf } from "../../exec/access/site.ts";
import { SHADOW_BIAS } from "../../exec/arena.ts";
import { fillBytes } from "../../exec/routines/bytes.ts";
import {
  isNonzero,
  long,
  type Piece,
  plus,
  type RoutineBuilder,
  type RoutineHooks,
  times,
} from "../../exec/routines/shape.ts";
import { reachShared } from "../../exec/routines/window.ts";
import { WAVE } from "../../jit/layout.ts";
import { brIf, type Code, I32, I64, type Label, loop, when } from "../../wasm/code.ts";
import type { Local } from "../../wasm/module.ts";
import { i8x16, i32, i64, v128 } from "../../wasm/ops.ts";
import { SHADOW_AT, SITE_STATE, WRITTEN_LDS } from "./layout.ts";
import { MoverCode } from "./mover-code.ts";
import { anyUnwritten, ShadowCode } from "./shadow-code.ts";
import { WRITTEN } from "./shadow-words.ts";

export const writtenLds = (wave: Code): Code => i64.load(i64.load(wave, WAVE.group), WRITTEN_LDS);

export class InitRoutineCode implements RoutineHooks {
  readonly admitLanes: RoutineHooks["admitLanes"];
  private readonly inLds: boolean;
  private readonly code: ShadowCode;
  private readonly written: Local;

  constructor(
    private readonly routine: RoutineBuilder,
    /** Other threads may mark the heap's shadow. */
    private readonly shared: boolean,
    private readonly scan: (site: number) => void,
  ) {
    this.inLds = routine.shape.space === "lds";
    this.code = new ShadowCode(routine.fn);
    this.written = routine.fn.local(I64);
    const { movesShadow, operation, bytes } = routine.shape;
    if (this.inLds && !movesShadow && (operation !== "store" || bytes >= 4)) this.admitLanes = this.markDwords;
  }

  begin(): Code {
    const { site, siteId, fn, shape } = this.routine;
    if (this.inLds || shape.operation === "store") return [];
    const patience = i32.load(site, SITE_STATE.patience);
    const wait = i32.store(site, SITE_STATE.patience, i32.sub(patience, i32.const(1)));
    return when(
      i64.ltU(i64.load(site, SITE_STATE.written), i64.load(site, SITE.size)),
      when(patience, wait, fn.module.call(this.scan, { params: [I32] }, siteId)),
    );
  }

  open(): Code {
    const { wave, site } = this.routine;
    return this.written.set(this.inLds ? writtenLds(wave) : i64.load(site, SITE_STATE.written));
  }

  admit(piece: Piece): Code {
    if (this.routine.shape.movesShadow) return [];
    const { position, offset, length, doubt } = piece;
    const shadow = this.inLds ? this.shadowOf(piece) : reachShared(this.shadowOf(piece));
    const mark = this.mark(shadow, offset, length, this.shared && !this.inLds, doubt);
    return when(i64.gtU(plus(position, length), this.written.get), mark);
  }

  commit(piece: Piece): Code {
    return this.routine.shape.movesShadow ? new MoverCode(this.routine).move(piece, this.shadowOf(piece)) : [];
  }

  seen(): [Code, Code] {
    const start = i64.load(this.routine.site, SITE.start);
    return [start, i64.add(start, this.written.get)];
  }

  /** A load refuses the lanes whose dwords are not all written, and a store marks them. */
  privateRows(row: Code): Code {
    const { lanes, refused, shape, fn, allLanes } = this.routine;
    const { waveSize } = shape;
    const words = wordsOf(shape);
    const [shadow, unwritten] = [fn.local(I64), fn.local(I64)];
    const sixteen = (part: number): Code => {
      const states = times(words, (word) =>
        i8x16.ne(v128.load(shadow.get, waveSize * word + 16 * part), v128.const(WRITTEN * 0x01010101)),
      );
      return i64.shl(i64.extendU(i8x16.bitmask(states.reduce((a, b) => v128.or(a, b)))), long(16 * part));
    };
    const find = unwritten.tee(
      i64.and(
        lanes.get,
        times(waveSize / 16, sixteen).reduce((a, b) => i64.or(a, b)),
      ),
    );
    const start = shadow.set(this.privateShadow(row));
    if (shape.operation === "load") return [start, refused.set(find), lanes.set(i64.xor(lanes.get, refused.get))];
    const markLanes = loop((next) => [
      times(words, (word) =>
        i32.store8(i64.add(shadow.get, i64.ctz(unwritten.get)), waveSize * word, i32.const(WRITTEN)),
      ),
      brIf(next, isNonzero(unwritten.tee(i64.and(unwritten.get, plus(unwritten.get, -1))))),
    ]);
    const markRows = fillBytes(shadow.get, 0, waveSize * words, WRITTEN);
    return [start, when(i64.eq(lanes.get, allLanes), markRows, when(isNonzero(find), markLanes))];
  }

  privateLane(row: Code, offset: Code, doubt: Label): Code {
    const { shape } = this.routine;
    return times(wordsOf(shape), (word) =>
      this.mark(plus(this.privateShadow(row), shape.waveSize * word), offset, Math.min(shape.bytes, 4), false, doubt),
    );
  }

  /** Padding ends the part of LDS that is known to be written, so most lanes of a tiled kernel come here. */
  private markDwords(positions: Code[], doubt: Label): Code {
    const { fn, wave, shape } = this.routine;
    const start = fn.local(I64);
    const shadows = positions.map((position) => i64.add(start.get, i64.shrU(position, long(2))));
    return [
      start.set(i64.add(i64.load(wave, WAVE.lds), i64.load(SHADOW_AT.lds))),
      shape.operation === "store"
        ? shadows.map((shadow) => fillBytes(shadow, 0, wordsOf(shape), WRITTEN))
        : brIf(
            doubt,
            shadows.map((shadow) => anyUnwritten(shadow, wordsOf(shape))).reduce((a, b) => i32.or(a, b)),
          ),
    ];
  }

  private mark(shadow: Code, pointer: Code, length: number, shared: boolean, doubt: Label): Code {
    return this.routine.shape.operation === "store"
      ? this.code.setShadow(shadow, pointer, length, shared, doubt)
      : this.code.testShadow(shadow, pointer, length, doubt);
  }

  /** An offset in the arena. */
  private shadowOf({ position, offset }: Piece): Code {
    if (!this.inLds) return plus(i64.shrU(offset, long(2)), SHADOW_BIAS);
    return i64.add(i64.add(i64.sub(offset, position), i64.load(SHADOW_AT.lds)), i64.shrU(position, long(2)));
  }

  private privateShadow(row: Code): Code {
    const start = i64.add(i64.load(this.routine.wave, WAVE.private), i64.load(SHADOW_AT.private));
    return i64.add(start, i64.shrU(row, long(2)));
  }
}
