import "./tune.ts";
import "../../../src/cli/main.ts";
