// One suite on one GPU model: what a suite's file is given to choose its sample, run it and record the outcome.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { closeSync, existsSync, mkdirSync, openSync, readFileSync, rmSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import type { Finding } from "../../src/report/finding.ts";

export type Verdict = "passed" | "failed" | "skipped" | "unfinished";

export interface Suite {
  name: string;
  packages: string[];
  /** An Instinct and a Radeon model that Debian's build has code for. */
  gpus: string[];
  run(trial: Trial): Promise<void>;
}

export interface Settings {
  seed: number;
  /** How many cases of each function. */
  cases: number;
  /** Only the functions whose names match. */
  only: RegExp;
  minutes: number;
  /** The command's file, and more options for `hipsan run`. */
  hipsan: string;
  options: string[];
  logs: string;
}

export interface Ran {
  /** Both streams, as they came. */
  output: string;
  /** The program's own, whatever was found. */
  status: number | null;
  isLate: boolean;
  findings: Finding[];
}

export interface Placement {
  env?: Record<string, string>;
  gpus?: number;
  /** More options for `hipsan run`. */
  options?: string[];
}

/** Keeps downloads and compiled kernels from one run to the next. */
export function cachePath(name: string): string {
  const path = join(homedir(), ".cache/hipsan-tests", name);
  mkdirSync(dirname(path), { recursive: true });
  return path;
}

/** The reference results are computed on the CPU, where more threads would only spin beside hipsan. */
const ONE_THREAD = { OMP_NUM_THREADS: "1", OPENBLAS_NUM_THREADS: "1" };

export class Trial {
  readonly verdicts = new Map<string, Verdict>();
  /** The failed cases that a known bug of the library's accounts for. */
  readonly spoilt = new Set<string>();
  readonly findings: Finding[] = [];
  readonly folder: string;
  private readonly started = Date.now();
  private commands = 0;

  constructor(
    readonly suite: Suite,
    readonly gpu: string,
    readonly settings: Settings,
  ) {
    this.folder = join(settings.logs, `${suite.name}-${gpu}`);
    rmSync(this.folder, { recursive: true, force: true });
    mkdirSync(this.folder, { recursive: true });
  }

  get seconds(): number {
    return (Date.now() - this.started) / 1000;
  }

  casesThat(verdict: Verdict): string[] {
    return [...this.verdicts].flatMap(([name, own]) => (own === verdict ? name : []));
  }

  /** Depends on the seed and the key alone, so a narrower run repeats a wider one's choices. */
  shuffled<T>(key: string, items: readonly T[]): T[] {
    const rank = (at: number): string => createHash("md5").update(`${this.settings.seed} ${key} ${at}`).digest("hex");
    const ranked = items.map((item, at) => ({ item, rank: rank(at) }));
    return ranked.sort((a, b) => (a.rank < b.rank ? -1 : 1)).map(({ item }) => item);
  }

  pick<T>(key: string, items: readonly T[]): T {
    return this.shuffled(key, items)[0];
  }

  /** Some cases of each function: first one of each, then the second of each. */
  sample<T>(items: readonly T[], functionOf: (item: T) => string): T[] {
    const groups = [...groupBy(items, functionOf)].filter(([name]) => this.settings.only.test(name));
    const chosen = groups.map(([name, group]) => this.shuffled(name, group));
    return Array.from({ length: this.settings.cases }, (_, round) => chosen.flatMap((it) => it[round] ?? [])).flat();
  }

  /** Runs a command in the root, without hipsan. */
  async inRoot(command: string[], env: Record<string, string> = {}): Promise<Pick<Ran, "output" | "status">> {
    const log = join(this.folder, `${++this.commands}.log`);
    const fd = openSync(log, "w");
    const child = spawn("scripts/rocm", command, {
      // Trials run side by side, and rocblas-test draws the same names for its temporary files in each.
      env: { ...process.env, ...ONE_THREAD, TMPDIR: this.folder, ...env },
      stdio: ["ignore", fd, fd],
    });
    closeSync(fd);
    const status = await new Promise<number | null>((resolve, reject) =>
      child.on("error", reject).on("close", resolve),
    );
    return { output: readFileSync(log, "utf8"), status };
  }

  /** Runs a command under hipsan for the time that is left, and keeps its findings. */
  async run(command: string[], placement: Placement = {}): Promise<Ran> {
    const left = 60 * this.settings.minutes - this.seconds;
    if (left < 1) return { output: "", status: null, isLate: true, findings: [] };
    const ran = await this.runFor(left, command, placement);
    this.findings.push(...ran.findings);
    return ran;
  }

  async runFor(seconds: number, command: string[], { env, gpus = 1, options = [] }: Placement): Promise<Ran> {
    const { hipsan, options: common } = this.settings;
    const report = join(this.folder, `${this.commands + 1}.json`);
    const machine = ["--gpu", this.gpu, "--gpus", `${gpus}`, "--time-limit", `${seconds}`, "--json", report];
    const ran = await this.inRoot(["node", hipsan, "run", ...machine, ...common, ...options, "--", ...command], env);
    const all: Finding[] = existsSync(report) ? JSON.parse(readFileSync(report, "utf8")).findings : [];
    const findings = all.filter(({ kind }) => kind !== "time-limit");
    return { ...ran, findings, isLate: findings.length < all.length };
  }

  /** A command that is one case. */
  async runCase(command: string[], judge: (output: string) => Verdict, placement?: Placement): Promise<void> {
    const { output, isLate } = await this.run(command, placement);
    this.verdicts.set(command.join(" ").replace(/^\S*\//, ""), isLate ? "unfinished" : judge(output));
  }
}

export function groupBy<T>(items: readonly T[], keyOf: (item: T) => string): Map<string, T[]> {
  const groups = new Map<string, T[]>();
  for (const item of items) {
    const key = keyOf(item);
    groups.get(key)?.push(item) ?? groups.set(key, [item]);
  }
  return groups;
}

/** The items that weigh at most `limit`; or for a function that has none, its lightest. */
export function lightest<T>(items: T[], functionOf: (item: T) => string, weigh: (item: T) => number, limit: number) {
  return [...groupBy(items, functionOf).values()].flatMap((group) => {
    const bound = Math.max(
      limit,
      group.reduce((least, item) => Math.min(least, weigh(item)), Infinity),
    );
    return group.filter((item) => weigh(item) <= bound);
  });
}

/** A rough size of a case, from the text that describes it. */
export const productOf = (text: string): number =>
  (text.match(/(?<![\w.])\d+(?![\w.])/g) ?? []).reduce((product, digits) => product * Math.max(1, Number(digits)), 1);
