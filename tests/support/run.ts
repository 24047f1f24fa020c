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

/** An environment in which even short kernels get the code that is compiled for speed. */
export const HOT = { HIPSAN_ALL_CODE_HOT: "1" };

export interface Ended {
  status: number | null;
  signal: string | null;
  stdout: string;
  stderr: string;
}

/** Starts any command of hipsan, for tests that act on it while it runs. */
export function start(args: string[], { env, cwd, input, timeout = 150_000 }: Settings = {}) {
  const child = spawn(process.execPath, [bin, ...args], {
    env: { ...process.env, ...env },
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
