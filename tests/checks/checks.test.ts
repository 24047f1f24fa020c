// `npm run test:checks` runs these on every target, optimised and not.
import { describeScenarios } from "./scenarios.ts";

describeScenarios("init", "gfx942", "-O2");
// Here atomic stores, and all atomic accesses within a block, are plain instructions.
describeScenarios("races", "gfx90a", "-O2");
