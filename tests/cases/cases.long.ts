import { describe, test } from "vitest";
import { CASES, checkCase, suits } from "./cases.ts";

describe.each(["gfx942", "gfx90a", "gfx950", "gfx908", "gfx1030", "gfx1100", "gfx1151", "gfx1201"])("%s", (arch) => {
  describe.each(["-O2", "-O0"])("%s", (level) => {
    test.concurrent.each(CASES.filter((name) => suits(name, arch)))("%s", (name) => checkCase(name, arch, level));
  });
});
