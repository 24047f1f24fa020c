// Runs every command of docs/commands.md and docs/ci.md, in a small project that has two bugs.
import { copyFileSync, cpSync, existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import type { Finding } from "../../src/report/finding.ts";
import { root } from "../support/compile.ts";
import { runScript, scriptsOn } from "../support/docs.ts";
import { hipsan } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { here, MPI_ENVIRONMENT, scenarioProgram } from "./programs.ts";

const folder = scratchFolder();
beforeAll(async () => {
  cpSync(here("project"), folder, { recursive: true });
  copyFileSync(join(root, "examples/demo/demo"), join(folder, "app"));
  await scenarioProgram(folder);
});

test.each(scriptsOn("docs/commands.md"))("%s", async (script) => {
  const { status, output } = await runScript(script, folder);
  expect(status, output).toBe(0);
  expect(output).toMatch(script.includes("rocminfo") ? /Agent 9/ : /GPU 1: 16 of 16/);
});

test("docs/commands.md has every option of hipsan run", async () => {
  const page = readFileSync(join(root, "docs/commands.md"), "utf8");
  const options = (await hipsan(["run", "--help"])).stdout.match(/(?<=^ {2})--[a-z-]+/gm) ?? [];
  expect(options.length).toBeGreaterThan(15);
  expect(options.filter((option) => !new RegExp(`\`${option}[ \`]`).test(page))).toEqual([]);
});

describe("docs/ci.md", () => {
  const scripts = scriptsOn("docs/ci.md");
  const unused = new Set(scripts);
  afterAll(() => expect([...unused]).toEqual([]));

  function recipe(words: string, env: Record<string, string> = {}) {
    const script = scripts.find((text) => text.includes(words)) as string;
    unused.delete(script);
    return runScript(script, folder, { ...MPI_ENVIRONMENT, ...env });
  }
  const errorsIn = (name: string): Finding[] =>
    JSON.parse(readFileSync(join(folder, name), "utf8")).findings.filter(
      ({ severity }: Finding) => severity === "error",
    );
  const commandsIn = (name: string) =>
    errorsIn(name)
      .map(({ process }) => process?.command.replace(/^\S+ /, ""))
      .sort();

  test("ctest's findings name their commands", async () => {
    expect(await recipe("build -j2")).toMatchObject({
      status: 66,
      output: expect.stringContaining("100% tests passed"),
    });
    expect(commandsIn("report.json")).toEqual(["clean overrun", "overrun", "underrun"]);
  });

  test("pytest's findings name their tests", async () => {
    expect(await recipe("-- python3 -m pytest\n")).toMatchObject({
      status: 66,
      output: expect.stringContaining("2 failed, 2 passed"),
    });
    expect(errorsIn("report.json").map(({ notes }) => notes?.at(-1))).toEqual([
      "during the test test_kernels.py::test_in_this_process",
      "during the test test_kernels.py::test_in_a_child",
    ]);
  });

  test("as CMake's emulator, it fails the tests that have findings", async () => {
    expect(await recipe("EMULATOR")).toMatchObject({
      status: 66,
      output: expect.stringContaining("3 tests failed out of 4"),
    });
    expect(errorsIn("report.json")).toHaveLength(2);
  });

  test("mpirun", async () => {
    const { status, output } = await recipe("mpirun");
    expect([status, output.match(/GPU 1: 16 of 16/g)?.length]).toEqual([0, 2]);
  });

  test("shards and ranges of seeds cover the work once, and merge without duplicates", async () => {
    for (const SHARD of ["1", "2"]) await recipe("ctest-$SHARD", { SHARD, SHARDS: "2" });
    expect([commandsIn("ctest-1.json"), commandsIn("ctest-2.json")]).toEqual([
      ["clean overrun"],
      ["overrun", "underrun"],
    ]);
    expect(await recipe("pytest-$SHARD", { SHARD: "2", SHARDS: "2" })).toMatchObject({
      status: 0,
      output: expect.stringContaining("2 passed"),
    });
    expect((await recipe("SBATCH", { SLURM_ARRAY_TASK_ID: "3", EACH: "2" })).output).toContain(
      "seeds 7 to 8 all passed",
    );
    expect((await recipe("ctest-*.json")).status).toBe(66);
    expect(errorsIn("report.json").map(({ kernel, count }) => [kernel, count])).toEqual([
      ["overrun(int*)", 2],
      ["underrun(int*)", 1],
    ]);
    expect(existsSync(join(folder, "report.html"))).toBe(true);
  });

  test("the workflow's step writes SARIF", async () => {
    expect((await recipe("$SHARD,,4", { SHARD: "4" })).status).toBe(66);
    expect(JSON.parse(readFileSync(join(folder, "report.sarif"), "utf8")).runs[0].results).toHaveLength(1);
  });

  test("known findings are suppressed", async () => {
    expect(await recipe("hipsan.supp")).toMatchObject({ status: 0, output: expect.stringContaining("3 suppressed") });
  });
});
