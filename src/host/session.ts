// One execution of the program, on one machine.
import { installChecks } from "../checks/install.ts";
import { hasWorkAhead } from "../machine/host-activity.ts";
import { Machine, type MachineOptions } from "../machine/machine.ts";
import { EXIT_CANNOT_RUN, isProgramError } from "../report/exit-status.ts";
import type { Finding } from "../report/finding.ts";
import type { Reporter, TextOutput } from "../report/reporter.ts";
import { Descriptors } from "./descriptors.ts";
import { tellEnding } from "./ending.ts";
import { graceMs, noteOnInterrupt, statusAfter } from "./grace.ts";
import { MainLoop } from "./main-loop.ts";
import type { RunOptions, Settings } from "./options.ts";
import { ProgressLine } from "./progress.ts";
import { PythonService } from "./python/service.ts";
import { Server } from "./server.ts";
import type { Sieve } from "./sieve.ts";
import type { Standby } from "./standby.ts";
import { overtimeFinding, runningLaunches, whereAllStand } from "./standing.ts";
import type { Ending, Supervised, Watcher } from "./supervised.ts";

/** How often the standby learns of counts that have grown, and of the kernels that run. */
const JOURNAL_MS = 500;

/** What the schedules of one run have in common. */
export interface Plan {
  command: readonly string[];
  options: RunOptions & { output?: TextOutput };
  settings: Settings;
  reporter: Reporter;
  sieve: Sieve;
  /** Starts the program, which reaches the machine through the socket. */
  launch(socketName: string, watcher: Watcher): Supervised;
  standby?: Standby;
}

export class Session {
  /** False if the program could not be started. */
  hasStarted = true;
  /** Set if hipsan, and not the program, decided when to end: the status for when no finding decides. */
  private stoppedWith: number | undefined;
  private readonly machine: Machine;
  private readonly loop: MainLoop;
  private readonly server: Server;
  private readonly python: PythonService;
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
    const suspicions: MachineOptions["suspicions"] = {
      suspect: (finding, outlook) => this.tell(() => plan.reporter.suspect(this.withTest(finding), outlook)),
      withdraw: (why) => this.tell(() => plan.reporter.withdraw(why)),
    };
    this.machine = new Machine({ ...seeded, onFinding: (finding) => this.show(finding), onNote: note, suspicions });
    installChecks(this.machine);
    sieve.watch(this.machine);
    this.progress = new ProgressLine(this.machine, options.output ?? process.stderr);
    this.loop = new MainLoop(this.machine);
    this.server = new Server(
      { machine: this.machine, release: settings.release, descriptors: new Descriptors() },
      { wake: this.loop.wake, note, fail: (error) => this.fail(error) },
    );
    this.python = new PythonService(this.server.socketName, {
      machine: this.machine,
      links: () => this.server.links,
      isHidden: (finding) => sieve.isFilteredOut(finding) || plan.reporter.isSuppressed(finding),
      note,
      fail: (error) => this.fail(error),
    });
  }

  get waveInstructions(): number {
    return this.machine.engine.waveInstructions;
  }

  get wasInterrupted(): boolean {
    return this.interruptedBy !== undefined;
  }

  /** Returns the program's own status. However it ends, no process that uses the machine is left. */
  async run(): Promise<number> {
    const { server, loop } = this;
    const running = loop.run(server).catch((error) => this.fail(error));
    let status = EXIT_CANNOT_RUN;
    // After a failure nothing runs the machine, so its processes cannot be waited for.
    const closeServer = (): Promise<void> => Promise.race([server.close(), running]);
    try {
      const ending = await this.startAndAwait().finally(closeServer);
      await this.overtime;
      status = this.statusOf(ending);
    } finally {
      for (const timer of this.timers) clearTimeout(timer);
      if (!this.overtime) this.plan.standby?.programEnded();
      this.python.close();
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
    const kill = (): void => {
      this.confirmSuspicion();
      this.stop(statusAfter(signal));
    };
    if (this.interruptedBy) {
      kill();
      return;
    }
    this.interruptedBy = signal;
    this.server.expectsDeaths = true;
    this.passOn(signal);
    this.timers.push(setTimeout(kill, graceMs(signal)).unref());
  }

  private async startAndAwait(): Promise<Ending> {
    const { options, reporter, launch, standby } = this.plan;
    const onStarted = (pid: number): void => {
      this.machine.roots.pids.add(pid);
      // The ranks of a job are all named.
      if (program.supervisorPid === undefined) return;
      this.server.mainPid = pid;
      reporter.mainPid = pid;
    };
    const isAtWork = (supervisor: number): boolean => hasWorkAhead(this.machine, supervisor);
    const program = launch(this.server.socketName, { onStarted, isAtWork });
    this.program = program;
    this.machine.roots.expectsMore = () => program.expectsMore === true;
    standby?.programStarted(program.supervisorPid);
    if (standby) this.timers.push(setInterval(this.keepJournal, JOURNAL_MS).unref());
    const { timeLimit } = options;
    const expire = (seconds: number): void => {
      this.overtime = this.stopOvertime(seconds).catch((error) => this.fail(error));
    };
    if (timeLimit !== undefined) this.timers.push(setTimeout(expire, 1000 * timeLimit, timeLimit));
    return program.ended;
  }

  private async stopOvertime(seconds: number): Promise<void> {
    this.server.expectsDeaths = true;
    this.confirmSuspicion();
    this.show(overtimeFinding(seconds, await whereAllStand(this.machine, this.server.links)));
    this.stop(EXIT_CANNOT_RUN);
  }

  private readonly keepJournal = (): void => this.plan.standby?.keep(runningLaunches(this.machine));

  /** Everything that changes the report goes through here. */
  private tell<T>(change: () => T): T {
    this.progress.erase();
    const result = change();
    this.keepJournal();
    return result;
  }

  private readonly note = (text: string): void => this.tell(() => this.plan.reporter.note(text));

  /** The run is being stopped, so a probable deadlock that still stands is an error. */
  private confirmSuspicion(): void {
    const { suspected } = this.plan.reporter;
    this.plan.reporter.withdraw();
    if (suspected && this.plan.sieve.admits(suspected)) this.tell(() => this.plan.reporter.add(suspected));
  }

  private withTest(finding: Finding): Finding {
    const test = this.server.links.find(({ pid }) => pid === finding.process?.pid)?.currentTest();
    if (test) finding.notes = [...(finding.notes ?? []), `during the test ${test}`];
    return finding;
  }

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
    const isStranded = [...this.machine.processes.values()].some(
      (it) => it.isStranded && it.pid === finding.process?.pid,
    );
    if (this.stoppedWith !== undefined || isStranded || !sieve.admits(finding)) return;
    const isShown = this.tell(() => reporter.add(this.withTest(finding)));
    if (isShown && options.stopAtFirstError && isProgramError(finding)) {
      this.note("stopped the program at its first error");
      this.stop(EXIT_CANNOT_RUN);
    }
  }

  private statusOf(ending: Ending): number {
    const { reporter, command } = this.plan;
    const { interruptedBy, stoppedWith } = this;
    this.progress.erase();
    this.hasStarted = ending.failure === undefined;
    if (interruptedBy) reporter.note(noteOnInterrupt(interruptedBy));
    if (stoppedWith !== undefined) return stoppedWith;
    const status = tellEnding(reporter, command[0], ending, interruptedBy !== undefined);
    const ranToItsEnd = this.hasStarted && ending.waitStatus !== undefined && !interruptedBy;
    if (ranToItsEnd && this.server.connections === 0) {
      reporter.note(`${command[0]} never called HIP, so nothing was checked`);
    } else if (ranToItsEnd && this.waveInstructions === 0 && !reporter.findings.some(isProgramError)) {
      reporter.note(`warning: ${command[0]} ran no kernel, so no GPU code was checked`);
    }
    return status;
  }
}
