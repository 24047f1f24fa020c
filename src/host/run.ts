import { UserError } from "../base/user-error.ts";
import { findRelease } from "../hip/releases.ts";
import { EXIT_CANNOT_RUN } from "../report/exit-status.ts";
import type { Report } from "../report/finding.ts";
import { Reporter } from "../report/reporter.ts";
import { RepeatedInput } from "./input.ts";
import { type RunOptions, type Settings, settingsOf } from "./options.ts";
import { noteOnUnlisted } from "./release-in-use.ts";
import { type Plan, Session } from "./session.ts";
import { Sieve } from "./sieve.ts";
import type { Standby } from "./standby.ts";
import { startSupervised } from "./supervised.ts";

export interface RunReport extends Report {
  /** How many instructions the waves of all kernels ran. */
  waveInstructions: number;
}

export interface RunResult {
  /** What `hipsan run` exits with. */
  status: number;
  report: RunReport;
}

/** Runs the program once for each schedule, until one fails. */
export class Search {
  standby: Standby | undefined;
  private waveInstructions = 0;
  private session: Session | undefined;
  private readonly settings: Settings;

  /** Throws a `UserError` for a bad option. Without `launch`, the program is a child of this process. */
  constructor(
    private readonly command: readonly string[],
    private readonly options: RunOptions,
    readonly reporter = new Reporter(options),
    private readonly launch?: Plan["launch"],
  ) {
    if (!command[0]) throw new UserError("name a program to run");
    this.settings = settingsOf(options);
    const { release } = this.settings;
    const { rocm } = options;
    if (rocm && release && !findRelease(rocm)) reporter.note(noteOnUnlisted(`ROCm ${rocm}`, release));
  }

  readonly interrupt = (signal: NodeJS.Signals): void => this.session?.interrupt(signal);
  readonly passOn = (signal: NodeJS.Signals): void => this.session?.passOn(signal);

  /** Writes the report however the run ends. */
  async run(): Promise<RunResult> {
    let status = EXIT_CANNOT_RUN;
    let report: RunReport;
    try {
      status = await this.trySchedules();
    } finally {
      this.standby?.startReporting();
      try {
        report = this.reporter.finish({ waveInstructions: this.waveInstructions });
        status = this.reporter.exitStatus(status);
      } finally {
        this.standby?.finishReporting(status);
      }
    }
    return { status, report };
  }

  /** Returns the status of the last schedule that ran. */
  private async trySchedules(): Promise<number> {
    const { command, options, settings, reporter, standby } = this;
    const { firstSeed, lastSeed } = settings;
    const isSearch = lastSeed > firstSeed;
    const stdin = options.stdio?.[0] ?? 0;
    const input = isSearch && stdin !== "ignore" ? new RepeatedInput(stdin) : undefined;
    const launch: Plan["launch"] =
      this.launch ?? ((socketName, watcher) => startSupervised(command, socketName, options, input, watcher));
    const sieve = new Sieve(options);
    try {
      for (let seed = firstSeed; ; seed++) {
        this.session = new Session({ command, options, settings, reporter, sieve, launch, standby }, seed);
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
