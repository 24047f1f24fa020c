// With ROCm 6.4's device libraries in place of Debian's.
import { test } from "vitest";
import { newerDeviceLibraries } from "../../support/conda.ts";
import { build, checkAssert, checkHeap, checkPrintf } from "./services.ts";

const libraries = newerDeviceLibraries();

test.each(["gfx942", "gfx1201"])("printf, assert and malloc on %s", async (arch) => {
  const program = await build(arch, libraries);
  for (const check of [checkPrintf, checkAssert, checkHeap]) await check(program);
});

test("buffered printf", async () => checkPrintf(await build("gfx942", libraries, "-mprintf-kind=buffered")));
