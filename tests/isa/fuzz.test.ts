// Whatever the bytes of a kernel, they are decoded or refused, become valid WebAssembly, and run without harm.
import fc from "fast-check";
import { expect, test } from "vitest";
import { decode } from "../../src/isa/decode.ts";
import { lift } from "../../src/isa/lift.ts";
import { assemble } from "../../src/isa/opcodes/llvm.ts";
import { STATIC_MODE_MASK } from "../../src/isa/registers.ts";
import { representativeTargets } from "../../src/isa/targets.ts";
import { placeAt } from "../../src/jit/region.ts";
import { fuzzRuns } from "../support/fuzz.ts";
import { HOT } from "../support/run.ts";
import { decodeWords } from "./agreement.ts";
import { gpuNamed, runSnippets } from "./models/snippets.ts";
import { randomInstructions } from "./samples.ts";
import { translate, withJit } from "./translate.ts";

const TARGETS = representativeTargets();
const dword = fc.noBias(fc.integer());

test("any bytes decode within their bounds, or not at all", () => {
  const property = fc.property(
    fc.constantFrom(...TARGETS),
    fc.array(dword, { maxLength: 5 }),
    fc.nat(3),
    (target, words, cut) => {
      const code = new DataView(Int32Array.from(words).buffer, 0, Math.max(4 * words.length - cut, 0));
      expect(decode(target, 64, code, 0)?.size ?? 0).toBeLessThanOrEqual(code.byteLength);
    },
  );
  fc.assert(property, fuzzRuns(5000));
});

test.for(TARGETS)("any $name code becomes valid WebAssembly", (target) => {
  const parameters = fuzzRuns(60);
  // Real opcodes with random fields, many of them in combinations that no assembler accepts.
  const pool = randomInstructions(target, parameters.seed, Math.ceil(parameters.numRuns / 200));
  const kernel = fc.record({
    instructions: fc.array(
      fc.noBias(fc.nat(pool.length - 1)).map((at) => [...pool[at]]),
      { minLength: 1, maxLength: 8 },
    ),
    waveSize: fc.constantFrom(64, target.generation >= 10 ? 32 : 64),
    mode: fc.oneof(
      fc.constant(0x3f0),
      dword.map((bits) => bits & STATIC_MODE_MASK),
    ),
    tracking: fc.boolean(),
    hot: fc.boolean(),
  });
  let translated = 0;
  withJit((freshEnvironment) => {
    const environment = freshEnvironment();
    const property = fc.property(kernel, ({ instructions, waveSize, mode, tracking, hot }) => {
      const words = instructions.flatMap((all) => all.slice(0, (decodeWords(target, waveSize, all)?.size ?? 0) / 4));
      const code = new DataView(Uint32Array.from(words).buffer);
      translated += translate({ code, target, waveSize, tracking }, placeAt(0, mode), environment, hot).instructions;
    });
    fc.assert(property, parameters);
  });
  expect(translated).toBeGreaterThan(2 * parameters.numRuns);
});

test("f32 and f64 operations that round upwards can share a unit", () => {
  const target = gpuNamed("gfx942");
  const lines = [
    "v_fma_f32 v0, v1, v2, v3",
    "v_fma_f64 v[4:5], v[6:7], v[8:9], v[0:1]",
    "global_store_dwordx2 v0, v[4:5], s[0:1]",
  ];
  const code = new DataView(Uint32Array.from(assemble(target, 64, lines).flat()).buffer);
  const variant = { code, target, waveSize: 64, tracking: false };
  expect(withJit((environment) => translate(variant, placeAt(0, 0x3f5), environment(), false)).instructions).toBe(4);
});

/** Control steps could loop, and a random buffer descriptor or a misaligned atomic would be refused and end the run. */
const goesOn = (step) =>
  step.kind === "memory"
    ? step.space !== "buffer" && ["load", "store"].includes(step.operation)
    : ["compute", "whole-wave", "fence", "wait"].includes(step.kind);

test.for([
  ["gfx950", {}],
  ["gfx1201", HOT],
])("any straight %s code runs on random registers with no worse than findings", async ([name, env]) => {
  const gpu = gpuNamed(name);
  const { seed, numRuns } = fuzzRuns(40);
  const context = { target: gpu, waveSize: gpu.waveSize, mode: 0x3f0, offset: 0 };
  const lines = randomInstructions(gpu, seed, Math.ceil(numRuns / 100)).flatMap((words) => {
    const instruction = decodeWords(gpu, gpu.waveSize, words);
    const runs = instruction && lift(instruction, context).every(goesOn);
    return runs ? [`.long ${words.subarray(0, instruction.size / 4)}`] : [];
  });
  const kernels = fc.sample(fc.array(fc.noBias(fc.constantFrom(...lines)), { minLength: 8 }), { seed, numRuns });
  const snippets = kernels.map((kernel) => ({ code: [...kernel, "s_endpgm"].join("\n") }));
  const { ran } = await runSnippets(gpu, snippets, 96, env);
  expect(ran.stdout, ran.stderr).toBe(`${numRuns} snippets\n`);
  expect([0, 66]).toContain(ran.status);
});
