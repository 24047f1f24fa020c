// One execution of the program, on one machine.
import { constants } from "node:os";
import { getSystemErrorMap } from "node:util";
import { plural } from "../base/text.ts";
import { installChecks } from "../checks/install.ts";
import { Machine } from "../machine/machine.ts";
import { EXIT_CANNOT_RUN, isProgramError } from "../report/exit-status.ts";
import type { Finding } from "../report/finding.ts";
import type { Reporter, TextOutput } from "../report/reporter.ts";
import { Descriptors } from "./descriptors.ts";
import { shellStatus, signalName, signalOf } from "./fate.ts";
import type { RepeatedInput } from "./input.ts";
import { MainLoop } from "./main-loop.ts";
import type { RunOptions, Settings } from "./options.ts";
import { ProgressLine } from "./progress.ts";
import { Server } from "./server.ts";
import type { Sieve } from "./sieve.ts";
import { timeLimitFinding } from "./standing.ts";
import { type Ending, type Supervised, startSupervised } from "./supervised.ts";

const EXIT_NOT_EXECUTABLE = 126;
const EXIT_NOT_FOUND = 127;
/** How long a program has to act on Ctrl-C. */
const INTERRUPT_GRACE_MS = 3000;

/** What the schedules of one run have in common. */
export interface Plan {
  command: readonly string[];
  options: RunOptions & { output?: TextOutput };
  settings: Settings;
  reporter: Reporter;
  sieve: Sieve;
  input?: RepeatedInput;
}

export class Session {
  /** False if the program could not be started. */
  hasStarted = true;
  /** Set if hipsan, and not the program, decided when to end: the status for when no finding decides. */
  private stoppedWith: number | undefined;
  private readonly machine: Machine;
  private readonly loop: MainLoop;
  private readonly server: Server;
  private readonly progress: ProgressLine;
  private readonly timers: NodeJS.Timeout[] = [];
  private program: Supervised | undefined;
  private interruptedBy: NodeJS.Signals | undefined;
  private overtime: Promise<void> | undefined;
  private failure: unknown;

  constructor(
    private readonly plan: Plan,
    seed: number,
  ) {
    const { settings, options, sieve } = plan;
    const { note } = this;
    const seeded = { ...settings.machine, seed };
    this.machine = new Machine({ ...seeded, onFinding: (finding) => this.show(finding), onNote: note });
    installChecks(this.machine);
    sieve.watch(this.machine);
    this.progress = new ProgressLine(this.machine, options.output ?? process.stderr);
    this.loop = new MainLoop(this.machine);
    this.server = new Server(
      { machine: this.machine, release: settings.release, descriptors: new Descriptors() },
      { wake: this.loop.wake, note, fail: (error) => this.fail(error) },
    );
  }

  get waveInstructions(): number {
    return this.machine.engine.waveInstructions;
  }

  get wasInterrupted(): boolean {
    return this.interruptedBy !== undefined;
  }

  /** Returns the program's own status. However it ends, no process of the run is left. */
  async run(): Promise<number> {
    const { server, loop } = this;
    const running = loop.run(server).catch((error) => this.fail(error));
    let status = EXIT_CANNOT_RUN;
    try {
      const ending = await this.start().ended;
      await this.overtime;
      status = this.statusOf(ending);
    } finally {
      for (const timer of this.timers) clearTimeout(timer);
      // After a failure nothing runs the machine, so its processes cannot be waited for.
      await Promise.race([server.close(), running]);
      loop.stop();
      await running;
      this.progress.close();
      await this.machine.close();
    }
    if (this.failure) throw this.failure;
    return status;
  }

  passOn(signal: NodeJS.Signals): void {
    this.program?.signal(signal);
  }

  /** Passes a signal on. A program that is still there after a while, or after a second one, is killed. */
  interrupt(signal: NodeJS.Signals): void {
    const kill = (): void => this.stop(128 + constants.signals[signal]);
    if (this.interruptedBy) {
      kill();
      return;
    }
    this.interruptedBy = signal;
    this.server.expectsDeaths = true;
    this.passOn(signal);
    this.timers.push(setTimeout(kill, INTERRUPT_GRACE_MS).unref());
  }

  private start(): Supervised {
    const { command, options, reporter, input } = this.plan;
    const onStarted = (pid: number): void => {
      this.server.mainPid = pid;
      this.machine.rootPid = pid;
      reporter.mainPid = pid;
    };
    this.program = startSupervised(command, this.server.socketName, options, input, onStarted);
    const { timeLimit } = options;
    if (timeLimit === undefined) return this.program;
    const expire = (): void => {
      this.overtime = this.stopOvertime(timeLimit).catch((error) => this.fail(error));
    };
    this.timers.push(setTimeout(expire, 1000 * timeLimit));
    return this.program;
  }

  private async stopOvertime(seconds: number): Promise<void> {
    this.server.expectsDeaths = true;
    this.show(await timeLimitFinding(this.machine, this.server.links, seconds));
    this.stop(EXIT_CANNOT_RUN);
  }

  private readonly note = (text: string): void => {
    this.progress.erase();
    this.plan.reporter.note(text);
  };

  private stop(status: number): void {
    this.stoppedWith ??= status;
    this.server.expectsDeaths = true;
    this.program?.signal("SIGKILL");
  }

  private fail(error: unknown): void {
    this.failure ??= error;
    this.stop(EXIT_CANNOT_RUN);
  }

  private show(finding: Finding): void {
    const { sieve, reporter, options } = this.plan;
    if (this.stoppedWith !== undefined || !sieve.admits(finding)) return;
    const test = this.server.links.find(({ pid }) => pid === finding.process?.pid)?.currentTest();
    if (test) finding.notes = [...(finding.notes ?? []), `during the test ${test}`];
    this.progress.erase();
    if (reporter.add(finding) && options.stopAtFirstError && isProgramError(finding)) {
      this.note("stopped the program at its first error");
      this.stop(EXIT_CANNOT_RUN);
    }
  }

  private statusOf({ waitStatus, failure, stragglers }: Ending): number {
    const { reporter, command } = this.plan;
    this.progress.erase();
    if (failure !== undefined) {
      this.hasStarted = false;
      const reason = getSystemErrorMap().get(-failure)?.[1] ?? `error ${failure}`;
      reporter.note(`cannot run ${command[0]}: ${reason}`);
      return failure === constants.errno.ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
    }
    if (this.interruptedBy) reporter.note(`interrupted by ${this.interruptedBy}; the findings are those up to then`);
    if (this.stoppedWith !== undefined) return this.stoppedWith;
    if (waitStatus === undefined) {
      reporter.note(`the process that watched over ${command[0]} was killed, and the program with it`);
      return EXIT_CANNOT_RUN;
    }
    if (!this.interruptedBy) {
      if (signalOf(waitStatus)) reporter.note(`${command[0]} was killed by ${signalName(signalOf(waitStatus))}`);
      if (stragglers > 0)
        reporter.note(`killed ${plural(stragglers, "background job")} that ${command[0]} left running`);
      if (this.server.connections === 0) reporter.note(`${command[0]} never called HIP, so nothing was checked`);
    }
    return shellStatus(waitStatus);
  }
}
