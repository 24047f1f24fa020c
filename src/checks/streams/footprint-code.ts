// The code that adds what a routine touches to its site's run, or to a bitmap.
import { reserveFields } from "../../exec/access/layout.ts";
import { fillBytes } from "../../exec/routines/bytes.ts";
import {
  isNonzero,
  long,
  type Piece,
  plus,
  type RoutineBuilder,
  type RoutineHooks,
} from "../../exec/routines/shape.ts";
import { br, brIf, type Code, I32, I64, when } from "../../wasm/code.ts";
import type { Local } from "../../wasm/module.ts";
import { i32, i64 } from "../../wasm/ops.ts";

/**
 * The arena offsets that a site has touched since its window was opened, or if `bitmap` is not 0, the fields of a `Bitmap`
 * for them. The low half of an offset is enough within a chunk.
 */
export const RUN = reserveFields("site", { low: 8, high: 8, bitmap: 8, bitmapLow: 4, bitmapBytes: 4 });

export class FootprintCode implements RoutineHooks {
  private readonly bitmap: Local;
  private readonly place: Local;
  private readonly bits: Local;

  constructor(private readonly routine: RoutineBuilder) {
    const { fn } = routine;
    [this.bitmap, this.place, this.bits] = [fn.local(I64), fn.local(I64), fn.local(I32)];
  }

  open(): Code {
    return this.bitmap.set(i64.load(this.routine.site, RUN.bitmap));
  }

  admit({ offset, length, miss }: Piece): Code {
    const { site } = this.routine;
    const isBeyond = i32.geU(i32.sub(i32.wrap(offset), i32.load(site, RUN.bitmapLow)), i32.load(site, RUN.bitmapBytes));
    const inBitmap = (otherwise: Code): Code =>
      when(isNonzero(this.bitmap.get), [brIf(miss, isBeyond), this.setBits(offset, length)], otherwise);
    const inRun = (otherwise: Code): Code => this.extendRun(offset, length, otherwise);
    // A scalar load keeps its run even beside a bitmap, since the run is what it has `seen`.
    return this.routine.shape.space === "scalar" ? inRun(inBitmap(br(miss))) : inBitmap(inRun(br(miss)));
  }

  seen(): [Code, Code] {
    return [i64.load(this.routine.site, RUN.low), i64.load(this.routine.site, RUN.high)];
  }

  /** Extends the site's run, or else does `otherwise`. */
  private extendRun(pointer: Code, length: number, otherwise: Code): Code {
    const { site } = this.routine;
    const end = this.place;
    const high = i64.load(site, RUN.high);
    return when(
      i32.and(i64.geU(pointer, i64.load(site, RUN.low)), i64.leU(pointer, high)),
      when(i64.gtU(end.tee(plus(pointer, length)), high), i64.store(site, RUN.high, end.get)),
      otherwise,
    );
  }

  private setBits(pointer: Code, length: number): Code {
    const { place, bits } = this;
    const skew = i32.and(i32.wrap(pointer), i32.const(7));
    const merge = (at: number, mask: Code): Code => i32.store8(place.get, at, i32.or(i32.load8U(place.get, at), mask));
    const start = place.set(i64.add(this.bitmap.get, i64.shrU(pointer, long(3))));
    const [whole, rest] = [Math.floor(length / 8), length % 8];
    // Without whole bytes between them, the first and the last bits may share one.
    const tail = [
      bits.set(i32.shl(i32.const(2 ** rest - 1), skew)),
      whole === 0 ? [] : bits.set(i32.or(bits.get, i32.shrU(i32.shl(i32.const(0xff), skew), i32.const(8)))),
      merge(whole, bits.get),
      length > 1 && rest > 0
        ? when(i32.gtU(bits.get, i32.const(0xff)), merge(whole + 1, i32.shrU(bits.get, i32.const(8))))
        : [],
    ];
    if (whole === 0) return [start, tail];
    const skewed = [merge(0, i32.shl(i32.const(0xff), skew)), fillBytes(place.get, 1, whole - 1, 0xff), tail];
    return [start, rest === 0 ? when(skew, skewed, fillBytes(place.get, 0, whole, 0xff)) : skewed];
  }
}
