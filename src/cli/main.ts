// Each command's file declares its options, and loads the code that does the work with import() once it is chosen.
import { Command, CommanderError } from "commander";
import manifest from "../../package.json" with { type: "json" };
import { describeFailure } from "../base/user-error.ts";
import { EXIT_CANNOT_RUN } from "../report/exit-status.ts";
import { addCompatCommand } from "./compat.ts";
import { addDoctorCommand } from "./doctor.ts";
import { addExplainCommand } from "./explain.ts";
import { addInspectCommand } from "./inspect.ts";
import { addReportCommand } from "./report.ts";
import { addRunCommand } from "./run.ts";

const program = new Command("hipsan")
  .description(manifest.description)
  .version(manifest.version)
  .enablePositionalOptions()
  .showHelpAfterError("(add --help for usage)")
  .exitOverride();

addExplainCommand(program);
addCompatCommand(program);
addRunCommand(program);
addReportCommand(program);
addDoctorCommand(program);
addInspectCommand(program);

// A reader that has had enough, such as `head`, must not cost the report files or the exit status.
process.stderr.on("error", () => {});

program.parseAsync().catch((error: unknown) => {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : EXIT_CANNOT_RUN;
  } else {
    process.stderr.write(`hipsan: ${describeFailure(error)}\n`);
    process.exitCode = EXIT_CANNOT_RUN;
  }
});
