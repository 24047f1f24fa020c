import { join } from "node:path";
import { expect, test } from "vitest";
import { CASES } from "../cases/cases.ts";
import { compile, root } from "../support/compile.ts";
import { compareWithObjdump } from "./listing.ts";

test("every case program is decoded as llvm-objdump decodes it", async () => {
  let total = 0;
  for (const name of CASES) {
    const program = await compile(join(root, "tests", "cases", `${name}.hip`));
    const { instructions, disagreements } = await compareWithObjdump(program, "gfx942");
    expect(disagreements, name).toEqual([]);
    total += instructions;
  }
  expect(total).toBeGreaterThan(1000);
});
