import { widened } from "../../support/breadth.ts";
import { OTHER_MODES, TARGETS, testTwins } from "./twins/twins.ts";

const named = (...names: string[]) => [...TARGETS, ...OTHER_MODES].filter(({ name }) => names.includes(name));

// Each target once; instructions.long.ts has every pairing.
testTwins(
  "builtins/builtins.hip",
  20,
  widened(named("gfx950", "gfx1100", "gfx1201"), named("gfx906", "gfx942", "gfx1030")),
  ["-O2"],
);
testTwins("memory/memory.hip", 15, widened(named("gfx90a", "gfx1030-wave64"), named("gfx950", "gfx1201")), ["-O2"]);
testTwins("maths/maths.hip", 147, widened(named("gfx942"), named("gfx1100")), ["-O2"]);

const flushing = (variant) => ({ ...variant, flags: ["-fgpu-flush-denormals-to-zero"] });
testTwins("builtins/flushing.hip", 1, named("gfx90a", "gfx1030", "gfx1201").map(flushing), ["-O2"]);
