import "./tune.ts";
import "../../../src/checks/worker.ts";
