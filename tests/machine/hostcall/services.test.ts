import { test } from "vitest";
import { build, checkAssert, checkHeap, checkPrintf } from "./services.ts";

test("printf prints what the C library does", async () => checkPrintf(await build("gfx942")));
test("a failed assert names its thread and aborts the program", async () => checkAssert(await build("gfx942")));
test("malloc works, and large blocks are checked", async () => checkHeap(await build("gfx942")));

test.each([
  ["code object version 4, compressed", "gfx90a", "-mcode-object-version=4 --offload-compress"],
  ["code object version 6, in wave32", "gfx11-generic", "-O1"],
  ["buffered", "gfx942", "-mprintf-kind=buffered -DOWN_PRINTF_ALLOC"],
])("printf: %s", async (_, arch, flags) => checkPrintf(await build(arch, "-DNO_HEAP", ...flags.split(" "))));
