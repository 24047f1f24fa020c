import type { Command } from "commander";
import type { CompatOptions } from "../compat/compat.ts";
import type { ReportOptions } from "../report/reporter.ts";
import { addReportOptions } from "./report-options.ts";

const addToList = (text: string, list: string[] = []): string[] => [...list, ...text.trim().split(/[\s,;]+/)];

export function addCompatCommand(program: Command): void {
  const command = program
    .command("compat")
    .description("check sources and binaries against ROCm releases and GPUs")
    .argument("<path...>", "source files, programs, libraries, code objects, or folders of them")
    .option("--rocm <range>", "the releases, such as 6.4, 6.2-7.0, 6.2+ or 6.4,7.0.2 (default: 6.0+)")
    .option("--gpu <list>", "models or gfx names that binaries must have code for, such as mi300x,gfx1100", addToList);
  addReportOptions(command).action(async (paths: string[], options: CompatOptions & ReportOptions) => {
    const [{ checkCompat }, { renderMatrix }, { Reporter }] = await Promise.all([
      import("../compat/compat.ts"),
      import("../compat/matrix.ts"),
      import("../report/reporter.ts"),
    ]);
    const reporter = new Reporter(options);
    const { findings, notes = [], ...extra } = await checkCompat(paths, options, (finding) => reporter.add(finding));
    for (const note of notes) reporter.note(note);
    process.stderr.write(`\n${renderMatrix(extra.matrix)}\n`);
    reporter.finish(extra);
    process.exitCode = reporter.exitStatus();
  });
}
