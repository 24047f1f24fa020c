// Real libraries against results from the host. docs/libraries.md explains each finding that is expected here.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { compile } from "../support/compile.ts";
import { run } from "../support/run.ts";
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

describe.for(["gfx90a", "gfx1030"].flatMap((arch) => Object.keys(BUILDS).map((library) => [library, arch])))(
  "%s on %s",
  async ([library, arch]) => {
    const program = await compile(join(import.meta.dirname, `${library}.hip`), BUILDS[library](arch));
    const scenarios = (await run([program])).stdout.trim().split("\n");

    test.for(scenarios)("%s", async (scenario) => {
      const ran = await run([program, scenario], { options: ["--gpu", arch], timeout: 900_000 });
      expect(ran).toMatchObject({ stdout: `${scenario} agrees\n`, stderr: "", status: 0 });
    });
  },
);
