// `hipsan run` as a process, which unlike the API owns its signals, descriptors and V8.
import { describeFailure } from "../base/user-error.ts";
import { isStandardOutput } from "../os/text-file.ts";
import { reportFiles } from "../report/files.ts";
import { tuneWasmCompiler } from "../wasm/features.ts";
import { relaySignals } from "./grace.ts";
import { inheritedDescriptors } from "./inherited.ts";
import { placeInJob } from "./job/place.ts";
import { runAsRank } from "./job/rank.ts";
import { Ranks } from "./job/ranks.ts";
import type { Charter } from "./job/wire.ts";
import type { RunOptions } from "./options.ts";
import { Search } from "./run.ts";
import { Standby } from "./standby.ts";

/** This process stands for the program, which gets its signals and descriptors. Returns the exit status. */
export async function runAsCommand(command: readonly string[], given: RunOptions): Promise<number> {
  const options = { ...given, descriptors: inheritedDescriptors() };
  // A report on standard output is there to be parsed, so the program's own output makes way.
  if (reportFiles(options).some(({ path }) => isStandardOutput(path))) options.stdio = [0, 2, 2];
  // A search starts its program again and again, which one rank of a job cannot do.
  const place = (options.schedules ?? 1) === 1 && placeInJob(process.env);
  if (place) return runAsRank(command, options, place);
  tuneWasmCompiler();
  const search = new Search(command, options);
  relaySignals(search);
  search.standby = new Standby(search.reporter, options);
  return (await search.run()).status;
}

/** The machine and the report of a job's ranks on this host. */
export async function serveJob(charter: Charter): Promise<void> {
  tuneWasmCompiler();
  const ranks = new Ranks(charter);
  try {
    const search = new Search(charter.command, charter.options, ranks.reporter, ranks.launch);
    // Each rank passes on the launcher's signal, which is still one signal.
    relaySignals({ interrupt: (signal) => ranks.wasSignalled || search.interrupt(signal), passOn: () => {} });
    search.standby = new Standby(search.reporter, charter.options);
    const { status, report } = await search.run();
    ranks.dismiss(status, report);
  } catch (error) {
    ranks.refuse(`hipsan: ${describeFailure(error)}\n`);
  }
}
