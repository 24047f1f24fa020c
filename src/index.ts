// The package's API. All of it is promised for ever, so it stays small.
/// <reference types="node" preserve="true" />

export { Machine, type MachineOptions } from "./api/machine.ts";
export { type RunControls, run } from "./api/run.ts";
export type * from "./api/types.ts";
export { type CompatOptions, type CompatReport, compat } from "./compat/compat.ts";
export { type ExplainReport, explain, type Log } from "./explain/explain.ts";
export type { ExplainOptions } from "./explain/explanation.ts";
export type { RunOptions } from "./host/options.ts";
export type { RunResult } from "./host/run.ts";
export type { Finding, FindingKind, Frame, Report, Severity, Site } from "./report/finding.ts";
