import { expect, test } from "vitest";
import { scratchFolder } from "../support/scratch.ts";
import { philoxBlock } from "./generators.ts";
import { checkRocrand } from "./rocrand.ts";

const scratch = scratchFolder();

test("the host's Philox gives its authors' known answer", () => {
  const block = philoxBlock([0x243f6a88, 0x85a308d3, 0x13198a2e, 0x03707344], [0xa4093822, 0x299f31d0]);
  expect(block).toEqual([0xd16cfe09, 0x94fdcceb, 0x5001e420, 0x24126ea1]);
});

test("rocRAND on an MI250X gives the host's values and no finding", () => checkRocrand(scratch, ["--gpu", "mi250x"]));
