import type { Command } from "commander";
import type { RunOptions } from "../host/options.ts";
import { addReportOptions } from "./report-options.ts";

/** Anything else becomes NaN, which the checking of options refuses by name. */
const decimal = (text: string): number => (/^\d+(\.\d+)?$/.test(text) ? Number(text) : Number.NaN);

const list = (text: string, earlier: string[] = []): string[] => [...earlier, ...text.split(",")];

const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];

export function addRunCommand(program: Command): void {
  const command = program
    .command("run")
    .description("run a program, and its child processes, on virtual GPUs")
    .argument("<program>")
    .argument("[arguments...]")
    .passThroughOptions()
    .addHelpText("after", "\nTimes that the program measures are those of the emulation, not of a GPU.")
    .option("--gpus <n>", "1 to 16 devices (default: 2)", decimal)
    .option(
      "--gpu <model>",
      "a model, such as mi250x, mi300x or w7900, or a gfx name (default: one that the program has code for)",
    )
    .option("--rocm <version>", "behave as this release (default: the one that is installed or that built the program)")
    .option("--check <list>", "checks by name, such as memory,init; or all, default (all but races) or none", list)
    .option("--leak-check", "report what was never freed")
    .option("--seed <n>", "pick a schedule (default: 0)", decimal)
    .option("--schedules <n>", "try this many schedules, and stop at the first that fails (default: 1)", decimal)
    .option("--threads <n>", "threads that run kernels (default: the cores available)", decimal)
    .option("--stop-at-first-error", "kill the program at its first error")
    .option("--kernel <pattern>", "report only on the kernels that match; * is any text; can be repeated", repeated)
    .option("--skip-kernel <pattern>", "report nothing on the kernels that match; can be repeated", repeated)
    .option(
      "--deadlock-grace <seconds>",
      "kill the program when a probable deadlock has stood this long (default: no limit)",
      decimal,
    )
    .option(
      "--memory-limit <MiB>",
      "stop when GPU and pinned memory take this much RAM (default: what the host has left)",
      decimal,
    )
    .option("--time-limit <seconds>", "kill the program after this long, and say where it stood", decimal);
  addReportOptions(command).action(async (path: string, args: string[], options: RunOptions) => {
    const { runAsCommand } = await import("../host/command.ts");
    process.exitCode = await runAsCommand([path, ...args], options);
  });

  // hipsan starts these itself.
  program.command("serve-run", { hidden: true }).action(async () => (await import("../host/command.ts")).serveRun());
  program
    .command("serve-job <charter>", { hidden: true })
    .action(async (charter: string) => (await import("../host/command.ts")).serveJob(JSON.parse(charter)));
  program.command("take-over <journal> <signal>", { hidden: true }).action(async (journal: string, signal: string) => {
    process.exitCode = (await import("../host/standby.ts")).takeOver(Number(journal), Number(signal));
  });
}
