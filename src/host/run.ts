import { UserError } from "../base/user-error.ts";
import { findRelease } from "../hip/releases.ts";
import type { Report } from "../report/finding.ts";
import { Reporter, type TextOutput } from "../report/reporter.ts";
import { inheritedDescriptors } from "./inherited.ts";
import { RepeatedInput } from "./input.ts";
import { type RunOptions, type Settings, settingsOf } from "./options.ts";
import { noteOnUnlisted } from "./release-in-use.ts";
import { Session } from "./session.ts";
import { Sieve } from "./sieve.ts";

export interface RunReport extends Report {
  /** How many instructions the waves of all kernels ran. */
  waveInstructions: number;
}

export interface RunResult {
  /** What `hipsan run` exits with. */
  status: number;
  report: RunReport;
}

export interface RunControls {
  /** Where the text report goes; standard error by default. */
  output?: TextOutput;
  /** Aborting acts as Ctrl-C does, and the run still gives its result. */
  signal?: AbortSignal;
}

/** Runs the program once for each schedule, until one fails. */
class Search {
  waveInstructions = 0;
  private session: Session | undefined;

  constructor(
    private readonly command: readonly string[],
    private readonly options: RunOptions & RunControls,
    private readonly settings: Settings,
    private readonly reporter: Reporter,
  ) {}

  readonly interrupt = (signal: NodeJS.Signals): void => this.session?.interrupt(signal);
  readonly passOn = (signal: NodeJS.Signals): void => this.session?.passOn(signal);

  /** Returns the status of the last schedule that ran. */
  async run(): Promise<number> {
    const { command, options, settings, reporter } = this;
    const { firstSeed, lastSeed } = settings;
    const isSearch = lastSeed > firstSeed;
    const stdin = options.stdio?.[0] ?? 0;
    const input = isSearch && stdin !== "ignore" ? new RepeatedInput(stdin) : undefined;
    const sieve = new Sieve(options);
    try {
      for (let seed = firstSeed; ; seed++) {
        this.session = new Session({ command, options, settings, reporter, sieve, input }, seed);
        const status = await this.session.run();
        this.waveInstructions += this.session.waveInstructions;
        if (!isSearch || this.session.wasInterrupted || !this.session.hasStarted) return status;
        if (status !== 0 || reporter.findings.some(({ severity }) => severity === "error")) {
          reporter.note(`the schedule with seed ${seed} failed; replay it with --seed ${seed}`);
          return status;
        }
        if (seed < lastSeed) continue;
        reporter.note(`the schedules with seeds ${firstSeed} to ${lastSeed} all passed`);
        return status;
      }
    } finally {
      input?.close();
      for (const note of sieve.notes()) reporter.note(note);
    }
  }
}

async function runSearch(
  command: readonly string[],
  options: RunOptions & RunControls,
  onStart: (search: Search) => void,
): Promise<RunResult> {
  if (!command[0]) throw new UserError("name a program to run");
  options.signal?.throwIfAborted();
  const settings = settingsOf(options);
  const reporter = new Reporter(options, options.output);
  const { rocm } = options;
  if (rocm && settings.release && !findRelease(rocm)) reporter.note(noteOnUnlisted(`ROCm ${rocm}`, settings.release));
  const search = new Search(command, options, settings, reporter);
  const abort = (): void => search.interrupt("SIGINT");
  onStart(search);
  options.signal?.addEventListener("abort", abort);
  let status: number;
  let report: RunReport;
  try {
    status = await search.run();
  } finally {
    options.signal?.removeEventListener("abort", abort);
    report = reporter.finish({ waveInstructions: search.waveInstructions });
  }
  return { status: reporter.exitStatus(status), report };
}

/** Runs a program, given with its arguments, and its child processes on virtual GPUs. Rejects on a bad option. */
export function run(command: readonly string[], options: RunOptions & RunControls = {}): Promise<RunResult> {
  return runSearch(command, options, () => {});
}

/** This process stands for the program, which gets its signals and descriptors. Returns the exit status. */
export async function runAsCommand(command: readonly string[], options: RunOptions): Promise<number> {
  const { status } = await runSearch(command, { ...options, descriptors: inheritedDescriptors() }, (search) => {
    for (const signal of ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"]) process.on(signal, search.interrupt);
    for (const signal of ["SIGUSR1", "SIGUSR2"]) process.on(signal, search.passOn);
  });
  return status;
}
