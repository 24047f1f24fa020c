import { UserError } from "../report/exit-status.ts";
import type { Report } from "../report/finding.ts";
import { Reporter, type TextOutput } from "../report/reporter.ts";
import { type RunOptions, settingsOf } from "./options.ts";
import { Session } from "./session.ts";

export interface RunResult {
  /** What `hipsan run` exits with. */
  status: number;
  report: Report;
}

export interface RunControls {
  /** Where the text report goes; standard error by default. */
  output?: TextOutput;
  /** Aborting acts as Ctrl-C does, and the run still gives its result. */
  signal?: AbortSignal;
}

/** Signals of this process that end the run, if any. */
export async function runWithSignals(
  command: readonly string[],
  options: RunOptions & RunControls,
  signals: readonly NodeJS.Signals[],
): Promise<RunResult> {
  if (!command[0]) throw new UserError("name a program to run");
  options.signal?.throwIfAborted();
  const settings = settingsOf(options);
  if (settings.seed !== 0 || settings.schedules !== 1) throw new UserError("seeded schedules are not implemented");
  const reporter = new Reporter(options, options.output);
  const session = new Session(command, options, settings, reporter);
  const interrupt = (signal: NodeJS.Signals): void => session.interrupt(signal);
  const abort = (): void => interrupt("SIGINT");
  for (const signal of signals) process.on(signal, interrupt);
  options.signal?.addEventListener("abort", abort);
  let status: number;
  let report: Report;
  try {
    status = await session.run();
  } finally {
    try {
      report = reporter.finish();
    } finally {
      for (const signal of signals) process.off(signal, interrupt);
      options.signal?.removeEventListener("abort", abort);
    }
  }
  return { status: reporter.exitStatus(status), report };
}

/** Runs a program, given with its arguments, and its child processes on virtual GPUs. Rejects on a bad option. */
export function run(command: readonly string[], options: RunOptions & RunControls = {}): Promise<RunResult> {
  return runWithSignals(command, options, []);
}
