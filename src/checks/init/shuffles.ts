// What a shuffle takes from a lane that is off, or was never launched, counts as unwritten.
import type { Workbench } from "../../exec/instrument.ts";
import { OFF_LANE } from "../../isa/registers.ts";
import type { ShuffleStep } from "../../isa/step.ts";
import type { HookSite } from "../../jit/hooks.ts";
import { COMPUTED, sgprOffset, vgprOffset, WAVE } from "../../jit/layout.ts";
import { execAt, isPartialAt } from "../../jit/leaves.ts";
import { brIf, type Code, I32, I64, loop, ret, when } from "../../wasm/code.ts";
import { type Callee, type FunctionBuilder, ModuleBuilder } from "../../wasm/module.ts";
import { i32, i64 } from "../../wasm/ops.ts";

/** Takes the wave, its lanes, a step's register offset, `offset` and `reach`, and the instruction. */
const SEARCH = { params: [I64, I64, I32, I32, I32, I32], result: I32 } as const;

type NewOrigin = (wave: number, instruction: number, lane: number, source: number) => number;

export class Shuffles {
  private search: Callee | undefined;

  constructor(
    private readonly bench: Workbench,
    private readonly newOrigin: NewOrigin,
  ) {}

  readonly emit = (step: ShuffleStep, { fn, wave, waveSize, offset }: HookSite): Code => {
    this.search ??= new ModuleBuilder("shuffle", SEARCH, this.writeSearch).instantiate(this.bench.arena.memory);
    const details = [vgprOffset(step.addresses), step.offset, step.reach, offset].map((it) => i32.const(it));
    const search = fn.module.call(this.search, SEARCH, wave, execAt(wave, waveSize), ...details);
    return when(isPartialAt(wave, waveSize), search, i32.const(0), I32);
  };

  private readonly writeSearch = (fn: FunctionBuilder): Code => {
    const [wave, active, register, offset, reach, instruction] = fn.params.map((param) => param.get);
    const [rest, lane, source] = [fn.local(I64), fn.local(I32), fn.local(I32)];
    const address = i32.load(i64.add(wave, i64.extendU(i32.add(register, i32.shl(lane.get, i32.const(2))))));
    const within = i32.sub(reach, i32.const(1));
    const named = i32.shrU(i32.add(address, offset), i32.const(2));
    const mark = fn.module.call(
      this.mark,
      { params: [I32, I32, I32, I32] },
      i32.wrap(wave),
      instruction,
      lane.get,
      source.get,
    );
    return [
      when(i64.eqz(rest.tee(active)), ret(i32.const(0))),
      loop((next) => [
        lane.set(i32.wrap(i64.ctz(rest.get))),
        source.set(i32.or(i32.and(named, within), i32.and(lane.get, reach))),
        when(i64.eqz(i64.and(i64.shrU(active, i64.extendU(source.get)), i64.const(1))), [mark, ret(i32.const(1))]),
        brIf(next, i64.ne(rest.tee(i64.and(rest.get, i64.sub(rest.get, i64.const(1)))), i64.const(0))),
      ]),
      i32.const(0),
    ];
  };

  /** Unlike padding, such a value has no reason to be even copied to the host. */
  private readonly mark = (wave: number, instruction: number, lane: number, source: number): void => {
    const words = this.bench.arena.i32;
    this.bench.startTracking(wave);
    words[(words[(wave + WAVE.shadowBits) / 4] + sgprOffset(OFF_LANE)) / 4] = -1;
    const origin = this.newOrigin(wave, instruction, lane, source);
    words[(words[(wave + WAVE.shadowOrigins) / 4] + sgprOffset(OFF_LANE)) / 4] = origin | COMPUTED;
  };
}
