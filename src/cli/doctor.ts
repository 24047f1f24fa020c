import type { Command } from "commander";
import { printable } from "../base/text.ts";
import { EXIT_CANNOT_RUN } from "../report/exit-status.ts";

async function doctor(): Promise<void> {
  const { examine } = await import("../host/doctor.ts");
  let canRun = true;
  for (const { state, text, remedy } of examine(process.argv[1])) {
    canRun &&= state !== "missing";
    process.stdout.write(`${state.padEnd(9)}${printable(text)}\n${remedy ? `${" ".repeat(9)}${remedy}\n` : ""}`);
  }
  process.stdout.write(canRun ? "\nhipsan can run HIP programs here.\n" : "\nhipsan cannot run HIP programs here.\n");
  process.exitCode = canRun ? 0 : EXIT_CANNOT_RUN;
}

export function addDoctorCommand(program: Command): void {
  program.command("doctor").description("say what this machine lacks for running programs").action(doctor);
}
