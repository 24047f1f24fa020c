// The targets and wave sizes that models.test.ts leaves out.
import { HOT, LANES_ONLY } from "../support/run.ts";
import { testMemoryAndDots, testProducts } from "./models/suite.ts";
import { testTour } from "./tour.ts";

testMemoryAndDots(["gfx906", "gfx908", "gfx942", "gfx1030/64", "gfx1100"]);
testMemoryAndDots(["gfx90a", "gfx1030", "gfx1100/64", "gfx1201/64"], HOT);
testMemoryAndDots(["gfx942", "gfx1030", "gfx1201"], LANES_ONLY);
testProducts({ gfx908: 20, gfx942: 46, "gfx1100/64": 6, "gfx1201/64": 22 });
testTour([
  ...["gfx906", "gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"].flatMap((arch) =>
    ["-O0", "-O3"].map((level) => [arch, arch, level]),
  ),
  ...["gfx908", "gfx1101", "gfx1102", "gfx1150", "gfx1151", "gfx1200"].map((arch) => [arch, arch, "-O2"]),
  ["gfx9-generic", "gfx906", "-O2"],
  ["gfx10-3-generic", "gfx1030", "-O2"],
  ["gfx12-generic", "gfx1201", "-O2"],
]);
