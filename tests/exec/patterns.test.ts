import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { widened } from "../support/breadth.ts";
import { compile, root } from "../support/compile.ts";
import { HOT, run } from "../support/run.ts";

const source = join(root, "tests", "exec", "patterns.hip");
const unwrittenLine =
  readFileSync(source, "utf8")
    .split("\n")
    .findIndex((line) => line.endsWith("// unwritten")) + 1;

describe.each(widened(["gfx942"], ["gfx1030"]))("on %s", (arch) => {
  const patterns = async (mode: string, checks: string) =>
    run([await compile(source, { arch, flags: ["-O2", "-gline-tables-only"] }), mode], {
      options: ["--check", checks],
      env: HOT,
    });

  test.each(widened(["all"], ["none"]))(
    "every size, pattern and mask moves the right bytes with --check %s",
    async (checks) => {
      const { status, errors, stderr } = await patterns("written", checks);
      expect({ status, errors }, stderr).toEqual({ status: 0, errors: [] });
    },
  );

  test("exactly the bytes that nobody wrote stay unwritten", async () => {
    const { errors, stdout, stderr } = await patterns("holes", "memory,init");
    expect(errors, stderr).toMatchObject([{ kind: "uninitialized", count: Number(stdout) }]);
    expect(errors[0].sites[0].frames[0].line).toBe(unwrittenLine);
  });

  test("a footprint holds no byte that was not touched", async () => {
    const { status, errors, stderr } = await patterns("apart", "streams");
    expect({ status, errors }, stderr).toEqual({ status: 0, errors: [] });
  });

  test("a footprint holds the bytes that were touched", async () => {
    const { errors, stdout } = await patterns("overlapping", "streams");
    expect(new Set(errors.map(({ kind }) => kind))).toEqual(new Set(["stream-race"]));
    expect(errors.reduce((sum, { count }) => sum + count, 0)).toBe(Number(stdout));
  });
});
