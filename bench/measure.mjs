// Builds and runs the benchmarks' programs.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const here = fileURLToPath(new URL(".", import.meta.url));
export const scratch = mkdtempSync(join(tmpdir(), "hipsan-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));
const hipsan = join(here, "..", "dist", "hipsan.js");
const built = new Map();
const SAMPLE_MS = 50;

export function program(name, arch = "gfx942", ...flags) {
  if (!built.has(name)) {
    built.set(name, join(scratch, name));
    const args = [arch, "-std=c++17", "-O2", "-g", join(here, `${name}.hip`), ...flags, "-o", built.get(name)];
    execFileSync(join(here, "..", "tools", "hipcc"), args);
  }
  return built.get(name);
}

export const underHipsan = (options, ...command) => [
  process.execPath,
  [hipsan, "run", ...options, "--", ...command.map(String)],
];

/** Throws on a wrong result or a finding, since either fails the command. */
export const output = ([file, args]) => execFileSync(file, args, { encoding: "utf8", cwd: scratch }).trim();

export const bestOf = (times, measure) => Math.min(...Array.from({ length: times }, measure));

export function elapsedMs(command) {
  const start = performance.now();
  output(command);
  return performance.now() - start;
}

/** Runs one workload of a program that uses race.h, which takes the best of three. */
export function race(options, ...command) {
  const report = join(scratch, "report.json");
  const row = output(underHipsan(["--json", report, ...options], ...command));
  const [, deviceMs, nativeMs] = row.split(" ").map(Number);
  const { waveInstructions } = JSON.parse(readFileSync(report, "utf8"));
  return { deviceMs, nativeMs, ratio: deviceMs / nativeMs, millionsPerSecond: waveInstructions / 3 / deviceMs / 1e3 };
}

function residentBytesOfTree(pid) {
  const own = 1024 * /^VmRSS:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "utf8"))[1];
  const children = readdirSync(`/proc/${pid}/task`).flatMap(
    (task) => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").match(/\d+/g) ?? [],
  );
  return children.reduce((sum, child) => sum + residentBytesOfTree(child), own);
}

/** The most that all of a run's processes held together, sampled until the program has printed and waits. */
export async function peakBytes([file, args]) {
  const child = spawn(file, args, { stdio: ["pipe", "pipe", "inherit"] });
  const ended = once(child, "exit");
  const printed = Promise.race([once(child.stdout, "data"), ended]);
  let peak = 0;
  for (let done = false; !done; ) {
    done = await Promise.race([printed, setTimeout(SAMPLE_MS, false)]);
    peak = Math.max(peak, residentBytesOfTree(child.pid));
  }
  child.stdin.end();
  if ((await ended)[0] !== 0) throw new Error(`${args.join(" ")} failed`);
  return peak;
}

export const geometricMean = (values) =>
  Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);
