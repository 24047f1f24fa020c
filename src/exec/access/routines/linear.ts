// The routine for global memory and LDS. It serves as many lanes as it can in the largest pieces that their addresses
// allow: the whole wave, then groups of sixteen and of four, then single lanes.
import type { AtomicOperation } from "../../../isa/step.ts";
import { VGPR_BYTES } from "../../../jit/layout.ts";
import { block, br, brIf, type Code, drop, I32, I64, type Label, loop, ret, V128, when } from "../../../wasm/code.ts";
import type { Local } from "../../../wasm/module.ts";
import { i32, i32x4, i64, v128 } from "../../../wasm/ops.ts";
import { isAtomic } from "../site.ts";
import { atomicUpdate } from "./atomics.ts";
import { isNonzero, long, plus, type RoutineBuilder, times } from "./shape.ts";
import { Transfers } from "./transfers.ts";
import { type Exits, Window } from "./window.ts";

/** Addresses that count up from here could wrap at 32 bits within a wave. */
const NEAR_WRAPPING = -2048;

const either = (vectors: Code[]): Code => vectors.reduce((a, b) => v128.or(a, b));

class LinearRoutine {
  private readonly window: Window;
  private readonly transfers: Transfers;
  private readonly isWide: boolean;
  /** The address register and the register that is loaded or stored; and the same at the lane being served. */
  private readonly addresses: Local;
  private readonly values: Local;
  private readonly address: Local;
  private readonly value: Local;
  private readonly lane: Local;

  constructor(private readonly routine: RoutineBuilder) {
    const { fn, shape } = routine;
    this.window = new Window(routine);
    this.transfers = new Transfers(fn, shape);
    this.isWide = shape.addressWords === 2 && !this.window.inLds;
    [this.addresses, this.values, this.address, this.value, this.lane] = times(5, () => fn.local(I64));
  }

  emit(): Code {
    const { routine, window } = this;
    const { lanes, shape } = routine;
    const serve = (done: Label): Code =>
      loop((restart) => [
        window.open(),
        block((miss) => [isAtomic(shape) ? [] : this.inPieces(done), this.singleLanes(miss), br(done)]),
        window.inLds
          ? []
          : [brIf(restart, window.aim(this.addressAt(0))), routine.refuseLane, brIf(restart, routine.dropLane)],
      ]);
    return [
      when(i64.eqz(lanes.get), ret(i32.const(0))),
      window.begin(),
      this.addresses.set(routine.register("addresses")),
      this.values.set(routine.register(shape.operation === "load" ? "result" : "data")),
      block(serve),
      routine.finish(),
    ];
  }

  private moveToFirstLane(): Code {
    const { lane } = this;
    return [
      this.address.set(i64.add(this.addresses.get, lane.tee(this.routine.firstLane))),
      this.value.set(i64.add(this.values.get, lane.get)),
    ];
  }

  /** The address of the lane that is `lanes` after the one being served. */
  private addressAt(lanes: number): Code {
    const low = i64.load32U(this.address.get, 4 * lanes);
    return this.isWide ? i64.or(low, i64.shl(i64.load32U(this.address.get, VGPR_BYTES + 4 * lanes), long(32))) : low;
  }

  /** The distance from the address of the lane being served to that of a later one, in 32 bits. */
  private distanceTo(lanes: number): Code {
    return i32.sub(i32.load(this.address.get, 4 * lanes), i32.load(this.address.get));
  }

  private inPieces(done: Label): Code {
    const { lanes, shape, allLanes, fn } = this.routine;
    const step = fn.local(I32);
    const strides = shape.operation === "load" ? [shape.bytes, 0] : [shape.bytes];
    return [
      this.moveToFirstLane(),
      step.set(this.distanceTo(1)),
      strides.map((stride) =>
        when(i32.eq(step.get, i32.const(stride)), [
          when(
            i64.eq(lanes.get, allLanes),
            block((no) => [this.wholeWave(stride, no), br(done)]),
          ),
          this.window.isLight ? this.quads(4, stride, done) : [],
          this.quads(1, stride, done),
        ]),
      ),
    ];
  }

  /** Nonzero unless the four lanes from `lane` on have the addresses that `stride` gives them from lane `first`'s. */
  private strays(lane: number, first: number, stride: number): Code {
    const address = this.address.get;
    const [a, b, c, d] = times(4, (index) => stride * (lane - first + index));
    const expected = v128.load32Splat(address, 4 * first);
    const low = v128.xor(
      v128.load(address, 4 * lane),
      stride === 0 ? expected : i32x4.add(expected, v128.const(a, b, c, d)),
    );
    if (!this.isWide) return low;
    return v128.or(
      low,
      v128.xor(v128.load(address, VGPR_BYTES + 4 * lane), v128.load32Splat(address, VGPR_BYTES + 4 * first)),
    );
  }

  private mayWrap(lane: number, stride: number, no: Label): Code {
    if (this.window.inLds || stride === 0) return [];
    return brIf(no, i32.geU(i32.load(this.address.get, 4 * lane), i32.const(NEAR_WRAPPING)));
  }

  private wholeWave(stride: number, no: Label): Code {
    const { transfers, window } = this;
    const { shape, fn } = this.routine;
    const { waveSize, bytes } = shape;
    const [expected, step, high] = times(3, () => fn.local(V128));
    const address = this.address.get;
    const lows = times(waveSize / 4, (quad) =>
      v128.xor(
        v128.load(address, 16 * quad),
        quad === 0 || stride === 0 ? expected.get : expected.tee(i32x4.add(expected.get, step.get)),
      ),
    );
    const highs = times(this.isWide ? waveSize / 4 : 0, (quad) =>
      v128.xor(v128.load(address, VGPR_BYTES + 16 * quad), high.get),
    );
    const spot = (quad: number) => [this.value.get, 16 * quad] as const;
    return [
      brIf(no, i32.ne(this.distanceTo(waveSize - 1), i32.const(stride * (waveSize - 1)))),
      this.mayWrap(0, stride, no),
      expected.set(i32x4.add(v128.load32Splat(address), v128.const(0, stride, 2 * stride, 3 * stride))),
      step.set(v128.const(4 * stride)),
      this.isWide ? high.set(v128.load32Splat(address, VGPR_BYTES)) : [],
      brIf(no, v128.anyTrue(either([...lows, ...highs]))),
      window.admit(this.addressAt(0), stride === 0 ? bytes : waveSize * bytes, { miss: no, doubt: no }),
      stride === 0
        ? [transfers.fetch([window.pointer, 0]), times(waveSize / 4, (quad) => transfers.spread(spot(quad)))]
        : this.copyWave(),
    ];
  }

  /** Wide elements take too much code to unroll. */
  private copyWave(): Code {
    const { transfers, window, value } = this;
    const { shape, fn } = this.routine;
    const quads = shape.bytes <= 4 ? shape.waveSize / 4 : 2;
    const memory = fn.local(I64);
    const body = times(quads, (quad) =>
      transfers.contiguous([value.get, 16 * quad], [memory.get, 4 * shape.bytes * quad]),
    );
    const advance = (again: Label): Code => [
      memory.set(plus(memory.get, 4 * shape.bytes * quads)),
      brIf(again, i64.ne(value.tee(plus(value.get, 16 * quads)), plus(this.values.get, 4 * shape.waveSize))),
    ];
    return [memory.set(window.pointer), shape.bytes <= 4 ? body : loop((again) => [body, advance(again)])];
  }

  /** Serves `count` groups of four lanes at a time, for as long as each group's addresses are `stride` apart. */
  private quads(count: number, stride: number, done: Label): Code {
    const { transfers, window } = this;
    const { lanes, shape, fn } = this.routine;
    const mask = fn.local(I64);
    const pointers = times(count, () => fn.local(I64));
    const move = (quad: number): Code => {
      const register = [this.value.get, 16 * quad] as const;
      const memory = [pointers[quad].get, 0] as const;
      return stride === 0
        ? [transfers.fetch(memory), transfers.spread(register)]
        : transfers.contiguous(register, memory);
    };
    return block((no) =>
      loop((again) => [
        brIf(no, i64.gtU(i64.ctz(lanes.get), long(shape.waveSize - 4 * count))),
        mask.set(i64.shl(long(2 ** (4 * count) - 1), i64.ctz(lanes.get))),
        brIf(no, i64.ne(i64.and(lanes.get, mask.get), mask.get)),
        this.moveToFirstLane(),
        brIf(no, v128.anyTrue(either(times(count, (quad) => this.strays(4 * quad, 4 * quad, stride))))),
        pointers.map((pointer, quad) => [
          this.mayWrap(4 * quad, stride, no),
          window.admit(this.addressAt(4 * quad), stride === 0 ? shape.bytes : 4 * shape.bytes, { miss: no, doubt: no }),
          pointer.set(window.pointer),
        ]),
        times(count, move),
        brIf(again, isNonzero(lanes.tee(i64.xor(lanes.get, mask.get)))),
        br(done),
      ]),
    );
  }

  private singleLanes(miss: Label): Code {
    const { routine } = this;
    return block((served) =>
      loop((afterDoubt) => [
        block((doubt) => [
          loop((next) => [this.moveToFirstLane(), this.oneLane({ miss, doubt }), brIf(next, routine.dropLane)]),
          br(served),
        ]),
        routine.refuseLane,
        brIf(afterDoubt, routine.dropLane),
      ]),
    );
  }

  private oneLane(exits: Exits): Code {
    const { window, routine } = this;
    const { shape } = routine;
    const admit = window.admit(this.addressAt(0), shape.bytes, exits);
    if (!isAtomic(shape)) return [admit, this.transfers.lane([this.value.get, 0], [window.pointer, 0])];
    const misaligned = i32.and(i32.wrap(window.pointer), i32.const(shape.bytes - 1));
    return [admit, brIf(exits.doubt, misaligned), this.atomic(shape.operation as AtomicOperation)];
  }

  private atomic(operation: AtomicOperation): Code {
    const { fn, shape } = this.routine;
    const wide = shape.bytes === 8;
    const [data, compare, old] = times(3, () => fn.local(wide ? I64 : I32));
    const lane = (field: "compare" | "result"): Code => i64.add(this.routine.register(field), this.lane.get);
    const read = (register: Code): Code =>
      wide ? i64.or(i64.load32U(register), i64.shl(i64.load32U(register, VGPR_BYTES), long(32))) : i32.load(register);
    const operands = { address: this.window.pointer, data: data.get, compare: compare.get };
    const update = atomicUpdate(fn, operation, shape.bytes, operands, !this.window.inLds);
    const keep = wide
      ? [
          i64.store32(lane("result"), 0, old.tee(update)),
          i64.store32(lane("result"), VGPR_BYTES, i64.shrU(old.get, long(32))),
        ]
      : i32.store(lane("result"), 0, update);
    return [data.set(read(this.value.get)), compare.set(read(lane("compare"))), shape.returns ? keep : drop(update)];
  }
}

export const linearRoutine = (routine: RoutineBuilder): Code => new LinearRoutine(routine).emit();

/** The routine for a scalar load, whose base is its whole address. */
export function scalarRoutine(routine: RoutineBuilder): Code {
  const window = new Window(routine);
  const { bytes } = routine.shape;
  const load = (exits: Exits): Code => [
    window.admit(long(0), bytes, exits),
    copyScalars(routine.register("result"), 0, window.pointer, bytes),
    window.quieten(bytes),
    ret(i32.const(0)),
  ];
  return [
    window.begin(),
    block((doubt) =>
      loop((restart) => [window.open(), block((miss) => load({ miss, doubt })), brIf(restart, window.aim(long(0)))]),
    ),
    routine.refused.set(long(1)),
    routine.finish(),
  ];
}

export function copyScalars(registers: Code, offset: number, memory: Code, bytes: number): Code {
  if (bytes % 16 === 0)
    return times(bytes / 16, (at) => v128.store(registers, offset + 16 * at, v128.load(memory, 16 * at)));
  if (bytes === 8) return i64.store(registers, offset, i64.load(memory));
  return times(bytes / 4, (at) => i32.store(registers, offset + 4 * at, i32.load(memory, 4 * at)));
}
