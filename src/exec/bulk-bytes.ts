// Work on bytes of the arena for which typed arrays will not do: V8 goes through a shared one a byte at a time, and none
// reaches past the WebAssembly memory. For the shared part, add `Arena.sharedBias` to the offset.
import { block, br, brIf, type Code, F64, I32, I64, loop, V128 } from "../wasm/code.ts";
import { type FunctionBuilder, ModuleBuilder } from "../wasm/module.ts";
import { f64, i8x16, i32, i64, memory, v128 } from "../wasm/ops.ts";

/** Offsets and lengths cross as f64 values, to spare bigints. */
const RANGE_AND_BYTE = [F64, F64, I32] as const;
const STRIDE = 64;

function countEqual(fn: FunctionBuilder): Code {
  const [offset, length, byte] = fn.params;
  const [start, at, end, wanted] = [fn.local(I64), fn.local(I64), fn.local(I64), fn.local(V128)];
  const differences = [0, 16, 32, 48].map((part) => v128.xor(v128.load(at.get, part), wanted.get));
  const advanceWhile = (step: number, isEqual: Code): Code =>
    block((done) =>
      loop((next) => [
        brIf(done, i64.ltS(i64.sub(end.get, at.get), i64.const(step))),
        brIf(done, i32.eqz(isEqual)),
        at.set(i64.add(at.get, i64.const(step))),
        br(next),
      ]),
    );
  return [
    end.set(i64.add(at.tee(start.tee(i64.truncF64S(offset.get))), i64.truncF64S(length.get))),
    wanted.set(i8x16.splat(byte.get)),
    advanceWhile(STRIDE, i32.eqz(v128.anyTrue(differences.reduce((a, b) => v128.or(a, b))))),
    advanceWhile(1, i32.eq(i32.load8U(at.get), byte.get)),
    f64.convertI64S(i64.sub(at.get, start.get)),
  ];
}

export class BulkBytes {
  /** Only within the WebAssembly memory. */
  readonly fill: (offset: number, length: number, byte: number) => void;
  /** How many bytes at the start of a range have this value. */
  readonly countEqual: (offset: number, length: number, byte: number) => number;
  readonly load: (offset: number) => number;
  readonly store: (offset: number, byte: number) => void;
  /** Atomic. Returns the byte that was there. */
  readonly replace: (offset: number, expected: number, byte: number) => number;

  constructor(wasmMemory: WebAssembly.Memory) {
    this.fill = new ModuleBuilder("fill", { params: RANGE_AND_BYTE }, ({ params: [offset, length, byte] }) =>
      memory.fill(i64.truncF64S(offset.get), byte.get, i64.truncF64S(length.get)),
    ).instantiate(wasmMemory);
    this.countEqual = new ModuleBuilder("count", { params: RANGE_AND_BYTE, result: F64 }, countEqual).instantiate(
      wasmMemory,
    );
    this.load = new ModuleBuilder("load", { params: [F64], result: I32 }, ({ params: [offset] }) =>
      i32.load8U(i64.truncF64S(offset.get)),
    ).instantiate(wasmMemory);
    this.store = new ModuleBuilder("store", { params: [F64, I32] }, ({ params: [offset, byte] }) =>
      i32.store8(i64.truncF64S(offset.get), 0, byte.get),
    ).instantiate(wasmMemory);
    this.replace = new ModuleBuilder(
      "replace",
      { params: [F64, I32, I32], result: I32 },
      ({ params: [at, old, byte] }) => i32.atomic8.compareExchange(i64.truncF64S(at.get), 0, old.get, byte.get),
    ).instantiate(wasmMemory);
  }
}
