import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { EXPORTS, entersAt, isInHip } from "../../src/hip/abi/exports.ts";
import { fuzzRuns } from "../support/fuzz.ts";
import { start } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { cc } from "./programs.ts";

const folder = scratchFolder();
const MAX_HEAP_MB = 500;
const CASES_A_RUN = 40;

const names = EXPORTS.filter((entry) => isInHip(entry, 7) && entersAt(entry) === "hipsan_enter").map(
  ({ name }) => name,
);

test.each(["calls", "bytes"])("random %s on the channel neither break hipsan nor the next process", async (mode) => {
  const fuzzer = cc("channel-fuzz.c", join(folder, mode), "-w", "-ldl");
  const { seed, numRuns } = fuzzRuns(1);
  for (let turn = 0; turn < numRuns; turn++) {
    const first = String(seed * 1e6 + turn * CASES_A_RUN);
    const report = join(folder, "report.json");
    const command = [fuzzer, mode, first, String(CASES_A_RUN), "libamdhip64.so.7", ...names];
    const env = { NODE_OPTIONS: `--max-old-space-size=${MAX_HEAP_MB}` };
    const ended = await start(["run", "--json", report, ...command], { env, cwd: folder }).ended;
    expect(ended.stderr.match(/internal error.*/g), `from seed ${first}`).toBeNull();
    expect(ended, `from seed ${first}`).toMatchObject({ stdout: "2 devices\n", signal: null });
    const symptom = mode === "calls" ? "hipErrorInvalidValue" : "has overwritten the memory through which it calls";
    expect(readFileSync(report, "utf8")).toContain(symptom);
  }
});
