import { join } from "node:path";
import { expect, test } from "vitest";
import { compile } from "../../support/compile.ts";
import { run } from "../../support/run.ts";

const NUMA_FORBIDDEN = 77;

test.for([
  ["tidy", undefined, []],
  ["before-hip", "a hipHostMalloc", ["origin returns_early", "call pin"]],
  ["at-exit", "exit", ["origin returns_early"]],
  ["set_mempolicy", "a hipHostMalloc", ["origin main", "call pin"]],
  ["system-call", "a hipHostMalloc", ["call pin"]],
])("a NUMA preference is reported once, where it was set: %s", async ([scenario, moment, sites], { skip }) => {
  const program = await compile(join(import.meta.dirname, "numa.hip"), { flags: ["-O2", "-g", "-lnuma"] });
  const { status, findings } = await run([program, scenario]);
  skip(status === NUMA_FORBIDDEN, "this machine forbids set_mempolicy");
  expect(status).toBe(0);
  expect(findings.map(({ kind }) => kind)).toEqual(moment ? ["numa-policy"] : []);
  if (!moment) return;
  expect(findings[0].message).toContain(`NUMA node 0 is still preferred at ${moment}`);
  expect(findings[0].sites.map(({ role, frames }) => `${role} ${frames[0].function.split("(")[0]}`)).toEqual(sites);
});
