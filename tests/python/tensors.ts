import { join } from "node:path";
import { compile } from "../support/compile.ts";
import { run } from "../support/run.ts";

const source = join(import.meta.dirname, "tensors.hip");

export const mockC10 = () => compile(source, { flags: ["-DC10", "-shared", "-fPIC", "-Wl,-soname,libc10.so"] });

export const TENSOR_SCENARIOS: [string, string[]][] = [
  ["plain", []],
  ["graph", []],
  ["own-marks", []],
  ["overrun", ["out-of-bounds"]],
  ["stale", ["use-after-free"]],
  ["unwritten", ["uninitialized"]],
];

export async function runWithC10(libraries: string, scenario: string) {
  const program = await compile(source, { flags: ["-O2", "-g", `-Wl,-z,now,${await mockC10()}`] });
  const ran = await run(["env", `LD_PRELOAD=${libraries}`, program, scenario]);
  return { ...ran, kinds: ran.errors.map(({ kind }) => kind) };
}
