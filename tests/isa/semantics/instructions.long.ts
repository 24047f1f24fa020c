// `npm run test:instructions`.
import { GENERIC_TARGETS, OTHER_MODES, TARGETS, testTwins } from "./twins/twins.ts";

const ALL = [...TARGETS, ...OTHER_MODES];
testTwins("builtins/builtins.hip", 20, ALL, ["-O2"]);
testTwins("memory/memory.hip", 15, ALL, ["-O2"]);
testTwins("maths/maths.hip", 147, [...ALL, ...GENERIC_TARGETS], ["-O2"]);
