import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, root } from "../support/compile.ts";
import { HOT, run, runCountingPaths, tuned } from "../support/run.ts";

const program = () => compile(join(root, "tests", "exec", "bulk.hip"));
const bulk = async (mode: string, ...options: string[]) => run([await program(), mode], { options, env: HOT });

test.each(["memory", "default"])(
  "overlapping, repeated and scattered addresses give the host's results with --check %s",
  async (checks) => {
    const ran = await runCountingPaths([await program(), "right"], ["--check", checks], { hot: true });
    expect(ran, ran.stderr).toMatchObject({ status: 0, findings: [], paths: { slowLanes: 0 } });
    for (const path of ["regular", "rowSteps", "unrolled"]) expect(ran.paths[path], path).toBeGreaterThan(0);
  },
);

test.each([
  ["overrun", "default", Array(5).fill({ kind: "out-of-bounds" })],
  ["lds-limit", "memory", Array(2).fill({ kind: "out-of-bounds", count: 300 })],
  ["hole", "default", Array(2).fill({ kind: "uninitialized", count: 20 })],
  ["wide-hole", "default", Array(2).fill({ kind: "uninitialized", count: 20 })],
  ["races", "all", Array(2).fill({ kind: "data-race" })],
])("the slow path alone gives the same report as the routines: %s", async (mode, checks, errors) => {
  const options = ["--check", checks, "--threads", "1"];
  const fast = await bulk(mode, ...options);
  const slow = await runCountingPaths([await program(), mode], options, { lanesOnly: true });
  expect(slow.stderr).toBe(fast.stderr);
  expect(slow.errors, slow.stderr).toMatchObject(errors);
  expect(slow.paths).toMatchObject({ regular: 0, unrolled: 0, rowSteps: 0 });
});

test.each(["memory", "memory,init,streams"])("one lane past the end is found with --check %s", async (checks) => {
  const { errors, stderr } = await bulk("overrun", "--check", checks);
  expect(errors, stderr).toMatchObject(Array(5).fill({ kind: "out-of-bounds", count: 100 }));
});

test.each(["earlier-write", "later-write"])("a long kernel that the host waits for still races: %s", async (mode) => {
  const { errors, stderr } = await bulk(mode);
  expect(errors, stderr).toMatchObject([{ kind: "stream-race" }]);
});

test("a thread that drops its compiled code before every launch gives the same results", async () => {
  const { status, findings, stderr } = await run([await program(), "right"], { env: tuned({ compilations: 0 }) });
  expect({ status, findings }, stderr).toEqual({ status: 0, findings: [] });
});
