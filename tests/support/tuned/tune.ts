// What sets the tests' own build of hipsan apart. `Tuning` in ../run.ts says what it can be asked for.
import { appendFileSync } from "node:fs";
import { isMainThread } from "node:worker_threads";
import { CHECKS } from "../../../src/checks/install.ts";
import { Screen } from "../../../src/checks/lds/screen.ts";
import { reserveFields } from "../../../src/exec/access/layout.ts";
import { Cursor } from "../../../src/exec/routines/cursor.ts";
import { Transfers } from "../../../src/exec/routines/transfers.ts";
import { THRESHOLDS } from "../../../src/exec/thresholds.ts";
import { i32, i64 } from "../../../src/wasm/ops.ts";

const { hot, compilations, lanesOnly, pathsFile } = JSON.parse(process.env.TUNING ?? "{}");
const instrumentWith = (name, instrument) => CHECKS.set(name, { listen() {}, instrument });

if (hot) Object.assign(THRESHOLDS, { hotRuns: 0, wavesJudged: 64 });
if (compilations !== undefined) THRESHOLDS.compilations = compilations;

if (lanesOnly) {
  Screen.prototype.clears = () => false;
  instrumentWith("lanesOnly", () => ({ study: () => true, needsLanes: () => true, freeLds: () => i64.const(0) }));
}

if (pathsFile) {
  const counters = reserveFields("thread", {
    groups: 4,
    regular: 4,
    unrolled: 4,
    rowSteps: 4,
    hotSteps: 4,
    slowLanes: 4,
  });
  const count = (counter) => i32.store(counter, 0, i32.add(i32.load(counter), i32.const(1)));
  const countCalls = (prototype, method, counter) => {
    const original = prototype[method];
    prototype[method] = function (...args) {
      return [count(counter), original.apply(this, args)];
    };
  };
  countCalls(Transfers.prototype, "regular", counters.regular);
  countCalls(Cursor.prototype, "serveQuad", counters.unrolled);
  instrumentWith("paths", ({ arena: { i32: words } }) => ({
    groupStart: () => count(counters.groups),
    beforeAccess: ({ step }, { rows, hot }) => [
      rows ? count(counters.rowSteps) : [],
      hot && step.space !== "scalar" ? count(counters.hotSteps) : [],
    ],
    beginLane: () => void words[counters.slowLanes / 4]++,
    finish() {
      const counts = Object.fromEntries(Object.entries(counters).map(([name, at]) => [name, words[at / 4]]));
      for (const at of Object.values(counters)) words[at / 4] = 0;
      appendFileSync(
        pathsFile,
        `${JSON.stringify({ ...counts, groupsOnWorkers: isMainThread ? 0 : counts.groups })}\n`,
      );
    },
  }));
}
