import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { settingsOf } from "../../src/host/options.ts";
import { bin, hipsan, run } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { scenarioProgram } from "./programs.ts";

const folder = scratchFolder();
let program: string;
beforeAll(async () => {
  program = await scenarioProgram(folder);
});

const kinds = async (scenarios: string[], ...options: string[]) =>
  (await run([program, ...scenarios], { options })).findings.map(({ kind }) => kind);

test.each([
  [{ gpus: 0 }, "--gpus must be a whole number from 1 to 16"],
  [{ gpus: 17 }, "--gpus"],
  [{ gpu: "h100" }, "--gpu h100 is not known; choose from mi300x"],
  [{ rocm: "4.5" }, "--rocm 4.5 is not known"],
  [{ check: ["memory", "speed"] }, "--check speed is not known"],
  [{ threads: 0 }, "--threads"],
  [{ seed: 1.5 }, "--seed"],
  [{ schedules: 0 }, "--schedules"],
  [{ seed: 2 ** 32 - 1, schedules: 2 }, "--schedules"],
  [{ timeLimit: 0 }, "--time-limit"],
  [{ deadlockGrace: Number.NaN }, "--deadlock-grace"],
])("%j is refused", (options, message) => {
  expect(() => settingsOf(options as never)).toThrow(message);
});

test.each([[["--gpus", "two"]], [["--colour"]], [["--json", "/no/such/folder/report.json"]]])(
  "%j gives 125 before the program starts",
  async (options) => {
    const ended = await hipsan(["run", ...options, "echo", "started"]);
    expect(ended).toMatchObject({ status: 125, stdout: "", stderr: expect.stringMatching(/--gpus|--colour|such/) });
  },
);

test("options after the program's name are the program's", async () => {
  expect((await hipsan(["run", "echo", "--gpus", "99", "--", "--help"])).stdout).toBe("--gpus 99 -- --help\n");
});

test("--gpus, --gpu and --rocm shape the machine", async () => {
  expect((await run([program, "devices"])).stdout).toBe("2 x AMD Instinct MI300X, HIP 50221151\n");
  const options = ["--gpus", "16", "--gpu", "mi300a", "--rocm", "6.2"];
  expect((await run([program, "devices"], { options })).stdout).toBe("16 x AMD Instinct MI300A, HIP 60241134\n");
  expect(await kinds(["clean"], "--gpu", "gfx90a")).toContain("no-code-object");
});

test("--check, --leak-check, --suppressions and --error-exitcode decide what fails", async () => {
  expect(await kinds(["overrun", "leak"], "--check", "none")).toEqual([]);
  expect(await kinds(["overrun", "leak"], "--check", "all", "--leak-check")).toEqual(["out-of-bounds", "leak"]);
  expect((await run([program, "overrun"], { options: ["--error-exitcode", "9"] })).status).toBe(9);
  writeFileSync(join(folder, "rules"), "out-of-bounds kernel=overrun\n");
  const options = ["--suppressions", join(folder, "rules")];
  expect(await run([program, "overrun"], { options })).toMatchObject({ status: 0, findings: [] });
});

test("what a crashed program held is no leak", async () => {
  expect(await kinds(["leak", "crash"], "--leak-check")).toEqual([]);
});

test("kernel filters hide other kernels' findings, and say so", async () => {
  const filtered = (...options: string[]) => run([program, "overrun", "underrun"], { options });
  expect(await filtered("--kernel", "under*", "--kernel", "typo")).toMatchObject({
    findings: [{ kernel: "underrun(int*)" }],
    stderr: expect.stringMatching(/--kernel typo matches no kernel that ran\n.*filter hid 1 finding/),
  });
  expect(await filtered("--skip-kernel", "*run")).toMatchObject({ status: 0, findings: [] });
  expect(await kinds(["unknown-instruction"], "--skip-kernel", "*")).toEqual(["unsupported"]);
});

test("--schedules runs each seed with the same input, and reports a warning once", async () => {
  const options = ["--seed", "5", "--schedules", "3"];
  const ran = await run(["sh", "-c", 'cat; "$0" numa-at-exit', program], { options, input: "same\n" });
  expect(ran).toMatchObject({ status: 0, stdout: "same\nsame\nsame\n", findings: [{ kind: "numa-policy" }] });
  expect(ran.stderr).toContain("seeds 5 to 7 all passed");
});

test("--schedules stops at the first that fails, and names its seed", async () => {
  const secondTime = 'if [ -e once ]; then "$0" overrun; else touch once; fi; echo ran';
  const ran = await run(["sh", "-c", secondTime, program], { options: ["--schedules", "9"], cwd: folder });
  expect(ran).toMatchObject({ status: 66, stdout: "ran\nran\n", stderr: expect.stringContaining("with --seed 2") });
});

/** What a terminal is sent. Enter is pressed once `awaited` has been shown. */
async function onTerminal(args: string[], env: object, awaited?: RegExp) {
  const inPty = ["-c", "import pty, sys; pty.spawn(sys.argv[1:])", process.execPath, bin, "run", ...args];
  const plain = { NO_COLOR: undefined, FORCE_COLOR: undefined, TERM: "xterm" };
  const child = spawn("/usr/bin/python3", inPty, { env: { ...process.env, ...plain, ...env } });
  let shown = "";
  child.stdout.on("data", (text) => {
    shown += text;
    if (awaited?.test(shown)) child.stdin.write("\n");
  });
  child.stdin.on("error", () => {});
  await once(child, "close");
  return shown;
}

test("a terminal gets colour unless NO_COLOR is set", async () => {
  expect(await onTerminal([program, "overrun"], {})).toContain("\x1b[1;31merror[out-of-bounds]");
  const plain = await onTerminal([program, "overrun"], { NO_COLOR: "1" });
  expect(plain).toContain("error[out-of-bounds]");
  expect(plain).not.toContain("\x1b");
});

test("a terminal is told of a long kernel, and the line is erased at its end", async () => {
  const progress = /hipsan: \d+ s, 100% of blocks: await_flag on GPU 0/;
  const shown = await onTerminal([program, "spin-until-input"], {}, progress);
  expect(shown).toMatch(progress);
  expect(shown.slice(shown.lastIndexOf("\x1b8"))).toContain("\x1b[K");
});
