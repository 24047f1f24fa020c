import { testRandomKernels } from "./random/compare.ts";

testRandomKernels(0, 16, 16);
