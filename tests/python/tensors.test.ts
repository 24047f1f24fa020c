import { cpSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { scratchFolder } from "../support/scratch.ts";
import { mockC10, runWithC10, TENSOR_SCENARIOS } from "./tensors.ts";

const library = join(scratchFolder(), "libc10.so");

beforeAll(async () => cpSync(await mockC10(), library));

test.each(TENSOR_SCENARIOS)("blocks that are reported as PyTorch's are: %s", async (scenario, kinds) => {
  const stdout = "512 1 2 1\n512 1 2 1\n-512 3 4 1\n512 1 2 1\n";
  expect(await runWithC10(library, scenario)).toMatchObject({ kinds, stdout, status: kinds.length > 0 ? 66 : 0 });
});
