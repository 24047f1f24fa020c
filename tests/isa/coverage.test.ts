import { join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../support/compile.ts";
import { coveragePage } from "./coverage.ts";

test("docs/opcodes.md is current (npm run generate:coverage rewrites it)", async () => {
  await expect(coveragePage()).toMatchFileSnapshot(join(root, "docs", "opcodes.md"));
});
