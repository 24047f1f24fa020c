// Runs the built hipsan command.
import { spawn } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Finding } from "../../src/report/finding.ts";
import { root } from "./compile.ts";

export const bin = join(root, "dist", "hipsan.js");

export interface Settings {
  env?: Record<string, string | undefined>;
  cwd?: string;
  input?: string | Uint8Array;
  /** Milliseconds after which hipsan is killed. */
  timeout?: number;
}

/** With `tuned` as its environment, a test runs the build that tuned/tune.ts describes. */
export interface Tuning {
  /** Even short kernels get the code that is compiled for speed, with rows. */
  hot?: boolean;
  /** How many compiled units a thread keeps. */
  compilations?: number;
  /** No routine serves any lane, which leaves the slow path as the reference. */
  lanesOnly?: boolean;
  /** Each thread adds a line for each launch, with how often it took each path. */
  pathsFile?: string;
}

export const tuned = (tuning: Tuning) => ({ TUNING: JSON.stringify(tuning) });
export const HOT = tuned({ hot: true });
export const LANES_ONLY = tuned({ lanesOnly: true });

export interface Ended {
  status: number | null;
  signal: string | null;
  stdout: string;
  stderr: string;
}

/** Starts any command of hipsan, for tests that act on it while it runs. */
export function start(args: string[], { env, cwd, input, timeout = 150_000 }: Settings = {}) {
  const child = spawn(process.execPath, [env?.TUNING ? join(root, "build", "tuned", "hipsan.js") : bin, ...args], {
    // Node reads those certificates at every start, and hipsan uses no network.
    env: { ...process.env, NODE_EXTRA_CA_CERTS: undefined, ...env },
    cwd,
    timeout,
    killSignal: "SIGKILL",
  });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) {
    child[name].setEncoding("utf8").on("data", (text) => {
      output[name] += text;
    });
  }
  child.stdin.on("error", () => {}).end(input);
  const ended = new Promise<Ended>((resolve, reject) => {
    child.on("error", reject).on("close", (status, signal) => resolve({ status, signal, ...output }));
  });
  /** Settles once standard output holds the text. */
  const printed = (text: string) =>
    new Promise<void>((resolve, reject) => {
      const look = () => output.stdout.includes(text) && resolve();
      child.stdout.on("data", look);
      look();
      ended.then(() => reject(new Error(`ended without printing ${text}: ${output.stderr}`)));
    });
  return { child, ended, printed };
}

export const hipsan = (args: string[], settings?: Settings): Promise<Ended> => start(args, settings).ended;

export interface Ran extends Ended {
  findings: Finding[];
  errors: Finding[];
  waveInstructions?: number;
}

/** `run([program, "argument"], { options: ["--gpus", "4"] })` gives the output and the JSON report's findings. */
export async function run(command: string[], settings: Settings & { options?: string[] } = {}): Promise<Ran> {
  const folder = mkdtempSync(join(tmpdir(), "hipsan-test-"));
  try {
    const report = join(folder, "report.json");
    const ended = await hipsan(["run", "--json", report, ...(settings.options ?? []), "--", ...command], settings);
    const { findings = [], waveInstructions } = existsSync(report) ? JSON.parse(readFileSync(report, "utf8")) : {};
    return { ...ended, findings, waveInstructions, errors: findings.filter(({ severity }) => severity === "error") };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** As `run`, and sums up how often each path was taken. */
export async function runCountingPaths(command: string[], options: string[], tuning: Tuning = {}) {
  const folder = mkdtempSync(join(tmpdir(), "hipsan-test-"));
  try {
    const pathsFile = join(folder, "paths");
    const ran = await run(command, { options, env: tuned({ ...tuning, pathsFile }) });
    const paths: Record<string, number> = {};
    for (const line of readFileSync(pathsFile, "utf8").trim().split("\n")) {
      for (const [name, count] of Object.entries<number>(JSON.parse(line))) paths[name] = (paths[name] ?? 0) + count;
    }
    return { ...ran, paths };
  } finally {
    rmSync(folder, { recursive: true });
  }
}
