// The package's API. All of it is promised for ever, so it stays small.
export type { RunOptions } from "./host/options.ts";
export { type RunControls, type RunResult, run } from "./host/run.ts";
