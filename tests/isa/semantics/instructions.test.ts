import { OTHER_MODES, TARGETS, testTwins } from "./twins/twins.ts";

const named = (...names: string[]) => [...TARGETS, ...OTHER_MODES].filter(({ name }) => names.includes(name));

// Each target once; instructions.long.ts has every pairing.
testTwins("builtins/builtins.hip", 20, named("gfx906", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"), ["-O2"]);
testTwins("memory/memory.hip", 15, named("gfx90a", "gfx950", "gfx1030-wave64", "gfx1201"), ["-O2"]);
testTwins("maths/maths.hip", 147, named("gfx942", "gfx1100"), ["-O2"]);

const flushing = (variant) => ({ ...variant, flags: ["-fgpu-flush-denormals-to-zero"] });
testTwins("builtins/flushing.hip", 1, named("gfx90a", "gfx1030", "gfx1201").map(flushing), ["-O2"]);
