import type { Command } from "commander";
import type { ExplainOptions } from "../explain/explanation.ts";
import type { ReportOptions } from "../report/reporter.ts";
import { addReportOptions } from "./report-options.ts";

export function addExplainCommand(program: Command): void {
  const command = program
    .command("explain")
    .description("diagnose logs from real hardware: faults, frameworks' errors, hangs, dmesg, traces and rocgdb output")
    .argument("[log...]", "the logs, plain or gzipped (default: standard input)")
    .option("--leak-check", "also report what a trace without a fault never frees");
  addReportOptions(command).action(async (logs: string[], options: ExplainOptions & ReportOptions) => {
    const [{ readLogs }, { progressBar }, { Reporter }, { setFlagsFromString }] = await Promise.all([
      import("../explain/explain.ts"),
      import("../explain/progress.ts"),
      import("../report/reporter.ts"),
      import("node:v8"),
    ]);
    // By default the heap may grow to four times what is live, which a long trace's garbage would fill.
    setFlagsFromString("--heap-growing-percent=30");
    const reporter = new Reporter(options);
    if (logs.length === 0 && process.stdin.isTTY) process.stderr.write("hipsan: paste a log, then press Ctrl-D\n");
    const bar = progressBar(process.stderr);
    const { findings, notes, ...extra } = await readLogs(logs.length > 0 ? logs : ["-"], options, bar.update).finally(
      bar.erase,
    );
    // The paths in a log are another machine's, so no file is opened for an excerpt.
    reporter.addSaved({ version: 1, findings, notes });
    reporter.finish(extra);
    process.exitCode = reporter.exitStatus();
  });
}
