import { spawnSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Arena } from "../../src/exec/arena.ts";
import { compile, root } from "../support/compile.ts";
import { bin, runCountingPaths } from "../support/run.ts";

const GROUPS = 8192;

test("workers give the host's results, and find each bad lane", async () => {
  const program = await compile(join(root, "tests", "exec", "workers.hip"));
  const { stdout, errors, stderr, paths } = await runCountingPaths([program], ["--threads", "3"]);
  expect(paths.groupsOnWorkers).toBeGreaterThan(0);
  expect(stdout, stderr).toBe(`0 wrong, ${GROUPS} groups\n`);
  expect(Object.fromEntries(errors.map(({ kind, count }) => [kind, count])), stderr).toEqual({
    "out-of-bounds": GROUPS,
    uninitialized: GROUPS,
  });
});

// Some of these leave room for a worker's memory, but not for the worker.
test.each([33, 33.25, 33.5, 33.75, 50])("workers start only as far as %f GiB of addresses allow", async (limit) => {
  const program = await compile(join(root, "tests", "exec", "large-block.hip"));
  const command = [process.execPath, bin, "run", "--threads", "4", program];
  const ended = spawnSync("sh", ["-c", `ulimit -v ${limit * 2 ** 20}; exec "$@"`, "sh", ...command], {
    encoding: "utf8",
  });
  expect(ended).toMatchObject({ status: 0, stderr: "" });
});

test("where V8 checks bounds, a worker keeps to its own mapping of the heap", () => {
  const main = new Arena();
  const worker = new Arena(main.mapForWorker());
  const offset = main.allocate(4096);
  main.bulk.fill(offset, 1000, 7);
  expect([worker.sharedBias, worker.bulk.countEqual(offset, 4096, 7)]).toEqual([0, 1000]);
  main.close();
});
