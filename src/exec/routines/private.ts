// The routine for private memory. A row holds one dword of every lane, so lanes that agree on an address move rows.

import { FIXED, VGPR_BYTES, WAVE } from "../../jit/layout.ts";
import { block, br, brIf, type Code, I64, type Label, loop, ret, V128, when } from "../../wasm/code.ts";
import type { Local } from "../../wasm/module.ts";
import { i32, i32x4, i64, v128 } from "../../wasm/ops.ts";
import { wordsOf } from "../access/site.ts";
import { isMisaligned } from "./bytes.ts";
import { isNonzero, lanesWhere, long, plus, type RoutineBuilder, type RoutineHooks, times } from "./shape.ts";
import { Transfers } from "./transfers.ts";

class PrivateRoutine {
  private readonly rowBytes: number;
  private readonly words: number;
  private readonly loads: boolean;
  private readonly addresses: Local;
  private readonly values: Local;
  /** An offset in a lane's segment, how far its row lies into the wave's storage, and where that is. */
  private readonly offset: Local;
  private readonly row: Local;
  private readonly pointer: Local;
  private readonly hooks: RoutineHooks[];

  constructor(private readonly routine: RoutineBuilder) {
    const { shape, fn } = routine;
    this.rowBytes = 4 * shape.waveSize;
    this.hooks = routine.kit.hooksFor(routine);
    this.words = wordsOf(shape);
    this.loads = shape.operation === "load";
    [this.addresses, this.values, this.offset, this.row, this.pointer] = times(5, () => fn.local(I64));
  }

  emit(): Code {
    const { routine } = this;
    return [
      when(i64.eqz(routine.lanes.get), ret(i32.const(0))),
      this.addresses.set(routine.register("addresses")),
      this.values.set(routine.register(this.loads ? "result" : "data")),
      block((done) => [
        routine.shape.bytes >= 4 ? block((no) => [this.wholeRows(no), br(done)]) : [],
        loop((next) => [
          block((served) => [block((doubt) => [this.oneLane(doubt), br(served)]), routine.refuseLane]),
          brIf(next, routine.dropLane),
        ]),
      ]),
      routine.finish(),
    ];
  }

  /** Finds the row of the first lane that is still to be served. */
  private locate(doubt: Label): Code {
    const { routine, offset } = this;
    const { bytes } = routine.shape;
    const address = i32.load(i64.add(this.addresses.get, routine.firstLane));
    return [
      offset.set(i64.extendU(i32.add(address, i32.wrap(routine.base)))),
      brIf(doubt, i64.gtU(plus(offset.get, bytes), i64.load(FIXED.privateBytes))),
      brIf(doubt, isMisaligned(offset.get, bytes)),
      this.row.set(i64.mul(i64.shrU(offset.get, long(2)), long(this.rowBytes))),
    ];
  }

  private get storage(): Code {
    return i64.load(this.routine.wave, WAVE.private);
  }

  private wholeRows(no: Label): Code {
    const { lanes, shape, fn, allLanes, firstLane } = this.routine;
    const first = fn.local(V128);
    const agreeing = lanesWhere(this.routine, (at) => i32x4.eq(v128.load(this.addresses.get, at), first.get));
    const agreement = [
      first.set(v128.load32Splat(i64.add(this.addresses.get, firstLane))),
      brIf(no, i64.ne(i64.and(agreeing, lanes.get), lanes.get)),
    ];
    const whole = times(shape.waveSize / 4, (quad) => this.moveQuad(this.values.get, this.pointer.get, 16 * quad));
    return [
      shape.addressWords === 0 ? [] : agreement,
      this.locate(no),
      this.hooks.map((hooks) => hooks.privateRows?.(this.row.get) ?? []),
      this.pointer.set(i64.add(this.storage, this.row.get)),
      when(i64.eq(lanes.get, allLanes), whole, this.moveMasked()),
    ];
  }

  private moveQuad(register: Code, memory: Code, at: number, mask?: Code): Code {
    return times(this.words, (word) => {
      const spots = [[register, at + VGPR_BYTES * word] as const, [memory, at + this.rowBytes * word] as const];
      const [to, from] = this.loads ? spots : spots.reverse();
      return v128.store(
        ...to,
        mask ? i32x4.laneSelect(v128.load(...from), v128.load(...to), mask) : v128.load(...from),
      );
    });
  }

  /** No other thread can reach a wave's private memory, so a store may blend. */
  private moveMasked(): Code {
    const { lanes, fn } = this.routine;
    const { values, pointer } = this;
    const mask = fn.local(V128);
    return loop((next) => [
      mask.set(v128.load(i64.shl(i64.and(lanes.get, long(15)), long(4)), FIXED.laneMasks)),
      this.moveQuad(values.get, pointer.get, 0, mask.get),
      values.set(plus(values.get, 16)),
      pointer.set(plus(pointer.get, 16)),
      brIf(next, isNonzero(lanes.tee(i64.shrU(lanes.get, long(4))))),
    ]);
  }

  private oneLane(doubt: Label): Code {
    const { routine, row, offset, pointer } = this;
    const { fn, shape } = routine;
    const length = Math.min(shape.bytes, 4);
    const transfers = new Transfers(fn, { ...shape, bytes: length });
    const register = fn.local(I64);
    return [
      this.locate(doubt),
      row.set(i64.add(row.get, routine.firstLane)),
      this.hooks.map((hooks) => hooks.privateLane?.(row.get, offset.get, doubt) ?? []),
      pointer.set(i64.add(i64.add(this.storage, row.get), i64.and(offset.get, long(3)))),
      register.set(i64.add(this.values.get, routine.firstLane)),
      times(this.words, (word) =>
        transfers.lane([register.get, VGPR_BYTES * word], [pointer.get, this.rowBytes * word]),
      ),
    ];
  }
}

export const privateRoutine = (routine: RoutineBuilder): Code => new PrivateRoutine(routine).emit();
