import { HOT } from "../support/run.ts";
import { describeBounds } from "./bounds.ts";
import { describeScenarios } from "./scenarios.ts";

for (const arch of ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201"]) {
  describeBounds(arch, arch === "gfx950" ? HOT : undefined);
  for (const level of ["-O2", "-O0"]) {
    describeScenarios("init", arch, level);
    describeScenarios("races", arch, level);
  }
}
