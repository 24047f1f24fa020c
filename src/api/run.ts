// Runs a program from a process of hipsan's own. Only there may V8's bounds checks be off, without which the GPUs' memory
// would have to fit in one WebAssembly memory.
import { fork } from "node:child_process";
import { join } from "node:path";
import { UserError } from "../base/user-error.ts";
import type { Outcome, Request } from "../host/command.ts";
import type { RunOptions } from "../host/options.ts";
import type { RunResult } from "../host/run.ts";
import { NATIVE_FOLDER } from "../os/system.ts";
import type { TextOutput } from "../report/reporter.ts";

export interface RunControls {
  /** Where the text report goes; standard error by default. */
  output?: TextOutput;
  /** Aborting acts as Ctrl-C does, and the run still gives its result. */
  signal?: AbortSignal;
}

/** Runs a program, given with its arguments, and its child processes on virtual GPUs. Rejects on a bad option. */
export async function run(command: readonly string[], given: RunOptions & RunControls = {}): Promise<RunResult> {
  const { output = process.stderr, signal, ...options } = given;
  signal?.throwIfAborted();
  const kept = [0, 1, 2, ...(options.stdio ?? []), ...(options.descriptors ?? [])].filter((it) => it !== "ignore");
  const stdio = Array.from({ length: Math.max(...kept) + 1 }, (_, at) => (kept.includes(at) ? at : "ignore"));
  const child = fork(join(NATIVE_FOLDER, "..", "hipsan.js"), ["serve-run"], { execArgv: [], stdio: [...stdio, "ipc"] });
  const send = (request: Request): void => void child.send(request, () => {});
  const abort = (): void => send({ type: "abort" });
  send({ type: "run", command, options: { ...options, env: options.env ?? process.env }, isTTY: output.isTTY });
  signal?.addEventListener("abort", abort);
  return new Promise<RunResult>((resolve, reject) => {
    child.on("error", reject).on("message", (outcome: Outcome) => {
      if (outcome.type === "text") output.write(outcome.text);
      else if (outcome.type === "result") resolve(outcome.result);
      else reject(new UserError(outcome.message));
    });
    child.on("close", (status, killedBy) => reject(new Error(`hipsan's process ended with ${killedBy ?? status}`)));
  }).finally(() => signal?.removeEventListener("abort", abort));
}
