// Where a routine for global memory or LDS stands among the lanes, and what it does for one of them.
import { type AtomicOperation, isAtomic } from "../../isa/step.ts";
import { ROW, ROWS_BYTES, VGPR_BYTES } from "../../jit/layout.ts";
import { brIf, type Code, drop, I32, I64, type Label } from "../../wasm/code.ts";
import type { Local } from "../../wasm/module.ts";
import { i32, i64, joined } from "../../wasm/ops.ts";
import { SITE } from "../access/layout.ts";
import { atomicUpdate } from "./atomics.ts";
import { type Exits, long, type RoutineBuilder, times } from "./shape.ts";
import { Transfers } from "./transfers.ts";
import { Window } from "./window.ts";

const pairAt = (register: Code, offset: number): Code =>
  joined(i64.load32U(register, offset), i64.load32U(register, offset + VGPR_BYTES));

export class Cursor {
  readonly window: Window;
  readonly transfers: Transfers;
  /** Addresses take two registers. */
  readonly isWide: boolean;
  /** The address register (or its rows) and the data's register; and the same at the lane being served. */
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

  /** What lets lanes be admitted together. */
  get alignment(): number {
    const { shape } = this.routine;
    return isAtomic(shape) ? shape.bytes : Math.min(shape.bytes, 4);
  }

  begin(): Code {
    const { routine } = this;
    const rows = i64.add(routine.wave, i64.load32U(routine.site, SITE.addressRows));
    return [
      this.addresses.set(routine.shape.hasRows ? rows : routine.register("addresses")),
      this.values.set(routine.register(routine.shape.operation === "load" ? "result" : "data")),
    ];
  }

  moveTo(byteOffset: Code): Code {
    const { lane } = this;
    const row = i64.shl(i64.shrU(lane.get, long(Math.log2(4 * ROW))), long(2));
    return [
      lane.set(byteOffset),
      this.address.set(i64.add(this.addresses.get, this.routine.shape.hasRows ? row : lane.get)),
      this.value.set(i64.add(this.values.get, this.lane.get)),
    ];
  }

  moveToFirstOf(lanes: Local): Code {
    return this.moveTo(i64.shl(i64.ctz(lanes.get), long(2)));
  }

  /** The address of the lane being served. */
  addressAt(): Code {
    const { address, isWide, routine } = this;
    if (!routine.shape.hasRows) return (isWide ? pairAt : i64.load32U)(address.get, 0);
    const place = i32.and(i32.shrU(i32.wrap(this.lane.get), i32.const(2)), i32.const(ROW - 1));
    const low = i64.extendU(i32.add(i32.load(address.get), i32.mul(place, i32.load(routine.site, SITE.stride))));
    return isWide ? joined(low, i64.load32U(address.get, ROWS_BYTES)) : low;
  }

  /** Checks the bytes of `count` lanes from this one on, whose addresses are `stride` apart. */
  admit(exits: Exits, count = 1, stride = 0): Code {
    const length = (count - 1) * stride + this.routine.shape.bytes;
    const changes = (pointer: Code): Code | undefined => this.transfers.changes([this.value.get, 0], pointer, count);
    return this.window.admit(this.addressAt(), length, exits, changes);
  }

  /** Carries out the step for one lane, whose bytes have been admitted. */
  serve(pointer: Code, ahead = 0): Code {
    const { shape } = this.routine;
    if (!isAtomic(shape)) return this.transfers.lane([this.value.get, 4 * ahead], [pointer, 0]);
    return this.atomic(shape.operation as AtomicOperation, pointer, 4 * ahead);
  }

  /** The same for four lanes from `ahead` on. */
  serveQuad(pointers: Code[], ahead: number): Code {
    if (!isAtomic(this.routine.shape)) return this.transfers.quad([this.value.get, 4 * ahead], pointers);
    const pointer = this.routine.fn.local(I64);
    return pointers.map((at, lane) => [pointer.set(at), this.serve(pointer.get, ahead + lane)]);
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
