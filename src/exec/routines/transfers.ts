// Moves data between registers and memory: for one lane, or for four neighbours at once.
import type { MemoryStep } from "../../isa/step.ts";
import { ROWS_BYTES, VGPR_BYTES } from "../../jit/layout.ts";
import { type Code, I64, V128 } from "../../wasm/code.ts";
import type { FunctionBuilder, Local } from "../../wasm/module.ts";
import { i8x16, i16x8, i32, i32x4, i64, joined, v128 } from "../../wasm/ops.ts";
import { wordsOf } from "../access/site.ts";
import { long, times } from "./shape.ts";

/** A cheap i64 address and a constant offset from it. */
export type Spot = readonly [address: Code, offset: number];

const word = ([address, offset]: Spot, index: number): Spot => [address, offset + VGPR_BYTES * index];
const after = ([address, offset]: Spot, bytes: number): Spot => [address, offset + bytes];

/** Of the eight words in two vectors. */
const EVENS_AND_ODDS = times(2, (first) => times(4, (lane) => first + 2 * lane));

type Transfer = Pick<MemoryStep, "operation" | "bytes" | "signExtend" | "half" | "coherent">;

/** The distances between neighbouring lanes' addresses at which those lanes move together. */
export function bulkStrides({ operation, bytes, coherent }: Transfer): number[] {
  // Compilers merge the loads of neighbouring elements, so that the lanes' bytes overlap.
  const overlapping = [4, 8].filter((stride) => !coherent && stride < bytes && bytes % stride === 0);
  return operation === "load" ? [bytes, 0, ...overlapping] : [bytes];
}

export class Transfers {
  private readonly vectors: Local[];
  private readonly pair: Local;
  private readonly pointer: Local;

  constructor(
    private readonly fn: Pick<FunctionBuilder, "local">,
    private readonly shape: Transfer,
  ) {
    this.vectors = times(8, () => fn.local(V128));
    [this.pair, this.pointer] = [fn.local(I64), fn.local(I64)];
  }

  /** Eight or sixteen bytes move in one piece, so that another thread never sees half of them. */
  lane(register: Spot, memory: Spot): Code {
    const { bytes, operation, half } = this.shape;
    const loads = operation === "load";
    if (bytes <= 4) {
      const part = after(register, half === "high" ? 2 : 0);
      if (loads) return (half ? i32.store16 : i32.store)(...part, this.short(memory));
      const value = bytes === 4 ? i32.load(...part) : i32.load16U(...part);
      return (bytes === 4 ? i32.store : bytes === 2 ? i32.store16 : i32.store8)(...memory, value);
    }
    if (bytes === 16) {
      const [all] = this.vectors;
      if (!loads)
        return v128.store(
          ...memory,
          gather(4, (index) => word(register, index)),
        );
      return [
        all.set(v128.load(...memory)),
        times(4, (index) => v128.store32Lane(...word(register, index), all.get, index)),
      ];
    }
    const { pair } = this;
    const third = [word(register, 2), after(memory, 8)];
    return [
      loads
        ? [
            i64.store32(...register, pair.tee(i64.load(...memory))),
            i64.store32(...word(register, 1), i64.shrU(pair.get, long(32))),
          ]
        : i64.store(...memory, joined(i64.load32U(...register), i64.load32U(...word(register, 1)))),
      bytes === 12 ? i32.store(...third[loads ? 0 : 1], i32.load(...third[loads ? 1 : 0])) : [],
    ];
  }

  /** Four neighbouring lanes whose bytes lie anywhere. A lane's pointer is evaluated once, before its registers change. */
  quad(register: Spot, pointers: Code[]): Code {
    const { bytes, operation } = this.shape;
    const loads = operation === "load";
    if (bytes === 16)
      return this.transposed(
        register,
        pointers.map((pointer) => [pointer, 0]),
      );
    if (bytes === 4 && loads)
      return v128.store(
        ...register,
        gather(4, (lane) => [pointers[lane], 0]),
      );
    if (bytes === 8 && loads) {
      const { vectors } = this;
      const pairs = times(2, (at) =>
        vectors[at].set(v128.load64Lane(pointers[2 * at + 1], 0, v128.load64Zero(pointers[2 * at], 0), 1)),
      );
      return [pairs, EVENS_AND_ODDS.map((lanes, at) => v128.store(...word(register, at), this.mix(0, 1, lanes)))];
    }
    return pointers.map((pointer, lane) => [
      this.pointer.set(pointer),
      this.lane(after(register, 4 * lane), [this.pointer.get, 0]),
    ]);
  }

  /** A multiple of four lanes, whose addresses are one of the `bulkStrides` apart. */
  regular(register: Spot, pointer: Code, count: number, stride: number): Code {
    const { shape } = this;
    const forQuads = (make: (quad: number) => Code): Code => times(count / 4, make);
    if (stride === 0) return [this.fetch([pointer, 0]), forQuads((quad) => this.spread(after(register, 16 * quad)))];
    const elements = stride === shape.bytes ? this : new Transfers(this.fn, { ...shape, bytes: stride });
    return times(shape.bytes / stride, (index) =>
      forQuads((quad) =>
        elements.contiguous(after(word(register, (stride * index) / 4), 16 * quad), [
          pointer,
          stride * (4 * quad + index),
        ]),
      ),
    );
  }

  /** Whether a store would change memory: that of whole words by one lane, or of a word each by neighbours. */
  changes(register: Spot, pointer: Code, count: number): Code | undefined {
    const { operation, bytes } = this.shape;
    if (operation !== "store" || bytes < 4 || (count > 1 && bytes > 4)) return undefined;
    const differs = (index: number): Code => i32.xor(i32.load(...word(register, index)), i32.load(pointer, 4 * index));
    if (count === 1) return times(bytes / 4, differs).reduce((a, b) => i32.or(a, b));
    const differences = times(count / 4, (quad) =>
      v128.xor(v128.load(...after(register, 16 * quad)), v128.load(pointer, 16 * quad)),
    );
    return v128.anyTrue(differences.reduce((a, b) => v128.or(a, b)));
  }

  /** Loads one value for each row, into registers that are kept as rows. */
  rows(vectors: Spot, pointers: Code[]): Code {
    const spot = (row: number, at: number): Spot => [pointers[row % pointers.length], at];
    if (this.shape.bytes < 4) return times(4, (row) => i32.store(...after(vectors, 4 * row), this.short(spot(row, 0))));
    return times(wordsOf(this.shape), (index) =>
      v128.store(
        ...after(vectors, ROWS_BYTES * index),
        gather(4, (row) => spot(row, 4 * index)),
      ),
    );
  }

  /** Four lanes whose bytes lie side by side. */
  private contiguous(register: Spot, memory: Spot): Code {
    const { bytes, operation, signExtend, half } = this.shape;
    const loads = operation === "load";
    if (bytes >= 8) return this.interleaved(register, memory);
    if (bytes === 4)
      return loads ? v128.store(...register, v128.load(...memory)) : v128.store(...memory, v128.load(...register));
    if (loads) {
      const extend = signExtend ? "extendLowS" : "extendLowU";
      const shorts = bytes === 1 ? i16x8[extend](v128.load32Zero(...memory)) : v128.load64Zero(...memory);
      return this.setQuad(register, i32x4[extend](shorts));
    }
    const [lanes] = this.vectors;
    const picks = times(16, (at) => (4 * Math.floor(at / bytes) + (at % bytes) + (half === "high" ? 2 : 0)) % 16);
    const packed = i8x16.shuffle(lanes.tee(v128.load(...register)), lanes.get, picks);
    return (bytes === 1 ? v128.store32Lane : v128.store64Lane)(...memory, packed, 0);
  }

  /** Reads one value for `spread` to hand out. */
  private fetch(memory: Spot): Code {
    const { bytes } = this.shape;
    const [all, ...splats] = this.vectors;
    if (bytes < 4) return splats[0].set(i32x4.splat(this.short(memory)));
    if (!this.shape.coherent || bytes === 4 || bytes === 12) {
      return times(bytes / 4, (index) => splats[index].set(v128.load32Splat(...after(memory, 4 * index))));
    }
    return [
      all.set((bytes === 8 ? v128.load64Zero : v128.load)(...memory)),
      times(bytes / 4, (index) => splats[index].set(i32x4.shuffle(all.get, all.get, [index, index, index, index]))),
    ];
  }

  private spread(register: Spot): Code {
    return times(wordsOf(this.shape), (index) => this.setQuad(word(register, index), this.vectors[1 + index].get));
  }

  private short(memory: Spot): Code {
    const { bytes, signExtend } = this.shape;
    if (bytes === 4) return i32.load(...memory);
    return (bytes === 1 ? (signExtend ? i32.load8S : i32.load8U) : signExtend ? i32.load16S : i32.load16U)(...memory);
  }

  private setQuad(register: Spot, values: Code): Code {
    const { half } = this.shape;
    if (!half) return v128.store(...register, values);
    const placed = half === "high" ? i32x4.shl(values, i32.const(16)) : values;
    return v128.store(
      ...register,
      v128.bitselect(placed, v128.load(...register), v128.const(half === "high" ? ~0xffff : 0xffff)),
    );
  }

  /** Memory holds each lane's words together, and a register holds one word of each lane. */
  private interleaved(register: Spot, memory: Spot): Code {
    const words = wordsOf(this.shape);
    if (words === 3) return times(4, (lane) => this.lane(after(register, 4 * lane), after(memory, 12 * lane)));
    return this.transposed(
      register,
      times(words, (index) => after(memory, 16 * index)),
    );
  }

  /** Between the registers of four lanes and as many vectors in memory, which hold one lane's words after another's. */
  private transposed(register: Spot, memory: Spot[]): Code {
    const loads = this.shape.operation === "load";
    const registers = memory.map((_, index) => word(register, index));
    const [from, to] = loads ? [memory, registers] : [registers, memory];
    const { vectors, mix } = this;
    const read = from.map((spot, index) => vectors[index].set(v128.load(...spot)));
    const [low, high] = [0, 2].map((first) => [first, first + 4, first + 1, first + 5]);
    if (memory.length === 2) {
      const picks = loads ? EVENS_AND_ODDS : [low, high];
      return [read, picks.map((lanes, index) => v128.store(...to[index], mix(0, 1, lanes)))];
    }
    const [front, back] = [0, 2].map((first) => [first, first + 1, first + 4, first + 5]);
    return [
      read,
      [mix(0, 1, low), mix(2, 3, low), mix(0, 1, high), mix(2, 3, high)].map((mixed, at) => vectors[4 + at].set(mixed)),
      [mix(4, 5, front), mix(4, 5, back), mix(6, 7, front), mix(6, 7, back)].map((row, at) =>
        v128.store(...to[at], row),
      ),
    ];
  }

  private readonly mix = (a: number, b: number, lanes: number[]): Code =>
    i32x4.shuffle(this.vectors[a].get, this.vectors[b].get, lanes);
}

/** A vector of dwords from separate places. */
function gather(count: number, spot: (index: number) => Spot): Code {
  let vector = v128.load32Zero(...spot(0));
  for (let index = 1; index < count; index++) vector = v128.load32Lane(...spot(index), vector, index);
  return vector;
}
