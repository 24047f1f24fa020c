import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, root } from "../support/compile.ts";
import { HOT, run } from "../support/run.ts";

const bulk = async (mode: string, ...options: string[]) =>
  run([await compile(join(root, "tests", "exec", "bulk.hip")), mode], { options, env: HOT });

test("overlapping, repeated and scattered addresses give the host's results", async () => {
  const { status, findings, stderr } = await bulk("right");
  expect({ status, findings }, stderr).toEqual({ status: 0, findings: [] });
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
  const program = await compile(join(root, "tests", "exec", "bulk.hip"));
  const { status, findings, stderr } = await run([program, "right"], { env: { HIPSAN_MAX_COMPILATIONS: "0" } });
  expect({ status, findings }, stderr).toEqual({ status: 0, findings: [] });
});
