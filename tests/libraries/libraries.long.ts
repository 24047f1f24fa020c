// Real libraries against results from the host. docs/libraries.md explains each finding that is expected here.
import { basename, join } from "node:path";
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

/** The library's own bugs: the kind of each finding, and the line in the library that it leads to. */
const BUGS = {
  "convert-bsr-5": [["uninitialized", "rocsparse_bsrxmv_spzl_5x5.cpp:97"]],
};

const linesOf = ({ sites }) => sites.flatMap(({ frames }) => frames.map(({ file, line }) => `${basename(file ?? "")}:${line}`));

describe.for(["gfx90a", "gfx1030"].flatMap((arch) => Object.keys(BUILDS).map((library) => [library, arch])))(
  "%s on %s",
  async ([library, arch]) => {
    const program = await compile(join(import.meta.dirname, `${library}.hip`), BUILDS[library](arch));
    const all = (await run([program])).stdout.trim().split("\n");
    const operationOf = (scenario: string) => scenario.split("/")[0];

    test.for([...new Set(all.map(operationOf))])("%s", async (operation) => {
      const scenarios = all.filter((scenario) => operationOf(scenario) === operation);
      const ran = await run([program, ...scenarios], { options: ["--gpu", arch], timeout: 900_000 });
      const bugs = BUGS[operation] ?? [];
      expect(ran.findings.map((finding) => [finding.kind, linesOf(finding)]), ran.stderr).toEqual(
        bugs.map(([kind, line]) => [kind, expect.arrayContaining([line])]),
      );
      expect(ran.stdout, ran.stderr).toBe(scenarios.map((scenario) => `${scenario} agrees\n`).join(""));
      expect(ran.status).toBe(bugs.length > 0 ? 66 : 0);
    });
  },
);
