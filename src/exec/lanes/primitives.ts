// The few things that the slow path cannot do in TypeScript. Arena offsets cross as f64 values, to spare bigints.
import type { AtomicOperation } from "../../isa/step.ts";
import { br, type Code, F64, I32, I64, loop, ret, when } from "../../wasm/code.ts";
import { ModuleBuilder } from "../../wasm/module.ts";
import { i32, i64, v128 } from "../../wasm/ops.ts";
import { STAGED } from "../access/layout.ts";
import { atomicUpdate } from "../routines/atomics.ts";

type Atomic = (offset: number) => void;

export class Primitives {
  /** Moves 4, 8 or 16 aligned bytes in one piece, as a GPU does. */
  readonly move: (to: number, from: number, bytes: number) => void;
  private readonly atomics = new Map<AtomicOperation, Atomic[]>();

  constructor(private readonly wasmMemory: WebAssembly.Memory) {
    this.move = new ModuleBuilder("move", { params: [F64, F64, I32] }, (fn) => {
      const { params } = fn;
      const left = fn.local(I64);
      const [to, from] = params.slice(0, 2).map((param) => i64.truncF64S(param.get));
      const sized = (bytes: number, copy: Code): Code => when(i32.eq(params[2].get, i32.const(bytes)), [copy, ret()]);
      return [
        sized(4, i32.store(to, 0, i32.load(from))),
        sized(8, i64.store(to, 0, i64.load(from))),
        sized(16, v128.store(to, 0, v128.load(from))),
        sized(2, i32.store16(to, 0, i32.load16U(from))),
        sized(1, i32.store8(to, 0, i32.load8U(from))),
        // `memory.copy` does not reach past the WebAssembly memory.
        left.set(i64.extendU(params[2].get)),
        loop((next) =>
          when(i32.wrap(left.get), [
            left.set(i64.sub(left.get, i64.const(1))),
            i32.store8(i64.add(to, left.get), 0, i32.load8U(i64.add(from, left.get))),
            br(next),
          ]),
        ),
      ];
    }).instantiate(wasmMemory);
  }

  /** Takes its operands from `STAGED`, and leaves the old value there. */
  atomic(operation: AtomicOperation, bytes: number): Atomic {
    const bySize = this.atomics.get(operation) ?? [];
    if (bySize[bytes]) return bySize[bytes];
    const int = bytes === 4 ? i32 : i64;
    bySize[bytes] = new ModuleBuilder(`atomic ${operation}`, { params: [F64] }, (fn) => {
      const address = fn.local(I64);
      const operands = { address: address.get, data: int.load(STAGED.data), compare: int.load(STAGED.compare) };
      return [
        address.set(i64.truncF64S(fn.params[0].get)),
        int.store(STAGED.old, 0, atomicUpdate(fn, operation, bytes, operands, true)),
      ];
    }).instantiate(this.wasmMemory);
    this.atomics.set(operation, bySize);
    return bySize[bytes];
  }
}
