// The options of a run, as the command line and the API give them, and their checking.

import { availableParallelism } from "node:os";
import { UserError } from "../base/user-error.ts";
import { CHECK_NAMES, type CheckName, DEFAULT_CHECKS } from "../checks/install.ts";
import { findRelease, RELEASES, type Release, releaseBefore } from "../hip/releases.ts";
import type { MachineOptions } from "../machine/machine.ts";
import { findModel, GPU_MODELS, MAX_GPUS } from "../machine/models.ts";
import type { ReportOptions } from "../report/reporter.ts";
import type { KernelFilter } from "./sieve.ts";
import type { Placement } from "./supervised.ts";

const MIB = 2 ** 20;
const MAX_SEED = 2 ** 32 - 1;
/** What a timer can wait. */
const MAX_SECONDS = 2_000_000;

/** Each is the command-line option of the same name. */
export interface RunOptions extends ReportOptions, Placement, KernelFilter {
  gpus?: number;
  gpu?: string;
  rocm?: string;
  check?: readonly (CheckName | "all" | "default" | "none")[];
  leakCheck?: boolean;
  seed?: number;
  schedules?: number;
  threads?: number;
  stopAtFirstError?: boolean;
  /** Both in seconds. */
  timeLimit?: number;
  deadlockGrace?: number;
  /** In MiB. */
  memoryLimit?: number;
}

export interface Settings {
  machine: MachineOptions;
  release?: Release;
  firstSeed: number;
  lastSeed: number;
}

function wholeNumber(option: string, value: number, least: number, most: number): number {
  if (Number.isInteger(value) && value >= least && value <= most) return value;
  throw new UserError(`--${option} must be a whole number from ${least} to ${most}`);
}

function checkSeconds(option: string, value: number | undefined): void {
  if (value === undefined || (value > 0 && value <= MAX_SECONDS)) return;
  throw new UserError(`--${option} must be a number of seconds, above 0 and at most ${MAX_SECONDS}`);
}

function named<T>(option: string, name: string | undefined, find: (name: string) => T | undefined, known: string[]) {
  const found = name === undefined ? undefined : find(name);
  if (name === undefined || found) return found;
  throw new UserError(`--${option} ${name} is not known; choose from ${[...new Set(known)].join(", ")}`);
}

function checksOf(names: readonly string[]): Set<string> {
  const groups = new Map<string, string[]>([
    ...CHECK_NAMES.map((check) => [check, [check]] as [string, string[]]),
    ["all", CHECK_NAMES],
    ["default", DEFAULT_CHECKS],
    ["none", []],
  ]);
  return new Set(names.flatMap((name) => named("check", name, (key) => groups.get(key), [...groups.keys()]) ?? []));
}

/** Throws a `UserError` that names the first bad option. */
export function settingsOf(options: RunOptions): Settings {
  const { gpus = 2, threads = Math.min(availableParallelism(), 64), seed = 0, schedules = 1, memoryLimit } = options;
  checkSeconds("time-limit", options.timeLimit);
  checkSeconds("deadlock-grace", options.deadlockGrace);
  wholeNumber("seed", seed, 0, MAX_SEED);
  // Seed 0 runs freely, so a failure under it could not be replayed.
  const firstSeed = schedules > 1 ? Math.max(seed, 1) : seed;
  wholeNumber("schedules", schedules, 1, MAX_SEED + 1 - Math.max(firstSeed, 1));
  const models = [...GPU_MODELS.map(({ id }) => id), ...GPU_MODELS.map(({ target }) => target)];
  const releases = RELEASES.map(({ name }) => name);
  return {
    machine: {
      gpus: wholeNumber("gpus", gpus, 1, MAX_GPUS),
      model: named("gpu", options.gpu, findModel, models),
      checks: checksOf(options.check ?? DEFAULT_CHECKS),
      deadlockGrace: options.deadlockGrace,
      memoryLimit: memoryLimit === undefined ? undefined : MIB * wholeNumber("memory-limit", memoryLimit, 1, 2 ** 24),
      leakCheck: options.leakCheck ?? false,
      threads: wholeNumber("threads", threads, 1, 256),
    },
    release: named("rocm", options.rocm, (name) => findRelease(name) ?? releaseBefore(name), releases),
    firstSeed,
    lastSeed: firstSeed + schedules - 1,
  };
}
