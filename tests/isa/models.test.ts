// models.long.ts has the other targets.
import { HOT } from "../support/run.ts";
import { testMemoryAndDots, testProducts } from "./models/suite.ts";
import { testTour } from "./tour.ts";

testMemoryAndDots(["gfx950"], HOT);
testMemoryAndDots(["gfx1201"]);
testProducts({ gfx90a: 27, gfx950: 66, gfx1100: 6, gfx1201: 22 });
testTour([
  ["gfx9-4-generic", "gfx942", "-O2"],
  ["gfx11-generic", "gfx1100", "-O2"],
]);
