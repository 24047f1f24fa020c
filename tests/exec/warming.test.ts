import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, root } from "../support/compile.ts";
import { runCountingPaths } from "../support/run.ts";

const [LAUNCHES, GROUPS] = [8, 8192];

test.each([
  { width: 64, path: "rowSteps" },
  { width: 8, path: "hotSteps" },
])("a branch that is first taken late gives the host's results, and comes to $path too", async ({ width, path }) => {
  const program = await compile(join(root, "tests", "exec", "warming.hip"));
  const ran = await runCountingPaths([program, `${width}`, `${LAUNCHES}`], ["--threads", "1"]);
  expect(ran, ran.stdout + ran.stderr).toMatchObject({ status: 0, findings: [] });
  // Each group ends with one store, which code compiled in the first launch would reach only there.
  expect(ran.paths[path]).toBeGreaterThan((LAUNCHES * GROUPS) / 3);
});
