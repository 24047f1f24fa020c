import { describe, test } from "vitest";
import catalogue from "../../examples/examples.json" with { type: "json" };
import { ALL_CHECKS, expectBug, expectClean } from "./example.ts";

describe.each(Object.keys(catalogue))("%s", (name) => {
  test("is clean on 8 GPUs under every check and 8 schedules", () => {
    expectClean(name, "--gpus", "8", ...ALL_CHECKS, "--schedules", "8");
  });

  test.each(["gfx90a", "gfx950", "gfx1030", "gfx1100", "gfx1201"])("is clean on %s", (arch) => {
    expectClean(name, "--arch", arch, ...ALL_CHECKS);
  });
});

test.each(["2", "4", "8"])("expert-dispatch's deadlock is found on %s ranks", (ranks) => {
  expectBug("expert-dispatch", "deadlock", 66, "--gpus", ranks);
});

test.each(["stream-race", "missing-fence"])("symmetric-memory's %s is found", (kind) => {
  expectBug("symmetric-memory", kind, 66, "--gpus", "2");
});
