// One execution of the program, on one machine.
import { constants } from "node:os";
import { getSystemErrorMap } from "node:util";
import { installChecks } from "../checks/install.ts";
import { Machine } from "../machine/machine.ts";
import { EXIT_CANNOT_RUN, isProgramError } from "../report/exit-status.ts";
import type { Finding } from "../report/finding.ts";
import type { Reporter } from "../report/reporter.ts";
import { plural } from "../report/wording.ts";
import { Descriptors } from "./descriptors.ts";
import { shellStatus, signalName, signalOf } from "./fate.ts";
import { MainLoop } from "./main-loop.ts";
import type { RunOptions, Settings } from "./options.ts";
import { Server } from "./server.ts";
import { type Ending, type Supervised, startSupervised } from "./supervised.ts";

const EXIT_NOT_EXECUTABLE = 126;
const EXIT_NOT_FOUND = 127;
/** How long a program has to act on Ctrl-C. */
const INTERRUPT_GRACE_MS = 3000;

export class Session {
  /** Set if hipsan, and not the program, decided when to end: the status for when no finding decides. */
  stoppedWith: number | undefined;
  private readonly machine: Machine;
  private readonly loop: MainLoop;
  private readonly server: Server;
  private readonly timers: NodeJS.Timeout[] = [];
  private program: Supervised | undefined;
  private interruptedBy: NodeJS.Signals | undefined;
  private failure: unknown;

  constructor(
    private readonly command: readonly string[],
    private readonly options: RunOptions,
    settings: Settings,
    private readonly reporter: Reporter,
  ) {
    const note = (text: string): void => reporter.note(text);
    this.machine = new Machine({ ...settings.machine, onFinding: (finding) => this.show(finding), onNote: note });
    installChecks(this.machine);
    this.loop = new MainLoop(this.machine);
    this.server = new Server(
      { machine: this.machine, release: settings.release, descriptors: new Descriptors() },
      { wake: this.loop.wake, note, fail: (error) => this.fail(error) },
    );
  }

  get wasInterrupted(): boolean {
    return this.interruptedBy !== undefined;
  }

  /** Returns the program's own status. However it ends, no process of the run is left. */
  async run(): Promise<number> {
    const { server, loop, reporter } = this;
    const running = loop.run(server).catch((error) => this.fail(error));
    let status = EXIT_CANNOT_RUN;
    try {
      this.program = startSupervised(this.command, server.socketName, this.options, (pid) => {
        server.mainPid = pid;
        reporter.mainPid = pid;
      });
      status = this.statusOf(await this.program.ended);
    } finally {
      for (const timer of this.timers) clearTimeout(timer);
      // After a failure nothing runs the machine, so its processes cannot be waited for.
      await Promise.race([server.close(), running]);
      loop.stop();
      await running;
      await this.machine.close();
    }
    if (this.failure) throw this.failure;
    return status;
  }

  /** Passes a signal on. A program that is still there after a while, or after a second one, is killed. */
  interrupt(signal: NodeJS.Signals): void {
    const kill = (): void => this.stop(128 + constants.signals[signal]);
    if (this.interruptedBy) {
      kill();
      return;
    }
    this.interruptedBy = signal;
    this.expectDeaths();
    this.program?.signal(signal);
    this.timers.push(setTimeout(kill, INTERRUPT_GRACE_MS).unref());
  }

  private expectDeaths(): void {
    this.server.expectsDeaths = true;
    // What a program had no chance to free is no leak.
    this.machine.options.leakCheck = false;
  }

  private stop(status: number): void {
    this.stoppedWith ??= status;
    this.expectDeaths();
    this.program?.signal("SIGKILL");
  }

  private fail(error: unknown): void {
    this.failure ??= error;
    this.stop(EXIT_CANNOT_RUN);
  }

  private show(finding: Finding): void {
    if (this.stoppedWith !== undefined || !this.reporter.add(finding)) return;
    if (this.options.stopAtFirstError && isProgramError(finding)) {
      this.reporter.note("stopped the program at its first error");
      this.stop(EXIT_CANNOT_RUN);
    }
  }

  private statusOf({ waitStatus, failure, stragglers }: Ending): number {
    const { reporter, command } = this;
    if (failure !== undefined) {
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
