// Keeps what a report needs in a journal, from which a fresh process writes it if this one is too busy to stop in time.
// native/standby.c decides that.
import { readFileSync, writeSync } from "node:fs";
import { createMemoryFile } from "../os/libc.ts";
import { bindStandby } from "../os/standby.ts";
import { EXIT_CANNOT_RUN } from "../report/exit-status.ts";
import type { ReportFile } from "../report/files.ts";
import type { Finding, Report, Site } from "../report/finding.ts";
import { Reporter } from "../report/reporter.ts";
import { signalName } from "./fate.ts";
import { noteOnInterrupt } from "./grace.ts";
import type { RunOptions } from "./options.ts";
import { overtimeFinding } from "./standing.ts";
import { removeOverlays } from "./sysfs/overlay.ts";

/** The journal has a line for each finding and then one of these, which the next entry overwrites. */
interface State extends Pick<RunOptions, "timeLimit" | "errorExitcode"> {
  report: Omit<Report, "findings">;
  counts: number[];
  files: ReportFile[];
  suspected?: Finding;
  mainPid?: number;
  running: Site[];
}

export class Standby {
  private readonly thread = bindStandby();
  private readonly journal = createMemoryFile("journal");
  private findingsKept = 0;
  private end = 0;

  /** Node must handle the signals already. */
  constructor(
    private readonly reporter: Reporter,
    private readonly options: RunOptions,
  ) {
    this.keep();
    this.thread.standBy(process.execPath, process.argv[1], this.journal);
  }

  /** Starts the clock of the time limit. */
  programStarted(supervisor = 0): void {
    this.thread.watchProgram(this.options.timeLimit ?? 0, supervisor);
  }

  programEnded(): void {
    this.thread.watchProgram(0, 0);
  }

  keep(running: Site[] = []): void {
    const { files, suspected, mainPid } = this.reporter;
    const { timeLimit, errorExitcode } = this.options;
    const { findings, ...report } = this.reporter.snapshot();
    const counts = findings.map(({ count }) => count);
    const state: State = { report, counts, files, suspected, mainPid, running, timeLimit, errorExitcode };
    const added = findings.slice(this.findingsKept).map((finding) => `${JSON.stringify(finding)}\n`);
    // One write, which the takeover cannot cut short unless it is very long.
    writeSync(this.journal, `${added.join("")}${JSON.stringify(state)}\n\0`, this.end);
    this.end += Buffer.byteLength(added.join(""));
    this.findingsKept = findings.length;
  }

  /** From here on no other process takes over. */
  startReporting(): void {
    this.thread.startReporting();
  }

  finishReporting(status: number): void {
    this.thread.finishReporting(status);
  }
}

/** Runs in the fresh process. The program was killed when the old one let go of its supervisor. */
export function takeOver(journal: number, signal: number): number {
  const [text] = readFileSync(`/proc/self/fd/${journal}`, "utf8").split("\n\0");
  const lines = text.split("\n");
  const { report, counts, files, suspected, mainPid, running, timeLimit, errorExitcode }: State = JSON.parse(
    lines.pop() as string,
  );
  const findings = lines.map((line, at): Finding => ({ ...JSON.parse(line), count: counts[at] }));
  const reporter = new Reporter({ errorExitcode });
  reporter.mainPid = mainPid;
  reporter.files.push(...files);
  reporter.resume({ ...report, findings });
  if (suspected) reporter.add(suspected);
  const isOvertime = timeLimit !== undefined && signalName(signal) === "SIGALRM";
  if (!isOvertime) {
    reporter.note(noteOnInterrupt(signalName(signal)));
  } else if (!findings.some(({ kind }) => kind === "time-limit")) {
    const notes = ["hipsan was in one long step, such as loading, compiling or copying, and cannot say more"];
    reporter.add({ ...overtimeFinding(timeLimit, running), notes });
  }
  reporter.finish();
  removeOverlays();
  return reporter.exitStatus(isOvertime ? EXIT_CANNOT_RUN : 128 + signal);
}
