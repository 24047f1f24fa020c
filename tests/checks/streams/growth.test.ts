// Work is counted, not timed: V8's coverage says how often each block of hipsan's JavaScript ran.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, root } from "../../support/compile.ts";
import { run, tuned } from "../../support/run.ts";
import { scratchFolder } from "../../support/scratch.ts";

const folder = scratchFolder();

async function blocksRun(shape: string, count: number): Promise<number> {
  const coverage = join(folder, `${shape}-${count}`);
  const program = await compile(join(root, "bench", "unordered.hip"));
  const env = { ...tuned({}), NODE_V8_COVERAGE: coverage };
  const { status, stderr } = await run([program, shape, String(count)], { options: ["--threads", "1"], env });
  expect(status, stderr).toBe(0);
  return readdirSync(coverage)
    .flatMap((name) => JSON.parse(readFileSync(join(coverage, name), "utf8")).result)
    .flatMap(({ functions }) => functions.flatMap(({ ranges }) => ranges))
    .reduce((sum, { count }) => sum + count, 0);
}

test.each(["graph", "streams", "pair"])(
  "ten times the unordered operations cost at most twelve times the work: %s",
  async (shape) => {
    const [few, many] = [await blocksRun(shape, 200), await blocksRun(shape, 2000)];
    expect(many / few).toBeGreaterThan(2);
    expect(many / few).toBeLessThanOrEqual(12);
  },
);
