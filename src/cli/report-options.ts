import { type Command, InvalidArgumentError } from "commander";

function parseExitStatus(text: string): number {
  if (!/^\d{1,3}$/.test(text) || Number(text) > 255) throw new InvalidArgumentError("It must be from 0 to 255.");
  return Number(text);
}

/** The options of every command that has findings. They parse to a `ReportOptions`. */
export function addReportOptions(command: Command): Command {
  return command
    .option(
      "--json <file>",
      "also write the report as JSON; in any of these names, %p is hipsan's process id and %h the host",
    )
    .option("--sarif <file>", "also write the report as SARIF 2.1.0")
    .option("--html <file>", "also write the report as one HTML page")
    .option("--suppressions <file>", "hide the findings that the rules in this file match")
    .option("--gen-suppressions <file>", "write rules that would hide the findings shown")
    .option("--error-exitcode <n>", "the exit status when there is an error finding (default: 66)", parseExitStatus);
}
