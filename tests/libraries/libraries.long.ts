// Real libraries against results from the host. docs/libraries.md explains each finding that is expected here.
import { basename, join } from "node:path";
import { describe, expect, test } from "vitest";
import { compile } from "../support/compile.ts";
import { HOT, type Ran, run } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { checkRocrand } from "./rocrand.ts";

const scratch = scratchFolder();

test.for([
  ["mi250x", "all"],
  ["mi50", "all"],
  ["w6800", "all"],
])("rocRAND on %s under --check %s", ([gpu, checks]) => checkRocrand(scratch, ["--gpu", gpu, "--check", checks]));

const BUILDS = {
  rocsparse: () => ({ flags: ["--offload-host-only", "-O1", "-g", "-lrocsparse"] }),
  rocprim: (arch) => ({ arch }),
};

/** rocSPARSE's own bugs: the lines that read the output vector although beta is 0. */
const bugsOn = (arch: string) => ({
  // Wave32 uses another kernel.
  ...(arch === "gfx90a" && { "convert-bsr-5": ["rocsparse_bsrxmv_spzl_5x5.cpp:97"] }),
  "spmv-csr-adaptive": ["csrmv_device.h:419"],
  "spmv-csr-transposed": ["csrmv_device.h:91"],
});

const operationOf = (scenario: string) => scenario.split("/")[0];

/** Each finding, as the line of a kernel that loaded an unwritten value, or else as its message. */
const causesOf = ({ findings }: Ran) =>
  findings.map(({ kind, message, sites }) => {
    const frames = sites.find(({ role }) => role === "origin")?.frames ?? [];
    const load = kind === "uninitialized" && frames.find(({ file }) => file?.includes("/level2/"));
    return load ? `${basename(load.file)}:${load.line}` : message;
  });

describe.for([
  ["rocsparse", "gfx90a", {}],
  ["rocsparse", "gfx1030", HOT],
  ["rocprim", "gfx90a", HOT],
  ["rocprim", "gfx1030", {}],
])("%s on %s", async ([library, arch, env]) => {
  const program = await compile(join(import.meta.dirname, `${library}.hip`), BUILDS[library](arch));
  const all = (await run([program])).stdout.trim().split("\n");

  async function check(scenarios: string[], options: string[] = []) {
    const ran = await run([program, ...scenarios], { options: ["--gpu", arch, ...options], env, timeout: 1_800_000 });
    expect(ran.stdout, ran.stderr).toBe(scenarios.map((scenario) => `${scenario} agrees\n`).join(""));
    const bugs = new Set(scenarios.flatMap((scenario) => bugsOn(arch)[operationOf(scenario)] ?? []));
    expect(new Set(causesOf(ran)), ran.stderr).toEqual(bugs);
    expect(ran.status).toBe(bugs.size > 0 ? 66 : 0);
  }

  test.for([...new Set(all.map(operationOf))])("%s", (operation) =>
    check(all.filter((scenario) => operationOf(scenario) === operation)),
  );

  // Both SpMV bugs reach the host at one place, which makes one finding, so the second has a run of its own.
  test.for(library === "rocsparse" ? [false, true] : [false])("under --check all, transposed: %s", (transposed) =>
    check(
      all.filter((name) => !/double|complex/.test(name) && name.includes("transposed") === transposed),
      ["--check", "all"],
    ),
  );

  test.for(Object.keys(bugsOn(arch)).filter((operation) => all.includes(`${operation}/float`)))(
    "the bug in %s is real: a NaN in the output survives",
    async (operation) => {
      const ran = await run([program, `${operation}/float`], { options: ["--gpu", arch], env: { NAN_OUTPUT: "1" } });
      expect(ran).toMatchObject({ status: 1, errors: [], stderr: expect.stringMatching(/is -?nan/) });
    },
  );
});
