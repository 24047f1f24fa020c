// Builds and runs the benchmarks' programs.
import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import { namesInProc, readProc } from "../src/os/proc.ts";

export const here = resolve("bench");
export const scratch = mkdtempSync(join(tmpdir(), "hipsan-bench-"));
process.on("exit", () => rmSync(scratch, { recursive: true }));
export const HIPSAN = resolve("dist/hipsan.js");
export const ONE_THREAD = ["--threads", "1"];
const built = new Set<string>();
const ROUNDS = 5;
const SAMPLE_MS = 50;

export type Command = [file: string, args: string[]];
type Variables = Record<string, string>;

export function program(name: string, arch = "gfx942", ...flags: string[]): string {
  const path = join(scratch, [name, ...flags].join(""));
  if (!built.has(path)) {
    execFileSync("tools/hipcc", [arch, "-std=c++17", "-O2", "-g", join(here, `${name}.hip`), ...flags, "-o", path]);
  }
  built.add(path);
  return path;
}

export const underHipsan = (options: string[], ...command: (string | number)[]): Command => [
  process.execPath,
  [HIPSAN, "run", ...options, "--", ...command.map(String)],
];

/** Throws on a wrong result or a finding, since either fails the command. */
export function output([file, args]: Command, variables: Variables = {}): string {
  // Certificates slow the start of every Node process.
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: undefined, ...variables };
  return execFileSync(file, args, { encoding: "utf8", cwd: scratch, env, stdio: "pipe" }).trim();
}

export const bestOf = (times: number, measure: () => number): number =>
  Math.min(...Array.from({ length: times }, measure));

/** Takes the settings in turn, round after round, so that a busy neighbour slows them all alike. */
export function interleaved<Setting extends string, Result>(
  settings: readonly Setting[],
  measure: (setting: Setting) => Result,
): Record<Setting, Result[]> {
  const rounds = Array.from({ length: ROUNDS }, () => settings.map((setting) => measure(setting)));
  const columns = settings.map((setting, index) => [setting, rounds.map((round) => round[index])]);
  return Object.fromEntries(columns);
}

export function elapsedMs(command: Command): number {
  const start = performance.now();
  output(command);
  return performance.now() - start;
}

export const bareNodeMs = (): number => bestOf(10, () => elapsedMs([process.execPath, ["-e", "0"]]));

export interface Race {
  deviceMs: number;
  nativeMs: number;
  ratio: number;
  millionsPerSecond: number;
}

/** Runs one workload of a program that uses race.h, which takes the best of three. */
export function race({ options, env }: { options: string[]; env?: Variables }, ...command: (string | number)[]): Race {
  const report = join(scratch, "report.json");
  const row = output(underHipsan(["--json", report, ...options], ...command), env);
  const [, deviceMs, nativeMs] = row.split(" ").map(Number);
  const { waveInstructions } = JSON.parse(readFileSync(report, "utf8"));
  return { deviceMs, nativeMs, ratio: deviceMs / nativeMs, millionsPerSecond: waveInstructions / 3 / deviceMs / 1e3 };
}

function residentBytesOfTree(pid: string): number {
  const own = 1024 * Number(/^VmRSS:\s*(\d+)/m.exec(readProc(`${pid}/status`))?.[1] ?? 0);
  const children = namesInProc(`${pid}/task`).flatMap(
    (task) => readProc(`${pid}/task/${task}/children`).match(/\d+/g) ?? [],
  );
  return children.reduce((sum, child) => sum + residentBytesOfTree(child), own);
}

/** The most that all of a run's processes held together, sampled until the program has printed and waits. */
export async function peakBytes([file, args]: Command): Promise<number> {
  const child = spawn(file, args, { stdio: ["pipe", "pipe", "inherit"] });
  const ended = once(child, "exit");
  const printed = Promise.race([once(child.stdout, "data"), ended]);
  let peak = 0;
  for (let done: unknown = false; !done; ) {
    done = await Promise.race([printed, setTimeout(SAMPLE_MS, false)]);
    peak = Math.max(peak, residentBytesOfTree(String(child.pid)));
  }
  child.stdin.end();
  if ((await ended)[0] !== 0) throw new Error(`${args.join(" ")} failed`);
  return peak;
}
