import type { Command } from "commander";
import { printable } from "../base/text.ts";
import type { Examination } from "../host/doctor/examination.ts";
import type { RunOptions } from "../host/options.ts";
import { EXIT_CANNOT_RUN } from "../report/exit-status.ts";

/** Returns whether nothing is missing. */
function show(results: Iterable<Examination>): boolean {
  let canRun = true;
  for (const { state, text, remedy } of results) {
    canRun &&= state !== "missing";
    const advice = remedy ? `${" ".repeat(9)}${printable(remedy)}\n` : "";
    process.stdout.write(`${state.padEnd(9)}${printable(text)}\n${advice}`);
  }
  return canRun;
}

async function doctor(program: string | undefined, options: RunOptions): Promise<void> {
  const [{ examine }, { examineProgram }, { settingsOf }] = await Promise.all([
    import("../host/doctor/machine.ts"),
    import("../host/doctor/program.ts"),
    import("../host/options.ts"),
  ]);
  const settings = settingsOf(options);
  const isReady = show(examine(process.argv[1]));
  const subject = isReady && program !== undefined ? printable(program) : "HIP programs";
  const canRun = isReady && (program === undefined || show(examineProgram(program, settings)));
  process.stdout.write(`\nhipsan ${canRun ? "can" : "cannot"} run ${subject} here.\n`);
  process.exitCode = canRun ? 0 : EXIT_CANNOT_RUN;
}

export function addDoctorCommand(program: Command): void {
  program
    .command("doctor")
    .description("say what this machine lacks for running programs, and what would stop one")
    .argument("[program]", "a program or a library, which is not run")
    .option("--gpu <model>", "as for run")
    .option("--rocm <version>", "as for run")
    .action(doctor);
}
