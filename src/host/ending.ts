// What the user is told of how the program ended.
import { constants } from "node:os";
import { getSystemErrorMap } from "node:util";
import { plural } from "../base/text.ts";
import { EXIT_CANNOT_RUN } from "../report/exit-status.ts";
import type { Reporter } from "../report/reporter.ts";
import { shellStatus, signalName, signalOf } from "./fate.ts";
import type { Ending } from "./supervised.ts";

const EXIT_NOT_EXECUTABLE = 126;
const EXIT_NOT_FOUND = 127;

/** Returns the program's own status. A death that `wasExpected` needs no note. */
export function tellEnding(reporter: Reporter, program: string, ending: Ending, wasExpected: boolean): number {
  const { waitStatus, failure, stragglers } = ending;
  if (failure !== undefined) {
    reporter.note(`cannot run ${program}: ${getSystemErrorMap().get(-failure)?.[1] ?? `error ${failure}`}`);
    return failure === constants.errno.ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE;
  }
  if (waitStatus === undefined) {
    reporter.note(`the process that watched over ${program} was killed, and the program with it`);
    return EXIT_CANNOT_RUN;
  }
  if (!wasExpected) {
    if (signalOf(waitStatus)) reporter.note(`${program} was killed by ${signalName(signalOf(waitStatus))}`);
    if (stragglers > 0) reporter.note(`killed ${plural(stragglers, "background job")} that ${program} left running`);
  }
  return shellStatus(waitStatus);
}
