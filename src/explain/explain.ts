import { createReadStream, fstatSync, statSync } from "node:fs";
import { UserError } from "../base/user-error.ts";
import { systemReason } from "../os/text-file.ts";
import type { Report } from "../report/finding.ts";
import { type Conclusions, type ExplainOptions, Explanation } from "./explanation.ts";
import type { Fault } from "./fault-report.ts";
import type { TraceSummary } from "./trace-summary.ts";

/** A path, with "-" for standard input, or a log that is already in memory. */
export type Log = string | { name: string; text: string | Uint8Array };

export interface ExplainReport extends Report {
  /** One for each distinct fault. */
  faults: Fault[];
  traces: TraceSummary[];
}

/** `total` is absent for a pipe. */
export type OnProgress = (name: string, done: number, total: number | undefined) => void;

const STDIN = "-";

/** Diagnoses logs from real hardware. Rejects if one cannot be read. */
export async function explain(logs: readonly Log[], options: ExplainOptions = {}): Promise<ExplainReport> {
  return { version: 1, ...(await readLogs(logs, options)) };
}

export async function readLogs(
  logs: readonly Log[],
  options: ExplainOptions,
  onProgress?: OnProgress,
): Promise<Conclusions> {
  const explanation = new Explanation();
  // Every path is checked before the first gigabyte is read.
  const sizes = logs.map((log) => (typeof log === "string" ? sizeOf(log) : undefined));
  for (const [index, log] of logs.entries()) {
    const name = typeof log !== "string" ? log.name : log === STDIN ? "standard input" : log;
    await explanation.read(
      name,
      chunksOf(log, (done) => onProgress?.(name, done, sizes[index])),
    );
  }
  return explanation.conclude(options);
}

function sizeOf(path: string): number | undefined {
  try {
    const status = path === STDIN ? fstatSync(0) : statSync(path);
    if (status.isDirectory()) throw new Error("it is a folder");
    return status.isFile() ? status.size : undefined;
  } catch (error) {
    throw new UserError(`cannot read ${path}: ${systemReason(error)}`);
  }
}

async function* chunksOf(log: Log, onRead: (done: number) => void): AsyncIterable<Buffer> {
  if (typeof log !== "string") {
    yield Buffer.from(log.text);
    return;
  }
  let done = 0;
  try {
    for await (const chunk of log === STDIN ? process.stdin : createReadStream(log)) {
      done += chunk.length;
      onRead(done);
      yield chunk;
    }
  } catch (error) {
    throw new UserError(`cannot read ${log}: ${systemReason(error)}`);
  }
}
