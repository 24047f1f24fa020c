// All of the largest body of GPU code in Debian, through the decoder and the JIT.
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { compareWithObjdump, LIBRARIES } from "./listing.ts";
import { translateLibrary } from "./translate.ts";

const LIBRARY = join(LIBRARIES, "librocsparse.so.0");

describe.for(["gfx90a", "gfx1030"])("rocSPARSE for %s", (processor) => {
  test("is decoded as llvm-objdump decodes it", async () => {
    const { instructions, disagreements } = await compareWithObjdump(LIBRARY, processor);
    expect(disagreements).toEqual([]);
    expect(instructions).toBeGreaterThan(6_600_000);
  });

  test("becomes valid WebAssembly, with no instruction unsupported", () => {
    const totals = translateLibrary(LIBRARY, processor);
    expect(totals).toMatchObject({ kernels: 12_591, unsupported: new Set() });
  });
});
