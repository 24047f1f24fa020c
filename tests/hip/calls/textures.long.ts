import { test } from "vitest";
import { HOT } from "../../support/run.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { checkTextures } from "./textures.ts";

const folder = scratchFolder();

test.each(["gfx906", "gfx908", "gfx90a", "gfx1030", "gfx1100", "gfx1151", "gfx1201"])(
  "textures on %s",
  async (arch) => {
    await checkTextures(folder, arch);
    await checkTextures(folder, arch, HOT);
  },
);
