// The values of products are tested in tests/isa/models.test.ts.
import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, root } from "../support/compile.ts";
import { run } from "../support/run.ts";

const scenario = async (name: string) => run([await compile(join(root, "tests", "jit", "matrix.hip")), name]);

test("an unwritten element spoils no result outside its row or column", async () => {
  const { status, errors, stderr } = await scenario("independent");
  expect({ status, errors }, stderr).toEqual({ status: 0, errors: [] });
});

test("an unwritten element of A spoils a row, one of B a column, and one of C a result", async () => {
  const { errors, stderr } = await scenario("dependent");
  expect(new Set(errors.map(({ kind }) => kind)), stderr).toEqual(new Set(["uninitialized"]));
  expect(errors.reduce((sum, { count }) => sum + count, 0)).toBe(16 + 16 + 1);
});
