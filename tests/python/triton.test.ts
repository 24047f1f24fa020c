import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { root } from "../support/compile.ts";
import { run } from "../support/run.ts";
import { pythonWith } from "./environments.ts";
import { expectPlantedBugs, program } from "./planted.ts";

let python: string;

beforeAll(() => {
  python = pythonWith("triton");
}, 1_200_000);

test("the example's load without a mask is named at its line, with the Python that launched and allocated", async () => {
  const example = join(root, "examples/triton/softmax.py");
  const { status, stdout, stderr } = await run([python, example]);
  expect([status, stdout]).toEqual([66, "the results are right\n"]);
  expect(stderr).toMatch(
    /\| +row = tl.where\(inside, tl.load.*\n +launched.* softmax.py:29 .*\n +allocated.* softmax.py:27 /,
  );
  expect(stderr).toContain("help: give the load or store a mask");
  expect(await run([python, example, "--fixed"])).toMatchObject({ status: 0, findings: [] });
});

test("planted bugs are named at their lines", async () => {
  const { errors } = await run([python, program("bugs_triton")], { options: ["--check", "all"] });
  expectPlantedBugs(program("bugs_triton"), errors);
});

test("NumPy arrays stand for a GPU's", async () => {
  const ran = await run([python, program("correct_triton")], { options: ["--check", "all"] });
  expect(ran).toMatchObject({ status: 0, stdout: "right\n", findings: [] });
});
