// Compiles compute steps as the JIT does, and runs them on one wave.
import { deriveDefinedness } from "../../src/checks/init/definedness.ts";
import { Arena } from "../../src/exec/arena.ts";
import { createEnvironment } from "../../src/exec/code-cache.ts";
import { WaveStarter } from "../../src/exec/wave-start.ts";
import { EXEC } from "../../src/isa/registers.ts";
import type { Wave } from "../../src/isa/step.ts";
import { emitRun } from "../../src/jit/emit-run.ts";
import { Frame, UNIT_SIGNATURE } from "../../src/jit/frame.ts";
import { KEPT_REGISTERS, rowsOffset, Status, sgprOffset, vgprOffset, WAVE } from "../../src/jit/layout.ts";
import type { Block } from "../../src/jit/region.ts";
import { planRows } from "../../src/jit/rows/plan.ts";
import type { Experience } from "../../src/jit/rows/row-run.ts";
import { RowUnitEmitter } from "../../src/jit/rows/row-unit.ts";
import { Spreader } from "../../src/jit/rows/spread.ts";
import { Run } from "../../src/jit/run.ts";
import { I64 } from "../../src/wasm/code.ts";
import { ModuleBuilder } from "../../src/wasm/module.ts";

const arena = new Arena();
new WaveStarter(arena);
const PLANE_BYTES = vgprOffset(KEPT_REGISTERS + 2);
const [wave, bits, origins] = [0, 1, 2].map(() => arena.requireLocal(PLANE_BYTES));
const shadowRules = { derive: deriveDefinedness, shuffle: () => [], decided() {} };
const environment = createEnvironment(arena, { access: () => [], fence: () => [], shadowRules });

const planeAt = (base) => ({
  sgprs: new Int32Array(arena.i32.buffer, base + sgprOffset(0), 144),
  vgpr: (index) => new Int32Array(arena.i32.buffer, base + vgprOffset(index), 64),
  rows: (index) => new Int32Array(arena.i32.buffer, base + rowsOffset(index), 4),
});
export const registers = planeAt(wave);
export const unwritten = planeAt(bits);
export const origin = planeAt(origins);

export function reset(exec = -1n) {
  for (const base of [wave, bits, origins]) arena.u8.fill(0, base, base + PLANE_BYTES);
  arena.i32[(wave + WAVE.shadowBits) / 4] = bits;
  arena.i32[(wave + WAVE.shadowOrigins) / 4] = origins;
  arena.view.setBigInt64(wave + sgprOffset(EXEC), exec, true);
}

/** A run's place is four times the number of its first step. */
export function runsOf(steps: ((wave: Wave) => void)[], waveSize, tracking = false, first = 0): Run[] {
  const runs: Run[] = [];
  for (const [index, run] of steps.entries()) {
    if (runs.at(-1)?.append({ kind: "compute", run }, 0)) continue;
    runs.push(new Run(waveSize, tracking, 4 * (first + index)));
    runs.at(-1).append({ kind: "compute", run }, 0);
  }
  return runs;
}

export function compileSteps(
  steps: ((wave: Wave) => void)[],
  { waveSize = 64, tracking = false, fusedMultiplyAdd = environment.fusedMultiplyAdd } = {},
) {
  const runs = runsOf(steps, waveSize, tracking);
  const code = new ModuleBuilder("test", { params: [I64] }, (fn) => {
    const frame = new Frame(fn, { waveSize, tracking }, { ...environment, fusedMultiplyAdd }, true);
    return runs.map((run) => emitRun(run, frame).code);
  }).instantiate(arena.memory);
  return () => code(BigInt(wave));
}

const spreaders = { 32: new Spreader(arena.memory, environment, 32), 64: new Spreader(arena.memory, environment, 64) };
const failures = arena.requireLocal(4);

/** For a wave whose first registers are kept as rows. The code returns the place where it hands over, if it does. */
export function compileRows(blocks: Block[], strides: number[], waveSize, experience: Experience) {
  const plans = planRows(blocks, 0, strides, { ...experience, takesRows: () => false, wants: () => true });
  const shared = { plans, entries: new Map(), spreader: spreaders[waveSize], failuresOf: () => failures };
  const code = new ModuleBuilder("test", UNIT_SIGNATURE, (fn) =>
    new RowUnitEmitter(new Frame(fn, { waveSize, tracking: false }, environment, true), blocks, 1, shared).emit(),
  ).instantiate(arena.memory);
  return () => (code(BigInt(wave), 0) === Status.ended ? undefined : arena.i32[(wave + WAVE.position) / 4]);
}
