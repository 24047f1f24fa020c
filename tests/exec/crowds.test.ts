import { join } from "node:path";
import { expect, test } from "vitest";
import { compile } from "../support/compile.ts";
import { runCountingPaths } from "../support/run.ts";

const scenario = async (name: string) =>
  runCountingPaths(
    [await compile(join(import.meta.dirname, "crowds.hip")), name],
    ["--check", "all", "--threads", "1"],
    {
      hot: true,
    },
  );

test("waves that store the same values need no slow path", async () => {
  expect(await scenario("same_values")).toMatchObject({ status: 0, findings: [], paths: { slowLanes: 0 } });
});

test.each(["word", "vector"])("one %s that differs is a race: in one place, side by side and apart", async (what) => {
  expect((await scenario(`other_${what}`)).errors).toMatchObject([{ kind: "data-race", count: 3 }]);
});

test("blocks that watch the clock all start before the first ends", async () => {
  expect(await scenario("delays")).toMatchObject({ status: 0, stderr: "" });
});
