import { join } from "node:path";
import { beforeAll, describe, expect, test } from "vitest";
import { run } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { lineOf, MPI_ENVIRONMENT, ranksProgram, scenarioProgram } from "./programs.ts";

const folder = scratchFolder();
let program: string;
beforeAll(async () => {
  program = await scenarioProgram(folder);
});

const python = (code: string, ...args: string[]) => run(["/usr/bin/python3", "-c", code, ...args]);
const OVERRUN = { status: 66, findings: [{ kind: "out-of-bounds" }] };

test("a forked child starts afresh, and its parent goes on", async () => {
  const ran = await run([program, "fork", "clean"]);
  expect(ran).toMatchObject({ ...OVERRUN, stdout: "right\n", stderr: expect.stringContaining("in process") });
  expect(ran.stderr).toContain("on ROCm it cannot use the GPU");
});

test("a process that has used HIP can exec another that does", async () => {
  const ran = await run([program, "leak", "exec"]);
  expect(ran).toMatchObject({ stdout: "right\n", findings: [{ process: { command: "again overrun clean" } }] });
});

test("one command's failure does not spoil a script's next", async () => {
  const script = '"$0" fill-memory trap; "$0" unknown-instruction; "$0" clean crash; "$0" fill-memory clean';
  const ran = await run(["sh", "-c", script, program]);
  expect(ran.stdout).toBe("right\nright\n");
  expect(ran.stderr).toMatch(/process \d+ \(\S+ clean crash\) was killed by SIGSEGV/);
});

test("a command that deadlocks is killed alone, while another is at work", async () => {
  const script = '"$0" deadlock & "$0" threads clean; wait; "$0" clean';
  const ran = await run(["sh", "-c", script, program]);
  expect(ran).toMatchObject({ stdout: "right\nright\n", findings: [{ kind: "deadlock" }] });
  expect(ran.findings[0].process?.command).toBe(`${program} deadlock`);
});

test("children that are given an environment of their own stay in the run", async () => {
  expect(await run(["env", "-i", program, "overrun"])).toMatchObject(OVERRUN);
  const starts = "subprocess.run(sys.argv[1:], env={}); os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], {}), 0)";
  expect((await python(`import os, subprocess, sys; ${starts}`, program, "clean")).stdout).toBe("right\nright\n");
});

test("Python loads kernels with ctypes, after it has used HIP itself", async () => {
  const code = `import ctypes, sys
count = ctypes.c_int()
ctypes.CDLL("libamdhip64.so").hipGetDeviceCount(ctypes.byref(count))
print(count.value)
ctypes.CDLL(sys.argv[1]).scenario(b"overrun")`;
  expect(await python(code, join(folder, "libscenarios.so"))).toMatchObject({ ...OVERRUN, stdout: "2\n" });
});

test("many threads call at once", async () => {
  expect(await run([program, "threads"])).toMatchObject({ status: 0, stderr: "" });
});

test("queued launches keep their arguments and their order, and bad ones still fail at once", async () => {
  const ran = await run([program, "queue"]);
  expect(ran).toMatchObject({ status: 0, errors: [], findings: [{ kind: "api-error" }] });
});

test("device memory is mapped on a fault, and other faults reach the program's own handler", async () => {
  expect(await run([program, "many-allocations"])).toMatchObject({ status: 3, stdout: "all touched\n", findings: [] });
});

test("the host's use of freed device memory is reported at its line", async () => {
  const ran = await run([program, "host-use-after-free"]);
  expect(ran).toMatchObject({ status: 66, findings: [{ kind: "use-after-free" }] });
  expect(ran.findings[0].sites[0].frames[0].line).toBe(lineOf("scenarios.hip", "stale"));
});

test.each([
  ["numa-left-set", [/node 0 is still preferred at a hipHostMalloc/]],
  ["numa-at-exit", [/node 0 is still preferred at exit/]],
  ["numa-reset", []],
])("%s", async (scenario, messages) => {
  const findings = messages.map((message) => ({ kind: "numa-policy", message: expect.stringMatching(message) }));
  expect(await run([program, scenario])).toMatchObject({ status: 0, findings });
});

describe.each([
  ["fork", []],
  ["mpirun", ["mpirun", "-n", "2"]],
])("ranks started by %s", (name, launcher) => {
  const ranks = async (fault: string) =>
    run([...launcher, await ranksProgram(), join(folder, name + fault), fault], {
      env: MPI_ENVIRONMENT,
      options: ["--deadlock-grace", fault === "die" ? "5" : "30"],
    });

  test("share memory through descriptors, and their kernels run together", async () => {
    const ran = await ranks("none");
    expect(ran.stdout.trim().split("\n").sort()).toEqual(["rank 0 got 101", "rank 1 got 100"]);
    expect(ran).toMatchObject({ status: 0, findings: [] });
  });

  test("have their findings reported", async () => {
    const ran = await ranks("overrun");
    expect(ran.status).toBe(66);
    expect(ran.errors.map(({ sites }) => sites[0].frames.at(-1)?.line)).toEqual([lineOf("ranks.hip", "greet")]);
  });

  test("do not hang when one dies, which is named", async () => {
    const ran = await ranks("die");
    expect(ran.stderr).toMatch(name === "fork" ? /process \d+ .* killed by SIGKILL/ : /rank 1 .* killed by SIGKILL/);
    expect(ran.status).toBeGreaterThan(0);
  });
});
