// Loads and stores of whole dwords that hold unwritten bits, such as a copy of padded structs. It does for many lanes
// what the slow path has been doing for the same site; shadow-words.ts has the format.

import { wordsOf } from "../../exec/access/site.ts";
import { SHADOW_BIAS } from "../../exec/arena.ts";
import { long, type Piece, plus, type RoutineBuilder, times } from "../../exec/routines/shape.ts";
import { reachShared } from "../../exec/routines/window.ts";
import { COMPUTED, VGPR_BYTES, WAVE } from "../../jit/layout.ts";
import { brIf, type Code, I32, I64, type Label, select, when } from "../../wasm/code.ts";
import type { Local } from "../../wasm/module.ts";
import { i8x16, i32, i32x4, i64, v128 } from "../../wasm/ops.ts";
import { HEAP_DETAIL_ENTRIES, HEAP_DETAILS, SHARED_WORD } from "../tables.ts";
import { MOVER } from "./layout.ts";
import { DETAIL, HAS_DETAIL, IS_COMPUTED, IS_MIXED, KEY_MIXER, LOCAL_DETAIL_ENTRIES, WRITTEN } from "./shadow-words.ts";

const has = (value: Code, bits: number): Code => i32.and(value, i32.const(bits));

/** The bits of the bytes in which a shadow byte knows of no written one. */
const bitsOfUnwrittenBytes = (state: Code): Code =>
  i32.xor(i32.mul(has(i32.mul(has(state, WRITTEN), i32.const(0x204081)), 0x1010101), i32.const(0xff)), i32.const(-1));

export class MoverCode {
  private readonly inLds: boolean;
  /** The shadow byte of the lane's first dword, and the key and entry of a dword's detail. */
  private readonly shadow: Local;
  private readonly key: Local;
  private readonly entry: Local;
  private readonly state: Local;
  /** For each of the lane's dwords. */
  private readonly bits: Local[];
  private readonly origins: Local[];

  constructor(private readonly routine: RoutineBuilder) {
    const { fn, shape } = routine;
    this.inLds = shape.space === "lds";
    [this.shadow, this.entry] = [fn.local(I64), fn.local(I64)];
    [this.key, this.state] = [fn.local(I32), fn.local(I32)];
    [this.bits, this.origins] = times(2, () => times(wordsOf(shape), () => fn.local(I32)));
  }

  /** For one lane, whose shadow lies at an offset in the arena. */
  move({ offset, doubt }: Piece, shadow: Code): Code {
    const { routine } = this;
    const addresses = this.inShadow("addresses", WAVE.shadowBits);
    const loads = routine.shape.operation === "load";
    const [bits, origins] = [WAVE.shadowBits, WAVE.shadowOrigins].map((plane) =>
      this.inShadow(loads ? "result" : "data", plane),
    );
    const words = (make: (word: number, at: number) => Code): Code =>
      this.bits.map((_, word) => make(word, VGPR_BYTES * word));
    return [
      times(routine.shape.addressWords, (word) => brIf(doubt, i32.load(addresses, VGPR_BYTES * word))),
      brIf(doubt, has(i32.wrap(offset), 3)),
      brIf(
        doubt,
        i32.or(i64.ltU(offset, i64.load(MOVER.low)), i64.gtU(plus(offset, routine.shape.bytes), i64.load(MOVER.high))),
      ),
      this.shadow.set(shadow),
      loads
        ? [
            words((word) => this.read(word, doubt)),
            words((word, at) => [
              i32.store(bits, at, this.bits[word].get),
              i32.store(origins, at, this.origins[word].get),
            ]),
          ]
        : words((word, at) => [
            this.bits[word].set(i32.load(bits, at)),
            this.origins[word].set(i32.load(origins, at)),
            this.write(word),
          ]),
    ];
  }

  private inShadow(register: "addresses" | "data" | "result", plane: number): Code {
    const { routine } = this;
    return i64.add(routine.register(register, i64.load(routine.wave, plane)), routine.firstLane);
  }

  private get shadowPointer(): Code {
    return this.inLds ? this.shadow.get : reachShared(this.shadow.get);
  }

  private findDetail(word: number): Code {
    const { inLds } = this;
    const dword = plus(this.shadow.get, inLds ? word : word - SHADOW_BIAS);
    const index = has(
      this.key.tee(i32.add(i32.wrap(dword), i32.mul(i32.wrap(i64.shrU(dword, long(32))), i32.const(KEY_MIXER)))),
      (inLds ? LOCAL_DETAIL_ENTRIES : HEAP_DETAIL_ENTRIES) - 1,
    );
    const table = inLds ? i64.load(MOVER.localDetails) : long(HEAP_DETAILS);
    return this.entry.set(i64.add(table, i64.extendU(i32.mul(index, i32.const(DETAIL.bytes)))));
  }

  private read(word: number, doubt: Label): Code {
    const { state, entry } = this;
    const [bits, origin] = [this.bits[word], this.origins[word]];
    return [
      state.set(i32.load8U(this.shadowPointer, word)),
      bits.set(bitsOfUnwrittenBytes(state.get)),
      origin.set(select(has(state.get, IS_COMPUTED), i32.const(COMPUTED), i32.const(0))),
      when(has(state.get, HAS_DETAIL), [
        this.findDetail(word),
        when(
          i32.eq(i32.load(entry.get, DETAIL.key), this.key.get),
          [bits.set(i32.load(entry.get, DETAIL.bits)), origin.set(i32.load(entry.get, DETAIL.origin))],
          when(has(state.get, IS_MIXED), i32.store(SHARED_WORD.lostBits, 0, i32.const(1))),
        ),
      ]),
      when(
        bits.get,
        when(i32.eqz(has(origin.get, ~COMPUTED)), [
          brIf(doubt, i32.eqz(i32.load(MOVER.origin))),
          origin.set(i32.or(origin.get, i32.load(MOVER.origin))),
        ]),
        origin.set(i32.const(0)),
      ),
    ];
  }

  private write(word: number): Code {
    const { state, entry } = this;
    const [bits, origin] = [this.bits[word].get, this.origins[word].get];
    const summary = has(i8x16.bitmask(i8x16.ne(i32x4.splat(bits), v128.const(-1))), WRITTEN);
    return [
      state.set(summary),
      when(bits, [
        this.findDetail(word),
        i32.store(entry.get, DETAIL.key, this.key.get),
        i32.store(entry.get, DETAIL.bits, bits),
        i32.store(entry.get, DETAIL.origin, origin),
        state.set(i32.or(state.get, i32.const(HAS_DETAIL))),
        when(i32.ne(bits, bitsOfUnwrittenBytes(state.get)), state.set(i32.or(state.get, i32.const(IS_MIXED)))),
        when(has(origin, COMPUTED), [
          state.set(i32.or(state.get, i32.const(IS_COMPUTED))),
          this.inLds ? [] : i32.store(SHARED_WORD.anyComputed, 0, i32.const(1)),
        ]),
      ]),
      i32.store8(this.shadowPointer, word, state.get),
    ];
  }
}
