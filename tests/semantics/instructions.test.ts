import { OTHER_MODES, TARGETS, testTwins } from "./twins/twins.ts";

testTwins("builtins/builtins.hip", 14, TARGETS, ["-O2"]);
