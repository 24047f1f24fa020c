import { cpSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { mainFrame } from "../../src/report/frames.ts";
import { compile } from "../support/compile.ts";
import { run } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { pythonWith } from "./environments.ts";

const folder = scratchFolder();
const suite = join(import.meta.dirname, "suite/test_findings.py");
let SCENARIOS: string;

beforeAll(async () => {
  const flags = ["-O1", "-g", "-shared", "-fPIC"];
  SCENARIOS = await compile(join(import.meta.dirname, "suite/kernels.hip"), { flags });
});

const pytest = (python: string, args: string[], options: string[] = []) =>
  run([python, "-m", "pytest", "-p", "no:cacheprovider", "--strict-markers", "-rA", suite, ...args], {
    env: { SCENARIOS },
    options,
  });

test.each([
  ["Debian's pytest", () => "/usr/bin/python3", []],
  ["pytest-xdist", () => pythonWith("triton"), ["-n", "2"]],
])("under %s, the test that causes a finding fails and shows it", async (_, python, args) => {
  const { stdout, status } = await pytest(python(), args);
  const outcomes = [...stdout.matchAll(/^(PASSED|FAILED|ERROR|XFAIL|XPASS) \S+::test_([a-z]+)/gm)];
  expect(outcomes, stdout).toHaveLength(Number(/(\d+) items/.exec(stdout)?.[1]));
  expect(outcomes.filter(([, outcome, named]) => outcome.toLowerCase() !== named).map(([line]) => line)).toEqual([]);
  const reportOf = (name: string) => stdout.split(/^_+ /m).find((section) => section.startsWith(`test_${name}`));
  for (const name of ["at_the_same_place[2]", "with_work_in_flight", "by_itself_too"]) {
    expect(reportOf(`failed_${name}`)).toMatch(
      new RegExp(`error\\[out-of-bounds\\].*test_findings.py:\\d+ +test_failed_${name.replace("[2]", "")}`, "s"),
    );
  }
  expect(reportOf("failed_by_itself_too")).toContain("1 + 1 == 3");
  expect(reportOf("failed_for_lack_of_a_finding")).toContain("hipsan found no out-of-bounds");
  expect(stdout).toContain('"out-of-bound" is not one of out-of-bounds');
  expect(status).toBe(66);
});

test("a kernel without lines has a finding for each line of Python that launches it wrongly", async () => {
  const flags = ["-O1", "-shared", "-fPIC"];
  const library = join(folder, "site-packages/kernels.so");
  cpSync(await compile(join(import.meta.dirname, "suite/kernels.hip"), { flags }), library);
  const code = `import ctypes
scenario = ctypes.CDLL("${library}").scenario
for _ in range(3): scenario(b"overrun")
scenario(b"overrun")
scenario(b"uninitialized")
scenario(b"use-after-free")
scenario(b"stream-race")`;
  const { errors } = await run(["/usr/bin/python3", "-c", code]);
  expect(errors.map(({ sites, count, help }) => [mainFrame(sites[1])?.line, count, help])).toEqual([
    [3, 3, expect.stringContaining("the array's size")],
    [4, 1, expect.stringContaining("the array's size")],
    [5, 1, expect.stringContaining("Make it with `zeros`")],
    [6, 1, expect.stringContaining("Keep a reference to the array")],
    [7, 1, expect.stringContaining("have the second stream wait for that event")],
  ]);
});

test("an expected finding leaves the run clean, and a suppressed one fails no test", async () => {
  const expected = await pytest("/usr/bin/python3", ["-k", "passed_as_expected"]);
  expect(expected).toMatchObject({ status: 0, findings: [], stdout: expect.stringContaining("1 passed") });
  const rules = join(folder, "rules");
  writeFileSync(rules, "out-of-bounds kernel=store\n");
  const suppressed = await pytest("/usr/bin/python3", ["-k", "same_place"], ["--suppressions", rules]);
  expect(suppressed).toMatchObject({ status: 0, stdout: expect.stringContaining("3 passed") });
});
