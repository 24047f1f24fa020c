// Compiles compute steps as the JIT does, and runs them on one wave.
import { Arena } from "../../src/exec/arena.ts";
import { createEnvironment } from "../../src/exec/code-cache.ts";
import { WaveStarter } from "../../src/exec/wave-start.ts";
import { EXEC } from "../../src/isa/registers.ts";
import type { Wave } from "../../src/isa/step.ts";
import { emitRun } from "../../src/jit/emit-run.ts";
import { Frame } from "../../src/jit/frame.ts";
import { sgprOffset, vgprOffset, WAVE } from "../../src/jit/layout.ts";
import { Run } from "../../src/jit/run.ts";
import { I64 } from "../../src/wasm/code.ts";
import { ModuleBuilder } from "../../src/wasm/module.ts";

const arena = new Arena();
new WaveStarter(arena);
const PLANE_BYTES = vgprOffset(16);
const [wave, bits, origins] = [0, 1, 2].map(() => arena.requireLocal(PLANE_BYTES));
const environment = createEnvironment(arena, { access: () => [], fence: () => [], undefinedBranch() {} });

const planeAt = (base) => ({
  sgprs: new Int32Array(arena.i32.buffer, base + sgprOffset(0), 144),
  vgpr: (index) => new Int32Array(arena.i32.buffer, base + vgprOffset(index), 64),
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

export function compileSteps(
  steps: ((wave: Wave) => void)[],
  { waveSize = 64, tracking = false, fusedMultiplyAdd = environment.fusedMultiplyAdd } = {},
) {
  const runs: Run[] = [];
  for (const run of steps) {
    if (runs.at(-1)?.append({ kind: "compute", run }, 0)) continue;
    runs.push(new Run(waveSize, tracking, 0));
    runs.at(-1).append({ kind: "compute", run }, 0);
  }
  const code = new ModuleBuilder("test", { params: [I64] }, (fn) => {
    const frame = new Frame(fn, { waveSize, tracking }, { ...environment, fusedMultiplyAdd }, true);
    return runs.map((run) => emitRun(run, frame).code);
  }).instantiate(arena.memory);
  return () => code(BigInt(wave));
}
