// Writes registers that are kept as rows to their lanes.
import { brIf, type Code, I32, I64, loop, V128 } from "../../wasm/code.ts";
import { type FunctionBuilder, ModuleBuilder } from "../../wasm/module.ts";
import { i32, i32x4, i64, v128 } from "../../wasm/ops.ts";
import type { Environment } from "../environment.ts";
import { ROW, rowsOffset, vgprOffset } from "../layout.ts";
import type { Kept } from "./registers.ts";

/** Takes a wave and the address of a list. */
type Spread = (wave: number, list: number) => void;
const SIGNATURE = { params: [I32, I32] } as const;

/** A list's entries are i32 values, and the last is followed by a 0. */
const ENTRY = { lanes: 0, rows: 4, stride: 8, bytes: 12 } as const;

function spreadList(fn: FunctionBuilder, waveSize: 32 | 64): Code {
  const wave = i64.extendU(fn.params[0].get);
  const [entry, lanes, rows] = [fn.local(I64), fn.local(I64), fn.local(I64)];
  const [ramp, step, values] = [fn.local(V128), fn.local(V128), fn.local(V128)];
  const stride = v128.load32Splat(entry.get, ENTRY.stride);
  const quads = Array.from({ length: waveSize / 4 }, (_, quad) => {
    const lane = 4 * quad;
    const next =
      lane % ROW === 0
        ? i32x4.add(v128.load32Splat(rows.get, (4 * lane) / ROW), ramp.get)
        : i32x4.add(values.get, step.get);
    return v128.store(lanes.get, 4 * lane, values.tee(next));
  });
  return [
    entry.set(i64.extendU(fn.params[1].get)),
    loop((next) => [
      lanes.set(i64.add(wave, i64.load32U(entry.get, ENTRY.lanes))),
      rows.set(i64.add(wave, i64.load32U(entry.get, ENTRY.rows))),
      ramp.set(i32x4.mul(step.tee(stride), v128.const(0, 1, 2, 3))),
      step.set(i32x4.shl(step.get, i32.const(2))),
      quads,
      brIf(next, i32.load(entry.tee(i64.add(entry.get, i64.const(ENTRY.bytes))))),
    ]),
  ];
}

export class Spreader {
  private readonly spread: Spread;

  constructor(
    memory: WebAssembly.Memory,
    private readonly environment: Environment,
    waveSize: 32 | 64,
  ) {
    this.spread = new ModuleBuilder("spread", SIGNATURE, (fn) => spreadList(fn, waveSize)).instantiate(memory);
  }

  emit(fn: FunctionBuilder, wave: Code, registers: Kept[]): Code {
    if (registers.length === 0) return [];
    return fn.module.call(this.spread, SIGNATURE, i32.wrap(wave), i32.const(this.listOf(registers)));
  }

  run(wave: number, registers: Kept[]): void {
    if (registers.length > 0) this.spread(wave, this.listOf(registers));
  }

  private listOf(registers: Kept[]): number {
    const entries = registers.flatMap(({ index, stride }) => [vgprOffset(index), rowsOffset(index), stride]);
    return this.environment.constant([...entries, 0]);
  }
}
