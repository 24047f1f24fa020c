// Where a routine for global memory or LDS stands among the lanes, and what it does for one of them.
import { type AtomicOperation, isAtomic } from "../../../isa/step.ts";
import { VGPR_BYTES } from "../../../jit/layout.ts";
import { brIf, type Code, drop, I32, I64, type Label } from "../../../wasm/code.ts";
import type { Local } from "../../../wasm/module.ts";
import { i32, i64 } from "../../../wasm/ops.ts";
import { atomicUpdate } from "./atomics.ts";
import { joined, long, type RoutineBuilder, times } from "./shape.ts";
import { Transfers } from "./transfers.ts";
import { Window } from "./window.ts";

const pairAt = (register: Code, offset: number): Code =>
  joined(i64.load32U(register, offset), i64.load32U(register, offset + VGPR_BYTES));

export class Cursor {
  readonly window: Window;
  private readonly transfers: Transfers;
  /** Addresses take two registers. */
  readonly isWide: boolean;
  /** The address register and the register that is loaded or stored; and the same at the lane being served. */
  readonly addresses: Local;
  private readonly values: Local;
  readonly address: Local;
  readonly value: Local;
  /** The byte offset of that lane in any register. */
  readonly lane: Local;

  constructor(readonly routine: RoutineBuilder) {
    const { fn, shape } = routine;
    this.window = new Window(routine);
    this.transfers = new Transfers(fn, shape);
    this.isWide = shape.addressWords === 2 && !this.window.inLds;
    [this.addresses, this.values, this.address, this.value, this.lane] = times(5, () => fn.local(I64));
  }

  begin(): Code {
    const { routine } = this;
    return [
      this.addresses.set(routine.register("addresses")),
      this.values.set(routine.register(routine.shape.operation === "load" ? "result" : "data")),
    ];
  }

  moveTo(byteOffset: Code): Code {
    return [
      this.address.set(i64.add(this.addresses.get, this.lane.tee(byteOffset))),
      this.value.set(i64.add(this.values.get, this.lane.get)),
    ];
  }

  moveToFirstOf(lanes: Local): Code {
    return this.moveTo(i64.shl(i64.ctz(lanes.get), long(2)));
  }

  /** The address of the lane that is `ahead` after the one being served. */
  addressAt(ahead = 0): Code {
    return (this.isWide ? pairAt : i64.load32U)(this.address.get, 4 * ahead);
  }

  /** Carries out the step for one lane, whose bytes have been admitted. */
  serve(pointer: Code, ahead = 0): Code {
    const { shape } = this.routine;
    if (!isAtomic(shape)) return this.transfers.lane([this.value.get, 4 * ahead], [pointer, 0]);
    return this.atomic(shape.operation as AtomicOperation, pointer, 4 * ahead);
  }

  refuseMisalignedAtomic(pointer: Code, doubt: Label): Code {
    const { shape } = this.routine;
    return isAtomic(shape) ? brIf(doubt, i32.and(i32.wrap(pointer), i32.const(shape.bytes - 1))) : [];
  }

  private atomic(operation: AtomicOperation, address: Code, offset: number): Code {
    const { fn, shape } = this.routine;
    const wide = shape.bytes === 8;
    const [data, compare, old] = times(3, () => fn.local(wide ? I64 : I32));
    const lane = (field: "compare" | "result"): Code => i64.add(this.routine.register(field), this.lane.get);
    const read = wide ? pairAt : i32.load;
    const operands = { address, data: data.get, compare: compare.get };
    const update = atomicUpdate(fn, operation, shape.bytes, operands, !this.window.inLds);
    const keep = wide
      ? [
          i64.store32(lane("result"), offset, old.tee(update)),
          i64.store32(lane("result"), offset + VGPR_BYTES, i64.shrU(old.get, long(32))),
        ]
      : i32.store(lane("result"), offset, update);
    return [
      data.set(read(this.value.get, offset)),
      compare.set(read(lane("compare"), offset)),
      shape.returns ? keep : drop(update),
    ];
  }
}
