import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { widened } from "../support/breadth.ts";
import { compile, root } from "../support/compile.ts";
import { HOT, run, type Settings } from "../support/run.ts";

/** The program prints each result that differs from the host's. One thread sees all waves, and so judges the guards. */
async function rows(
  mode: string,
  { arch = "gfx942", checks = "memory,init,streams" } = {},
  env: Settings["env"] = HOT,
) {
  const program = await compile(join(root, "tests", "exec", "rows.hip"), { arch });
  return run([program, mode], { options: ["--check", checks, "--threads", "1"], env });
}

const GROUPS = 160;
const clean = (stdout = "") => ({ status: 0, findings: [], stdout });

// Fewer checks leave less to test and to mark, which opens shorter paths.
describe.each(
  widened(
    [
      { arch: "gfx942", checks: "memory,init,streams" },
      { arch: "gfx942", checks: "memory" },
    ],
    [
      { arch: "gfx1030", checks: "memory,init,streams" },
      { arch: "gfx1201", checks: "memory,init" },
    ],
  ),
)("on $arch with --check $checks", (settings) => {
  test("results are the host's", async () => {
    expect(await rows("right", settings)).toMatchObject(clean("thread 77\n"));
  });

  test("a row may cross a multiple of 4 GiB, and its offset may wrap", async () => {
    expect(await rows("boundaries", settings)).toMatchObject(clean());
  });

  test("each bad lane is found, and no other", async () => {
    const { errors, stdout, stderr } = await rows("faults", settings);
    const found = (kind: string) => (lanes: number) => ({ kind, count: lanes * GROUPS });
    expect({ errors, stdout }, stderr).toMatchObject({
      stdout: "",
      errors: [
        ...[1, 1, 1, 16, 1, 1].map(found("out-of-bounds")),
        found("use-after-free")(128),
        // Two instances of one load, from one allocation.
        ...(settings.checks.includes("init") ? [found("uninitialized")(121 + 16)] : []),
      ],
    });
  });
});

test("a long launch changes variant on the way, and again when its guards fail", async () => {
  expect(await rows("long", {}, {})).toMatchObject(clean());
});

test("waves that a guard hands over count each instruction once", async () => {
  // With the races check, no registers are kept as rows.
  const [withRows, without] = await Promise.all(["memory", "races"].map((checks) => rows("long", { checks })));
  expect(withRows.waveInstructions).toBe(without.waveInstructions);
  expect(without.waveInstructions).toBeGreaterThan(0);
});

test("a whole wave's footprint ends with its last lane", async () => {
  const { errors, stderr } = await rows("race");
  expect(errors, stderr).toMatchObject([{ kind: "stream-race" }]);
  expect(stderr).toContain("both touch 4 bytes at offset 508");
});

test("a deadlock names the word that a row waits on", async () => {
  const { errors, stderr } = await rows("deadlock");
  expect(errors, stderr).toMatchObject([{ kind: "deadlock" }]);
  expect(stderr).toContain("at offset 20 of a 32-byte allocation");
});
