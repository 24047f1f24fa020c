// Runs a case under AMD_LOG_LEVEL=3, and gives explain the trace alone.
import { mkdtempSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { explain } from "../../src/explain/explain.ts";
import type { Finding } from "../../src/report/finding.ts";
import { optionsOf } from "../cases/cases.ts";
import { compile, root } from "../support/compile.ts";
import { run } from "../support/run.ts";

export const casesFolder = join(root, "tests", "cases");

/** Faulty cases whose cause a trace shows. It shows no device variable, LDS, stack, value or struct's contents. */
export const TRACEABLE =
  /^(?:access|address|free|leak|map|uaf-(?!graph)|stream-free|device-(?!create)|oob-(?!device-array|dynamic-lds|lds|private|marked|descriptor))/;

export async function traceCase(name: string, scratch: string, rocm: string, defines: string[] = []) {
  const source = join(casesFolder, `${name}.hip`);
  const own = optionsOf(name);
  const folder = mkdtempSync(join(scratch, name));
  const program = await compile(source, { flags: ["-O2", "-g", ...defines] });
  const env = { AMD_LOG_LEVEL: "3", AMD_LOG_LEVEL_FILE: "trace" };
  const ran = await run([program], { options: ["--rocm", rocm, ...own], env, cwd: folder });
  const traces = readdirSync(folder).map((file) => join(folder, file));
  return { ran, explained: await explain(traces, { leakCheck: own.includes("--leak-check") }) };
}

/** The kind of a finding, and the size and address of the allocation that it names. */
export function blameOf({ kind, sites }: Finding) {
  const detail = sites.find(({ role }) => role === "allocation")?.detail;
  return { kind, allocation: kind === "leak" ? detail?.split(",")[0] : detail };
}
