// Code that tests and marks shadow bytes. Lengths are known when it is written.

import { CACHE_LINE } from "../../exec/arena.ts";
import { bytesInDword, eightOf, fillBytes, fourOf, isMisaligned, pieces } from "../../exec/routines/bytes.ts";
import { brIf, type Code, I32, I64, type Label, when } from "../../wasm/code.ts";
import type { FunctionBuilder, Local } from "../../wasm/module.ts";
import { i32, i64, v128 } from "../../wasm/ops.ts";
import { HAS_DETAIL, WRITTEN } from "./shadow-words.ts";

/** Nonzero if any of these shadow bytes says less than "all written". */
export function anyUnwritten(address: Code, length: number): Code {
  const cut = pieces(length);
  const vectors = cut.flatMap(([at, size]) =>
    size === 16 ? [v128.xor(v128.load(address, at), v128.const(fourOf(WRITTEN)))] : [],
  );
  const tests = cut.flatMap(([at, size]) => {
    if (size === 16) return [];
    if (size === 8) return [i64.ne(i64.load(address, at), eightOf(WRITTEN))];
    const load = size === 4 ? i32.load : size === 2 ? i32.load16U : i32.load8U;
    return [i32.xor(load(address, at), i32.const(fourOf(WRITTEN) >>> (32 - 8 * size)))];
  });
  if (vectors.length > 0) tests.push(v128.anyTrue(vectors.reduce((a, b) => v128.or(a, b))));
  return tests.reduce((a, b) => i32.or(a, b));
}

export class ShadowCode {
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
    const aligned =
      length < 4
        ? [bits.set(bytesInDword(pointer, length)), brIf(doubt, i32.ne(state, bits.get))]
        : brIf(doubt, anyUnwritten(place.get, length / 4));
    // Quantised weights often lie at any even address. Dwords that such a load only partly touches must be whole.
    const skewed = brIf(doubt, anyUnwritten(place.get, Math.ceil(length / 4) + 1));
    return [place.set(shadow), length > 1 ? when(isMisaligned(pointer, length), skewed, aligned) : aligned];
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
      // A line of shadow stands for four of data, so threads that share no data would still fight over part of one.
      const mayFight = shared && length / 4 < CACHE_LINE;
      return [
        brIf(doubt, misaligned),
        place.set(shadow),
        mayFight ? when(anyUnwritten(place.get, length / 4), whole) : whole,
      ];
    }
    const skewed = [
      markPart(0, i32.and(bytesInDword(pointer, 4), i32.const(WRITTEN))),
      fillBytes(place.get, 1, length / 4 - 1, WRITTEN),
      markPart(length / 4, i32.shrU(bytesInDword(pointer, 4), i32.const(4))),
    ];
    return [place.set(shadow), when(misaligned, skewed, whole)];
  }
}
