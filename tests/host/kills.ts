// Kills one process of a busy run at a random moment.
import { existsSync, mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { expect, vi } from "vitest";
import { fuzzRuns } from "../support/fuzz.ts";
import { start } from "../support/run.ts";
import { processesWith, scenarioProgram } from "./programs.ts";

const VICTIMS = ["hipsan", "supervisor", "program", "rank"] as const;

/** Ends when either of its two ranks does, as mpirun would. */
const LAUNCHER = `"$0" keep-busy & first=$!; "$0" keep-busy & second=$!
while kill -0 $first && kill -0 $second; do sleep 0.05; done; kill $first $second; exit 1`;

function childOf(pid: number | undefined): number | undefined {
  try {
    return Number.parseInt(readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8"), 10) || undefined;
  } catch {
    return undefined;
  }
}

async function killOnce(folder: string, program: string, depth: number, signal: string, moment: number) {
  mkdirSync(folder);
  const args = ["run", "--json", "report.json", "--html", "report.html", "sh", "-c", LAUNCHER, program];
  const { child, ended, printed } = start(args, { cwd: folder, env: { TMPDIR: folder }, timeout: 60_000 });
  // Half the kills fall in the start-up, and half among the calls.
  if (moment % 2) await printed("started");
  await sleep(moment);
  const find = () => Array.from({ length: depth }).reduce<number | undefined>(childOf, child.pid);
  process.kill(await vi.waitUntil(find, { timeout: 30_000, interval: 5 }), signal);
  const { status, stderr, ...ending } = await ended;

  const hipsanWasKilled = depth === 0 && ending.signal === signal;
  if (!hipsanWasKilled) expect(status ?? 0, stderr).toBeGreaterThan(0);
  expect(stderr).not.toContain("internal error");
  await vi.waitFor(() => expect(processesWith(program)).toEqual([]), { timeout: 10_000 });
  const report = join(folder, "report.json");
  if (!hipsanWasKilled) expect(readdirSync(folder).sort()).toEqual(["report.html", "report.json"]);
  if (existsSync(report)) expect(JSON.parse(readFileSync(report, "utf8")).version).toBe(1);
  expect(readdirSync(folder).filter((name) => !name.startsWith("report."))).toEqual([]);
}

export async function killAtRandom(folder: string, times: number) {
  const program = await scenarioProgram(folder);
  const moments = fc.sample(fc.noBias(fc.nat(400)), { seed: fuzzRuns(1).seed, numRuns: times });
  for (const [turn, moment] of moments.entries()) {
    const depth = turn % VICTIMS.length;
    // The supervisor outlasts any other signal on purpose.
    const signal = turn % 8 < 4 || depth === 1 ? "SIGKILL" : "SIGTERM";
    await killOnce(join(folder, String(turn)), program, depth, signal, moment).catch((error) => {
      error.message = `${signal} to the ${VICTIMS[depth]} after ${moment} ms: ${error.message}`;
      throw error;
    });
  }
}
