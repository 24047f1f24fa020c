// A time limit or a signal ends the run with a whole report, even when hipsan's main thread never comes back.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { start } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { processesWith, scenarioProgram } from "./programs.ts";

const folder = scratchFolder();
let program: string;
beforeAll(async () => {
  program = await scenarioProgram(folder);
});

function startIn(name: string, args: string[], env: Record<string, string>) {
  const cwd = join(folder, name);
  mkdirSync(cwd, { recursive: true });
  const running = start(["run", "--json", "report.json", "--sarif", "report.sarif", ...args], { cwd, env });
  return { ...running, saved: (file: string) => JSON.parse(readFileSync(join(cwd, file), "utf8")) };
}

/** Once it has shown a finding, hipsan's main thread does this for ever. */
function stuckIn(statement: string) {
  const hook = join(folder, `${statement.length}.cjs`);
  writeFileSync(
    hook,
    `const write = process.stderr.write.bind(process.stderr);
     if (process.argv[2] === "run") process.stderr.write = (text) => {
       setImmediate(() => { console.log("stuck"); ${statement} });
       return write(text);
     };`,
  );
  return { NODE_OPTIONS: `--require ${JSON.stringify(hook)}` };
}

test("SIGTERM is answered from a loop that never ends", async () => {
  const { child, printed, ended, saved } = startIn("loop", [program, "overrun", "pause"], stuckIn("for (;;);"));
  await printed("stuck");
  child.kill("SIGTERM");
  const { status, stderr } = await ended;
  expect(status).toBe(66);
  expect(stderr.match(/error\[out-of-bounds\]/g)).toHaveLength(1);
  expect(stderr).toMatch(/interrupted by SIGTERM.*\nhipsan: 1 error/);
  expect(saved("report.json")).toMatchObject({ findings: [{ kind: "out-of-bounds", count: 1 }] });
  expect(saved("report.sarif").runs[0].results).toHaveLength(1);
  await expect.poll(() => processesWith(program), { timeout: 20_000 }).toEqual([]);
});

test("the time limit is answered from a wait that never ends", async () => {
  const wait = "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0);";
  const args = ["--time-limit", "2", "sh", "-c", `sh -c '"$0" clean crash' "$0"; sleep 1000`, program];
  const { ended, saved } = startIn("wait", args, stuckIn(wait));
  expect((await ended).status).toBe(125);
  expect(saved("report.json").findings).toMatchObject([{ kind: "time-limit" }]);
});

test("a symbolizer that hangs costs the finding its lines, and no more", { retry: 3 }, async () => {
  const tool = join(folder, "slow-symbolizer");
  writeFileSync(tool, `#!/bin/sh\nkill -TERM $PPID\nexec sleep 1000\n`, { mode: 0o755 });
  const { ended, saved } = startIn("symbolizer", [program, "overrun", "pause"], { HIPSAN_SYMBOLIZER: tool });
  expect((await ended).status).toBe(66);
  const [{ kind, sites }] = saved("report.json").findings;
  expect([kind, sites[0].frames[0].function]).toEqual(["out-of-bounds", "overrun(int*)"]);
});
