// Where releases and GPUs differ. The expected values are read from AMD's source (ROCm/clr, hipamd/src),
// or are what its libraries of 6.4.3 and 7.2.4 answer over a mock of the HSA runtime.
import { beforeAll, expect, test } from "vitest";
import { run } from "../../support/run.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { moduleFile, program } from "./programs.ts";

const folder = scratchFolder();
let rules: string;
beforeAll(async () => {
  rules = await program(folder, "rules", 7);
});

const lines = (stdout: string) => stdout.split("\n").map((line) => line.trim());

// biome-ignore format: a table
test.each([
  // host copy, unmap, captures, launches, properties, last errors, newer values, refusals, what is not captured
  ["6.1", ["0", "0", "906 906 0 0 0 0 0 0 0 0", "0 0 0 1 0 0 422", "0 0 304 131072 2 4", "101 0", "1 1 801 0", "1 0 2 1 1 0 0", "0 0"]],
  ["6.4", ["1", "0", "906 906 0 0 900 900 900 0 900 0", "0 1 0 1 0 0 422", "65536 0 304 131072 2 4", "101 101", "1 1 0 1", "1 1 2 1 1 0 0", "0 0"]],
  ["10.0", ["1", "1", "906 906 900 900 900 900 900 900 900 0", "400 1 0 1 0 1 40", "65536 0 304 131072 32 4", "101 101", "0 0 0 1", "1 1 1 215 9 0 1", "1 0"]],
])("ROCm %s", async (rocm, expected) => {
  const { stdout, stderr, errors } = await run([rules, "table"], { options: ["--rocm", rocm] });
  expect([lines(stdout), errors], stderr).toEqual([[...expected, "finished", ""], []]);
});

test("a blocking copy of rows between GPUs does not wait, and one of bytes does", async () => {
  expect((await run([rules, "rows_between_gpus"])).stdout).toBe("0 1 finished\n");
});

test("RDNA has half as many multiprocessors as compute units, and gfx12 limits every grid", async () => {
  const radeon = await program(folder, "rules", 7, "gfx1200");
  expect((await run([radeon, "properties"])).stdout).toBe("65536 0 16 196608 64 4 finished\n");
  expect((await run([radeon, "launches"])).stdout).toBe("400 1 9 1 0 1 40 finished\n");
});

test("a debugger's trap does nothing, and a descriptor without a format is unbound", async () => {
  expect(await run([rules, "instructions"])).toMatchObject({ stdout: "5 0 finished\n", findings: [] });
});

test("a module may not be unloaded before the host has waited for its launches in graphs, even if they are over", async () => {
  const env = { MODULE: await moduleFile("../../machine/module.hip") };
  expect((await run([rules, "unload", "bug"], { env })).findings).toEqual([]);
  expect((await run([rules, "unload_in_graph"], { env })).findings).toEqual([]);
  expect((await run([rules, "unload_in_graph", "bug"], { env })).errors).toMatchObject([
    {
      kind: "use-after-free",
      kernel: "append",
      message: expect.stringContaining("hipModuleUnload took away the code"),
    },
  ]);
  const { errors } = await run([rules, "unload_held_up", "bug"], { env });
  expect(errors[0]?.message).toContain("hipModuleUnload took away the code");
});

test("a finding that a change between releases causes says so", async () => {
  expect((await run([rules, "free_of_pool_memory"], { options: ["--rocm", "6.4"] })).errors).toEqual([]);
  const { errors } = await run([rules, "free_of_pool_memory"], { options: ["--rocm", "7.0"] });
  expect(errors[0].notes?.join()).toContain("before ROCm 7.0, hipFree waited for the GPU");
});

test("the hipLink calls check their arguments, and say that SPIR-V is not implemented", async () => {
  const { stdout, stderr, errors } = await run([rules, "links"]);
  expect(stdout, stderr).toBe("finished\n");
  expect(errors[0]).toMatchObject({ kind: "unsupported", message: expect.stringContaining("SPIR-V") });
});
