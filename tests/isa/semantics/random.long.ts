// `npm run test:random`. FIRST_SEED and PROGRAMS pick other programs.
import { testRandomKernels } from "./random/compare.ts";

testRandomKernels(Number(process.env.FIRST_SEED ?? 0), Number(process.env.PROGRAMS ?? 2000), 250);
