import type { Command } from "commander";
import type { ReportOptions } from "../report/reporter.ts";
import { addReportOptions } from "./report-options.ts";

async function report(paths: string[], options: ReportOptions): Promise<void> {
  const [{ Reporter }, { MAX_REPORT_BYTES, mergeReports, parseReport }, { readTextFile }] = await Promise.all([
    import("../report/reporter.ts"),
    import("../report/saved.ts"),
    import("../os/text-file.ts"),
  ]);
  const reporter = new Reporter(options);
  const merged = mergeReports(paths.map((path) => parseReport(readTextFile(path, MAX_REPORT_BYTES), path)));
  reporter.addSaved(merged);
  const { findings, suppressed } = reporter.finish({ faults: merged.faults });
  if (findings.length === 0 && !suppressed) process.stderr.write("hipsan: no findings\n");
  process.exitCode = reporter.exitStatus();
}

export function addReportCommand(program: Command): void {
  const command = program
    .command("report")
    .description("merge saved reports and render them")
    .argument("<report.json...>", "files that --json wrote");
  addReportOptions(command).action(report);
}
