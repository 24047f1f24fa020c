import { join } from "node:path";
import { expect, test } from "vitest";
import { compile } from "../support/compile.ts";
import { run } from "../support/run.ts";
import { compareWithObjdump } from "./listing.ts";

/** Each build is a target, the GPU that hipsan should choose for it, and the optimisation level. */
export function testTour(builds: [string, string, string][]) {
  test.for(builds)("builtins compiled for %s run on %s at %s", async ([arch, gpu, level]) => {
    const program = await compile(join(import.meta.dirname, "tour.hip"), { arch, flags: [level, "-g"] });
    const ran = await run([program], { options: ["--check", "all"] });
    expect(ran).toMatchObject({ status: 0, stderr: "", stdout: expect.stringMatching(`^${gpu}\\b`) });
    expect((await compareWithObjdump(program, arch)).disagreements).toEqual([]);
  });
}
