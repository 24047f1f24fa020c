// `hipsan run` as a process, which owns its signals, descriptors and V8.
import { describeFailure } from "../base/user-error.ts";
import { isStandardOutput } from "../os/text-file.ts";
import { reportFiles } from "../report/files.ts";
import { Reporter } from "../report/reporter.ts";
import { tuneWasmCompiler } from "../wasm/features.ts";
import { relaySignals } from "./grace.ts";
import { inheritedDescriptors } from "./inherited.ts";
import { placeInJob } from "./job/place.ts";
import { runAsRank } from "./job/rank.ts";
import { Ranks } from "./job/ranks.ts";
import type { Charter } from "./job/wire.ts";
import type { RunOptions } from "./options.ts";
import { type RunResult, Search } from "./run.ts";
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

/** What the API's `run` and its process tell each other. */
export type Request =
  { type: "run"; command: readonly string[]; options: RunOptions; isTTY?: boolean } | { type: "abort" };
export type Outcome =
  { type: "text"; text: string } | { type: "result"; result: RunResult } | { type: "failure"; message: string };

export function serveRun(): void {
  let search: Search | undefined;
  const send = (outcome: Outcome): Promise<unknown> => new Promise((sent) => process.send?.(outcome, sent));
  tuneWasmCompiler();
  process.on("disconnect", () => search?.interrupt("SIGTERM"));
  process.on("message", async (request: Request) => {
    if (request.type === "abort") return search?.interrupt("SIGINT");
    const { command, options, isTTY } = request;
    try {
      search = new Search(
        command,
        options,
        new Reporter(options, { isTTY, write: (text) => send({ type: "text", text }) }),
      );
      relaySignals(search);
      await send({ type: "result", result: await search.run() });
    } catch (error) {
      await send({ type: "failure", message: describeFailure(error) });
    }
    process.exit();
  });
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
