import { type Code, I32, I64, type WasmType } from "../wasm/code.ts";
import type { FunctionBuilder, Local, Signature } from "../wasm/module.ts";
import { i32, i64 } from "../wasm/ops.ts";
import type { Environment } from "./environment.ts";
import { WAVE } from "./layout.ts";
import { type Plane, UNWRITTEN, VALUES } from "./node.ts";
import type { Variant } from "./region.ts";

/** A compiled unit takes a wave and the number of a block, and returns a `Status`. */
export const UNIT_SIGNATURE: Signature = { params: [I64, I32], result: I32 };

export const allLanesOf = (waveSize: 32 | 64): Code => i64.const(waveSize === 64 ? -1 : 2 ** 32 - 1);

export type RegisterFile = "sgpr" | "vgpr";

/** The function that a unit's blocks are emitted into. */
export class Frame {
  readonly wave: Code;
  readonly allLanes: Code;
  private readonly pools = new Map<WasmType, { locals: Local[]; used: number }>();

  constructor(
    readonly fn: FunctionBuilder,
    readonly variant: Variant,
    readonly environment: Environment,
    /** The code has run so often that speed matters more than size. */
    readonly hot: boolean,
  ) {
    this.wave = fn.params[0].get;
    this.allLanes = allLanesOf(variant.waveSize);
  }

  /** Where the wave's registers lie in a plane. */
  base(plane: Plane): Code {
    if (plane === VALUES) return this.wave;
    return i64.load(this.wave, plane === UNWRITTEN ? WAVE.shadowBits : WAVE.shadowOrigins);
  }

  /** The same for one register. The members from here to `instructionAt` differ only in a template. */
  baseOf(_file: RegisterFile, _index: number, plane: Plane): Code {
    return this.base(plane);
  }

  /** Vector registers of one bank share their base. */
  bankOf(_index: number): number {
    return 0;
  }

  mayBeSame(index: number, other: number): boolean {
    return index === other;
  }

  instructionAt(offset: number): Code {
    return i32.const(offset);
  }

  /** Locals are reused from run to run, since V8's compile time grows with their number. */
  readonly temporary = (type: WasmType): Local => {
    const pool = this.pools.get(type) ?? { locals: [], used: 0 };
    this.pools.set(type, pool);
    pool.locals[pool.used] ??= this.fn.local(type);
    return pool.locals[pool.used++];
  };

  releaseTemporaries(): void {
    for (const pool of this.pools.values()) pool.used = 0;
  }
}
