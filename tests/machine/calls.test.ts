import { describe, expect, test } from "vitest";
import { compileModule, expectClean, scenariosOf } from "./scenarios.ts";

const scenario = scenariosOf("calls.hip");

test.each([
  "threads_have_their_own_device",
  "streams_and_events",
  "callbacks_and_values",
  "shared_events",
  "variables_are_per_device",
  "launch_shapes",
  "cooperative_launch",
  "configured_launch",
  "captured_graph",
  "built_graph",
])("%s", async (name) => expectClean(await scenario(name, ["--check", "all"])));

test("modules", async () => expectClean(await scenario("modules", [], { env: { MODULE: await compileModule() } })));

describe("devices", () => {
  const rows = async (options: string[], env = {}) =>
    (await scenario("list_devices", options, { env })).stdout
      .split("\n")
      .slice(0, -2)
      .map((row) => row.split("|"));

  test.each([
    ["mi300x", "AMD Instinct MI300X", "gfx942:sramecc+:xnack-", "304", "64", "192"],
    ["w7900", "AMD Radeon PRO W7900", "gfx1100", "48", "32", "48"],
  ])("%s has AMD's published figures", async (gpu, ...figures) => {
    expect((await rows(["--gpu", gpu, "--gpus", "1"])).map((row) => row.slice(0, 5))).toEqual([figures]);
  });

  test("HIP_VISIBLE_DEVICES picks among those of ROCR_VISIBLE_DEVICES, up to its first bad entry", async () => {
    const all = await rows(["--gpus", "4"]);
    expect(new Set(all.map((row) => row[5])).size).toBe(4);
    const env = { ROCR_VISIBLE_DEVICES: "1,2,3", HIP_VISIBLE_DEVICES: "2,0,7,1" };
    expect(await rows(["--gpus", "4"], env)).toEqual([all[3], all[1]]);
    expect((await scenario("list_devices", [], { env: { HIP_VISIBLE_DEVICES: "-1" } })).status).toBe(3);
  });
});

describe("releases", () => {
  test.each([
    ["6.2.2", "60241134 hipSuccess"],
    ["7.0", "70051831 hipErrorInvalidDevice"],
  ])("the version and the last error under %s", async (rocm, line) => {
    const { stdout, findings } = await scenario("last_error", ["--rocm", rocm]);
    expect(stdout).toBe(`${line}\nfinished\n`);
    expect(findings).toMatchObject([{ kind: "api-error", severity: "warning" }]);
    expect(findings[0].message).toContain("hipSetDevice returned hipErrorInvalidDevice: there is no GPU 99");
  });

  test("a trap aborts the process before 7, and fails its calls from then on", async () => {
    expect((await scenario("trapping_kernel", ["--rocm", "6.4"])).status).toBe(134);
    const { status, stdout } = await scenario("trapping_kernel", ["--rocm", "7.0"]);
    expect([status, stdout]).toEqual([4, "hipErrorLaunchFailure\n"]);
  });

  test.each([
    ["trapping_kernel", { HIP_SKIP_ABORT_ON_GPU_ERROR: "0" }, 134],
    ["trapping_kernel", { HIP_SKIP_ABORT_ON_GPU_ERROR: "true" }, 4],
    ["trapping_kernel_with_core_dumps", {}, 134],
  ])("from 7 a program can ask for the abort: %s with %o", async (name, env, status) => {
    expect((await scenario(name, ["--rocm", "7.0"], { env })).status).toBe(status);
  });
});

test("a kernel with no code for the GPU gives one finding that names both targets", async () => {
  const { status, stdout, findings } = await scenario("launch_once", ["--gpu", "mi250x"]);
  expect([status, stdout]).toEqual([66, "hipErrorNoBinaryForGpu\nfinished\n"]);
  expect(findings).toMatchObject([{ kind: "no-code-object" }]);
  expect(findings[0].message).toMatch(/^append has no code for GPU 0 \(gfx90a.*was built for gfx942$/);
});
