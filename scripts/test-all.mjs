// Runs every long suite of the package in the working folder, or those named, side by side, and ends with one table.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createWriteStream, mkdirSync, readFileSync } from "node:fs";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { stripVTControlCharacters } from "node:util";

const LOGS = join("build", "test-all");

/** Most suites keep one core busy, and each may take some gigabytes. */
const AT_ONCE = Math.min(availableParallelism(), 4);
/** These use all cores, and some have time limits, so they come last and run alone. */
const ALONE = ["rocm", "wide", "cases"];
/**
 * These draw seeded inputs for as long as they are told to. At their own sizes they take longer than all the others.
 * @type {Record<string, Record<string, string> | undefined>}
 */
const SAMPLES = { random: { PROGRAMS: "250" }, fuzz: { FUZZ_SCALE: "10" } };

/** @typedef {{ suite: string, passed: boolean, tests: string, seconds: number }} Outcome */

/**
 * @param {string} suite
 * @returns {Promise<Outcome>}
 */
async function runSuite(suite) {
  const started = performance.now();
  const log = createWriteStream(join(LOGS, `${suite}.log`));
  const env = { ...SAMPLES[suite], ...process.env };
  const child = spawn("npm", ["run", `test:${suite}`], { env, stdio: ["ignore", "pipe", "pipe"] });
  let tail = "";
  for (const stream of [child.stdout, child.stderr]) {
    stream.setEncoding("utf8").on("data", (/** @type {string} */ text) => {
      log.write(text);
      tail = (tail + text).slice(-10_000);
    });
  }
  const [status] = await once(child, "close");
  log.end();
  // Vitest's count. A suite with a table of its own has none.
  const tests = [...stripVTControlCharacters(tail).matchAll(/^ +Tests +(.*) \(\d+\)$/gm)].at(-1)?.[1] ?? "";
  const seconds = Math.round((performance.now() - started) / 1000);
  console.log(`test:${suite} ${status === 0 ? "passed" : `failed:\n${tail}`}`);
  return { suite, passed: status === 0, tests: tests.replaceAll(" | ", ", "), seconds };
}

/** @type {{ scripts: Record<string, string> }} */
const { scripts } = JSON.parse(readFileSync("package.json", "utf8"));
const suites = Object.keys(scripts).flatMap((name) => /^test:(?!all$)(.+)/.exec(name)?.[1] ?? []);
const named = process.argv.slice(2);
const unknown = named.find((name) => !suites.includes(name));
if (unknown !== undefined) {
  console.error(`There is no suite named ${unknown}; choose from ${suites.join(", ")}.`);
  process.exit(2);
}

mkdirSync(LOGS, { recursive: true });
/** @type {Outcome[]} */
const outcomes = [];
const chosen = named.length > 0 ? named : suites;
const waiting = chosen.filter((suite) => !ALONE.includes(suite)).values();
await Promise.all(
  Array.from({ length: AT_ONCE }, async () => {
    for (const suite of waiting) outcomes.push(await runSuite(suite));
  }),
);
for (const suite of ALONE) if (chosen.includes(suite)) outcomes.push(await runSuite(suite));
outcomes.sort((a, b) => a.suite.localeCompare(b.suite));

console.log("\n| Suite | Result | Tests | Time |\n|---|---|---|---|");
for (const { suite, passed, tests, seconds } of outcomes) {
  const time = `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  console.log(`| test:${suite} | ${passed ? "passed" : "FAILED"} | ${tests} | ${time} |`);
}
const failed = outcomes.filter(({ passed }) => !passed).length;
console.log(`\n${outcomes.length - failed} of ${outcomes.length} suites passed. Their output is in ${LOGS}/.`);
process.exitCode = failed > 0 ? 1 : 0;
