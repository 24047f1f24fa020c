import { join } from "node:path";
import { expect, test } from "vitest";
import { compile } from "../support/compile.ts";
import { run } from "../support/run.ts";

test.each([
  ["plain", []],
  ["graph", []],
  ["overrun", ["out-of-bounds"]],
  ["stale", ["use-after-free"]],
  ["unwritten", ["uninitialized"]],
  ["early-reuse", ["stream-race"]],
])("arrays lent from a pool: %s", async (scenario, kinds) => {
  const { errors, status } = await run([await compile(join(import.meta.dirname, "loans.hip")), scenario]);
  expect([...new Set(errors.map(({ kind }) => kind))]).toEqual(kinds);
  expect(status).toBe(kinds.length > 0 ? 66 : 0);
});
