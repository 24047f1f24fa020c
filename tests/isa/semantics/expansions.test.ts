// Results are the same whether or not an expansion is recognised, so this looks at what is left to compile.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CodeObject } from "../../../src/code/code-object.ts";
import { targetNamed } from "../../../src/isa/targets.ts";
import { removeDeadWrites } from "../../../src/jit/liveness.ts";
import { eagerArguments, reachable } from "../../../src/jit/node.ts";
import { discoverRegion, placeAt } from "../../../src/jit/region.ts";
import { Run } from "../../../src/jit/run.ts";
import { compile, root } from "../../support/compile.ts";
import { DEVICE_ONLY, TARGETS } from "./twins/twins.ts";

const KEEP_DENORMALS = 0xf0;

function floatOperators(object: CodeObject, kernel: string, { arch, waveSize }) {
  const { address } = object.symbol(kernel);
  const segment = object.outline.segments.findLast((each) => each.address <= address);
  const code = new DataView(object.bytes.buffer, object.bytes.byteOffset, object.bytes.length);
  const variant = { code, target: targetNamed(arch), waveSize, tracking: false };
  const blocks = discoverRegion(
    variant,
    placeAt(address - segment.address + segment.offset, KEEP_DENORMALS),
    () => false,
  );
  removeDeadWrites(blocks);
  const runs = blocks.flatMap(({ items }) => items).filter((item) => item instanceof Run);
  return runs
    .flatMap((run) =>
      reachable(
        [...run.vectorWrites.values()].map(({ value }) => value),
        eagerArguments,
      ),
    )
    .filter(({ type, operator, varying }) => varying && type[0] === "f" && operator !== "bitcast")
    .map(({ operator }) => operator);
}

test.for(TARGETS)("division and square root are one operation each on $name", async (target) => {
  const source = join(root, "tests", "isa", "semantics", "expansions.hip");
  const object = new CodeObject(
    readFileSync(await compile(source, { arch: target.arch, flags: ["-O2", ...DEVICE_ONLY] })),
  );
  for (const kernel of ["divide", "invert", "divideDoubles"])
    expect(floatOperators(object, kernel, target)).toEqual(["div"]);
  expect(floatOperators(object, "root", target)).toEqual(["sqrt"]);
});
