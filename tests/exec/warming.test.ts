import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, root } from "../support/compile.ts";
import { runCountingPaths } from "../support/run.ts";

/** By whole waves, over all launches. */
const STORES = 8 * 8192;

test.each([
  { width: 64, groups: 8192, path: "rowSteps" },
  { width: 64, groups: 16, path: "rowSteps" },
  { width: 8, groups: 8192, path: "hotSteps" },
])(
  "a branch that $groups groups first take late gives the host's results, and comes to $path",
  async ({ width, groups, path }) => {
    const program = await compile(join(root, "tests", "exec", "warming.hip"));
    const ran = await runCountingPaths([program, `${width}`, `${groups}`], ["--threads", "1"]);
    expect(ran, ran.stdout + ran.stderr).toMatchObject({ status: 0, findings: [] });
    // Code that was compiled in the first launch alone would reach at most an eighth of them.
    expect(ran.paths[path]).toBeGreaterThan(STORES / 8);
  },
);
