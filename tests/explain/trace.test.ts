import { join } from "node:path";
import { expect, test } from "vitest";
import { explain } from "../../src/explain/explain.ts";
import { compile } from "../support/compile.ts";
import { run } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { blameOf, casesFolder, traceCase } from "./traced-cases.ts";

const scratch = scratchFolder();

test.each([
  ["oob-into-neighbour", "5.7"],
  ["uaf-after-free-async", "6.2"],
  ["device-plan-cache", "6.4"],
  ["map-twice", "7.0"],
  ["access-never-set", "7.2"],
])("explain names the allocation that run does in %s on ROCm %s", async (name, rocm) => {
  const { ran, explained } = await traceCase(name, scratch, rocm);
  expect(blameOf(ran.errors[0]).allocation).toMatch(/ bytes at 0x/);
  expect(blameOf(explained.findings[0])).toEqual(blameOf(ran.errors[0]));
});

test.each([
  ["5.4", /^:3:hip_memory\.cpp {11}:0 {3}: \d{10,} us: \d+ *: \[tid:0x\w+\] hipMalloc: Returned hipSuccess : 0x\w+$/m],
  ["6.2", /^:3:rocvirtual\.cpp +:0 +: \d+ us: \[pid:\d+ +tid:0x\w+\] Arg\d: {3}= ptr:0x\w+ obj:\[0x\w+-0x\w+\]$/m],
  ["7.2", /^:3:rocvirtual\.cpp +:0 +: \d+ us: {2}Arg\d: {3}= val:0x\w+ \(size:0x4\)$/m],
])("the trace on standard error has the lines of ROCm %s", async (rocm, line) => {
  const program = await compile(join(casesFolder, "oob-into-neighbour.hip"));
  const { stderr } = await run([program], { options: ["--rocm", rocm], env: { AMD_LOG_LEVEL: "3" } });
  expect(stderr).toMatch(line);
  expect(stderr).toMatch(
    /^Memory access fault by GPU node-\d+ \(Agent handle: 0x\w+\) on address 0x\w+000\. Reason: /m,
  );
  expect((await explain([{ name: "stderr", text: stderr }])).faults).toMatchObject([{ kind: "out-of-bounds" }]);
});

test("lower levels and an empty mask leave no trace", async () => {
  const program = await compile(join(casesFolder, "map-twice.hip"));
  for (const env of [{ AMD_LOG_LEVEL: "2" }, { AMD_LOG_LEVEL: "3", AMD_LOG_MASK: "0" }]) {
    const { stderr, status } = await run([program], { env });
    expect([status, stderr.includes(":3:")]).toEqual([66, false]);
  }
});
