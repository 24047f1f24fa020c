import { type Code, I32, I64, select } from "../wasm/code.ts";
import type { FunctionBuilder } from "../wasm/module.ts";
import { i32, i64 } from "../wasm/ops.ts";
import type { Arena } from "./arena.ts";

const SLOT_BITS = 14;
/** A slot holds the code (a program, tracking or not), the mode, the position and the entry. */
const SLOT_BYTES = 16;
const GOLDEN_RATIO = 0x9e3779b1 | 0;

/** Lets the runner follow calls and jumps between units without leaving WebAssembly. A miss asks the code cache. */
export class EntryTable {
  private readonly address: number;

  constructor(private readonly arena: Arena) {
    this.address = arena.requireLocal(SLOT_BYTES << SLOT_BITS);
    arena.u8.fill(0, this.address, this.address + (SLOT_BYTES << SLOT_BITS));
  }

  remember(program: number, tracking: number, mode: number, position: number, entry: number): void {
    const code = 2 * program + tracking;
    const slot = Math.imul(position + Math.imul(code + (mode << 8), GOLDEN_RATIO), GOLDEN_RATIO) >>> (32 - SLOT_BITS);
    this.arena.i32.set([code, mode, position, entry], (this.address + SLOT_BYTES * slot) / 4);
  }

  /** Code that gives the entry, or 0. */
  emitLookup(fn: FunctionBuilder, program: Code, tracking: Code, mode: Code, position: Code): Code {
    const [code, slot] = [fn.local(I32), fn.local(I64)];
    const mix = (value: Code) => i32.mul(value, i32.const(GOLDEN_RATIO));
    const hash = mix(i32.add(position, mix(i32.add(code.get, i32.shl(mode, i32.const(8))))));
    const matches = [code.get, mode, position]
      .map((key, index) => i32.eq(i32.load(slot.get, this.address + 4 * index), key))
      .reduce((all, one) => i32.and(all, one));
    return [
      code.set(i32.add(i32.shl(program, i32.const(1)), tracking)),
      slot.set(i64.extendU(i32.mul(i32.shrU(hash, i32.const(32 - SLOT_BITS)), i32.const(SLOT_BYTES)))),
      select(matches, i32.load(slot.get, this.address + 12), i32.const(0)),
    ];
  }
}
