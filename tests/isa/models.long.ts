// The targets and wave sizes that models.test.ts leaves out.
import { testMemoryAndDots, testProducts } from "./models/suite.ts";

testMemoryAndDots(["gfx906", "gfx90a", "gfx942", "gfx1030", "gfx1030/64", "gfx1100", "gfx1100/64", "gfx1201/64"]);
testProducts({ gfx942: 46, "gfx1100/64": 6, "gfx1201/64": 22 });
