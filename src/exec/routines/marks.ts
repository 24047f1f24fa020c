// What an access leaves in the shadow and in its launch's footprint. Lengths are known when the code is written.
import { br, brIf, type Code, I32, I64, type Label, when } from "../../wasm/code.ts";
import type { FunctionBuilder, Local } from "../../wasm/module.ts";
import { i32, i64, v128 } from "../../wasm/ops.ts";
import { SITE } from "../access/layout.ts";
import { HAS_DETAIL, WRITTEN } from "../access/shadow-words.ts";
import { isNonzero, long, plus } from "./shape.ts";

/** Cuts a length into the sizes that one instruction moves. */
function pieces(length: number): [at: number, size: number][] {
  const cut: [number, number][] = [];
  for (let at = 0, size = 16; at < length; at += size) {
    while (size > length - at) size /= 2;
    cut.push([at, size]);
  }
  return cut;
}

const fourOf = (byte: number): number => byte * 0x01010101;
const eightOf = (byte: number): Code => long(BigInt(byte) * 0x0101010101010101n);

export function fillBytes(address: Code, offset: number, length: number, byte: number): Code {
  return pieces(length).map(([at, size]) => {
    if (size === 16) return v128.store(address, offset + at, v128.const(fourOf(byte)));
    if (size === 8) return i64.store(address, offset + at, eightOf(byte));
    return (size === 4 ? i32.store : size === 2 ? i32.store16 : i32.store8)(
      address,
      offset + at,
      i32.const(fourOf(byte)),
    );
  });
}

/** Whether any of these shadow bytes says less than "all written". */
function anyUnwritten(address: Code, length: number): Code {
  const cut = pieces(length);
  const vectors = cut.flatMap(([at, size]) =>
    size === 16 ? [v128.xor(v128.load(address, at), v128.const(fourOf(WRITTEN)))] : [],
  );
  const tests = cut.flatMap(([at, size]) => {
    if (size === 16) return [];
    if (size === 8) return [i64.ne(i64.load(address, at), eightOf(WRITTEN))];
    const load = size === 4 ? i32.load : size === 2 ? i32.load16U : i32.load8U;
    return [i32.ne(load(address, at), i32.const(fourOf(WRITTEN) >>> (32 - 8 * size)))];
  });
  if (vectors.length > 0) tests.push(v128.anyTrue(vectors.reduce((a, b) => v128.or(a, b))));
  return tests.reduce((a, b) => i32.or(a, b));
}

/** A bit for each byte that an access of one or two touches in its dword, and higher ones if it runs into the next. */
export const bytesInDword = (pointer: Code, length: number): Code =>
  i32.shl(i32.const(2 ** length - 1), i32.and(i32.wrap(pointer), i32.const(3)));

export const isMisaligned = (pointer: Code, length: number): Code =>
  length >= 4 ? i32.and(i32.wrap(pointer), i32.const(3)) : i32.gtU(bytesInDword(pointer, length), i32.const(15));

export class Marks {
  private readonly place: Local;
  private readonly bits: Local;

  constructor(fn: FunctionBuilder) {
    this.place = fn.local(I64);
    this.bits = fn.local(I32);
  }

  /** `shadow` is the address of the shadow byte for `pointer`. Branches to `doubt` unless all is written. */
  testShadow(shadow: Code, pointer: Code, length: number, doubt: Label): Code {
    const { place, bits } = this;
    const state = i32.and(i32.load8U(place.get), i32.or(bits.get, i32.const(HAS_DETAIL)));
    return [
      length > 1 ? brIf(doubt, isMisaligned(pointer, length)) : [],
      place.set(shadow),
      length < 4 ? bits.set(bytesInDword(pointer, length)) : [],
      brIf(doubt, length < 4 ? i32.ne(state, bits.get) : anyUnwritten(place.get, length / 4)),
    ];
  }

  /** Other threads may be marking the other bytes of a dword that is `shared`. */
  setShadow(shadow: Code, pointer: Code, length: number, shared: boolean, doubt: Label): Code {
    const { place, bits } = this;
    const markPart = (at: number, touched: Code): Code =>
      when(i32.ne(bits.tee(i32.load8U(place.get, at)), i32.const(WRITTEN)), [
        brIf(doubt, i32.and(bits.get, i32.const(HAS_DETAIL))),
        shared
          ? bits.set(i32.atomic8.or(place.get, at, touched))
          : i32.store8(place.get, at, i32.or(bits.get, touched)),
      ]);
    const misaligned = isMisaligned(pointer, length);
    if (length < 4)
      return [length > 1 ? brIf(doubt, misaligned) : [], place.set(shadow), markPart(0, bytesInDword(pointer, length))];
    const whole = fillBytes(place.get, 0, length / 4, WRITTEN);
    // Pieces for many lanes leave misaligned bytes to single lanes.
    if (length > 16) {
      // A line of shadow stands for four of data, so threads that share no data would still fight over it.
      return [
        brIf(doubt, misaligned),
        place.set(shadow),
        shared ? when(anyUnwritten(place.get, length / 4), whole) : whole,
      ];
    }
    const skewed = [
      markPart(0, i32.and(bytesInDword(pointer, 4), i32.const(WRITTEN))),
      fillBytes(place.get, 1, length / 4 - 1, WRITTEN),
      markPart(length / 4, i32.shrU(bytesInDword(pointer, 4), i32.const(4))),
    ];
    return [place.set(shadow), when(misaligned, skewed, whole)];
  }

  /** Extends the site's run, or else does `otherwise`. */
  extendRun(site: Code, pointer: Code, length: number, otherwise: Code): Code {
    const end = this.place;
    const high = i64.load(site, SITE.runHigh);
    return when(
      i32.and(i64.geU(pointer, i64.load(site, SITE.runLow)), i64.leU(pointer, high)),
      when(i64.gtU(end.tee(plus(pointer, length)), high), i64.store(site, SITE.runHigh, end.get)),
      otherwise,
    );
  }

  /** Branches to `miss` if the bytes fit neither a bitmap nor the site's run. */
  record(site: Code, bitmap: Code, pointer: Code, length: number, miss: Label): Code {
    return when(
      isNonzero(bitmap),
      this.setBits(bitmap, pointer, length),
      this.extendRun(site, pointer, length, br(miss)),
    );
  }

  setBits(bitmap: Code, pointer: Code, length: number): Code {
    const { place, bits } = this;
    const skew = i32.and(i32.wrap(pointer), i32.const(7));
    const merge = (at: number, mask: Code): Code => i32.store8(place.get, at, i32.or(i32.load8U(place.get, at), mask));
    const start = place.set(i64.add(bitmap, i64.shrU(pointer, long(3))));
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
