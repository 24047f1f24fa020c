import { execFileSync, spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import type { Report } from "../../src/report/finding.ts";
import { root } from "../support/compile.ts";
import { condaPrefix } from "../support/conda.ts";
import { bin, run } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { packagesFor, pythonWith } from "./environments.ts";
import { expectFrames } from "./frames.ts";
import { expectPlantedBugs, program } from "./planted.ts";
import { runWithC10, TENSOR_SCENARIOS } from "./tensors.ts";

const folder = scratchFolder();
const ALL_CHECKS = ["--check", "all"];
const CLEAN = { status: 0, findings: [] };
const timeout = 1_800_000;
const pytorch = () => join(condaPrefix("PYTORCH_PREFIX", "pytorch-cpu=2.13"), "bin/python");

test.each(
  ["3.10", "3.11", "3.12", "3.13", "3.14", "3.15"].map((it) => `python=${it}`).concat("python-freethreading=3.14"),
)("frames on %s", async (release) => {
  await expectFrames(join(condaPrefix(`${release.replace(/\W/g, "_").toUpperCase()}_PREFIX`, release), "bin/python"));
});

describe.each(["mi250x", "mi300x", "mi355x", "w7900", "r9700"])("Triton on %s", (gpu) => {
  const settings = { options: ["--gpu", gpu, ...ALL_CHECKS], timeout };

  test("planted bugs", async () => {
    const command = [pythonWith("triton"), program("bugs_triton")];
    expectPlantedBugs(command[1], (await run(command, settings)).errors);
    expect(await run([...command, "--fixed"], settings)).toMatchObject(CLEAN);
  });

  test("with PyTorch for the CPU", async () => {
    const python = pytorch();
    const env = { PYTHONPATH: packagesFor("triton", [python]) };
    const ran = await run([python, program("correct_torch")], { ...settings, env });
    expect(ran).toMatchObject({ ...CLEAN, stdout: "right\n" });
    expect(ran.stderr).not.toContain("hipsan:");
  });
});

test("PyTorch for the CPU, and Triton's interpreter, are no clean pass", async () => {
  expect((await run([pytorch(), "-c", "import torch"], { timeout })).stderr).toContain("is not built for ROCm");
  const code = "import triton.runtime.interpreter";
  const { stderr } = await run([pythonWith("triton"), "-c", code], { env: { TRITON_INTERPRET: "1" }, timeout });
  expect(stderr).toContain("TRITON_INTERPRET is set");
});

test.each(TENSOR_SCENARIOS)("blocks that are reported to PyTorch's own libc10: %s", async (scenario, kinds) => {
  const libraries = ["libstdc++.so.6", "libc10.so"].map((name) => join(pytorch(), "../../lib", name));
  const ran = await runWithC10(libraries.join(":"), scenario);
  expect(ran).toMatchObject({ kinds, stdout: "", status: kinds.length > 0 ? 66 : 0 });
});

describe("with ROCm 7.2", () => {
  const rocm = join(root, "scripts/rocm");
  const LIBRARIES = ["hipblas3", "hipblaslt1", "hipfft0", "hiprand1", "hipsolver1", "hipsparse4", "miopen1"];

  beforeAll(() => {
    const packages = [...LIBRARIES.map((name) => `lib${name}`), "libroctx64-4", "librocthrust-dev", "libhipcub-dev"];
    execFileSync(rocm, ["install", ...packages], { stdio: "inherit" });
  });

  function runInRoot(framework: string, args: string[], ...variables: string[]) {
    const report = join(folder, "report.json");
    const env = ["env", `PYTHONPATH=${packagesFor(framework, [rocm, "python3"])}`, ...variables];
    // Debian builds no hipBLASLt for the MI300X.
    const hipsan = ["node", bin, "run", "--gpu", "mi250x", "--json", report, "--", "python3"];
    const ended = spawnSync(rocm, [...env, ...hipsan, ...args], { encoding: "utf8", timeout });
    return { ...ended, findings: (JSON.parse(readFileSync(report, "utf8")) as Report).findings };
  }

  test.each(["cupy", "jax"])("planted bugs in %s", (framework) => {
    const script = program(`bugs_${framework}`);
    const errors = runInRoot(framework, [script]).findings.filter(({ severity }) => severity === "error");
    expectPlantedBugs(script, errors);
    expect(runInRoot(framework, [script, "--fixed"])).toMatchObject(CLEAN);
  });

  test("CuPy's pools, graphs and threads work as they do without hipsan", () => {
    expect(runInRoot("cupy", [program("correct_cupy")])).toMatchObject({ ...CLEAN, stdout: "right\n" });
  });

  test("JAX trains a network, and sums across two GPUs", () => {
    expect(runInRoot("jax", [program("correct_jax")])).toMatchObject({ ...CLEAN, stdout: "trained\nsummed\n" });
  });

  test.each([
    ["JAX_PLATFORMS=cpu", "JAX did not use the GPUs"],
    ["XLA_PYTHON_CLIENT_ALLOCATOR=bfc", "JAX's bfc allocator hides overruns"],
  ])("with %s, the summary says what was not checked", (variable, warning) => {
    expect(runInRoot("jax", ["-c", "import jax; jax.devices()"], variable).stderr).toContain(warning);
  });
});
