import { testRandomKernels } from "./random/compare.ts";

testRandomKernels(0, 8, 8);
