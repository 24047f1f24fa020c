// However a run ends: a clear message, the documented status, the findings so far, and nothing left behind.
import { constants, copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { runScript } from "../support/docs.ts";
import { hipsan, run, start } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { cc, lineOf, processesWith, scenarioProgram } from "./programs.ts";

const folder = scratchFolder();
let program: string;
beforeAll(async () => {
  program = await scenarioProgram(folder);
});

test("a missing program gives 127, and one that cannot be run 126", async () => {
  expect(await hipsan(["run", "no-such-program"])).toMatchObject({
    status: 127,
    stderr: "hipsan: cannot run no-such-program: no such file or directory\n",
  });
  writeFileSync(join(folder, "text"), "");
  expect(await hipsan(["run", join(folder, "text")])).toMatchObject({
    status: 126,
    stderr: expect.stringContaining("permission denied"),
  });
});

test("a program that never calls HIP keeps its streams and status, with a note", async () => {
  expect(await hipsan(["run", "sh", "-c", "cat; echo err >&2; exit 3"], { input: "in" })).toMatchObject({
    status: 3,
    stdout: "in",
    stderr: "err\nhipsan: sh never called HIP, so nothing was checked\n",
  });
});

test("a pipe that the program writes to stays blocking when workers start", async () => {
  const script = '"$0" large-launch; grep -h flags /proc/self/fdinfo/[12]';
  const { stdout } = await run(["sh", "-c", script, program], { options: ["--threads", "2"] });
  const flags = stdout.match(/\d+/g)?.map((octal) => Number.parseInt(octal, 8) & constants.O_NONBLOCK);
  expect(flags).toEqual([0, 0]);
});

test("the program gets hipsan's other descriptors, and no more", async () => {
  const command = "sh -c 'cat <&3; cat <&5; ls /proc/$$/fd' 3<3.txt 5< <(echo five)";
  const direct = await runScript(`echo three > 3.txt; ${command}`, folder);
  expect(direct.output).toContain("three\nfive\n");
  expect(await runScript(`hipsan run ${command} 2>/dev/null`, folder)).toEqual(direct);
});

test("SIGUSR1 is passed on, and does not end the run", async () => {
  const running = start(["run", "sh", "-c", "trap 'exit 4' USR1; echo started; while :; do sleep 0.1; done"]);
  await running.printed("started");
  running.child.kill("SIGUSR1");
  expect(await running.ended).toMatchObject({ status: 4, stderr: expect.not.stringContaining("interrupted") });
});

test("a reader that stops early costs neither the report nor the status", async () => {
  const script = "set -o pipefail; hipsan run --json cut.json ./scenarios overrun underrun 2>&1 | true";
  expect((await runScript(script, folder)).status).toBe(66);
  expect(JSON.parse(readFileSync(join(folder, "cut.json"), "utf8")).findings).toHaveLength(2);
});

test("a limit on addresses is named", async () => {
  const ended = await runScript("ulimit -v 4000000; hipsan run ./scenarios clean", folder);
  expect(ended).toEqual({ status: 125, output: expect.stringMatching(/^hipsan: cannot reserve .*ulimit -v`\n$/) });
});

test("a limit on file sizes is lifted for the GPUs' memory if it is soft, and else named", async () => {
  const soft = await runScript(`ulimit -S -f 1000; hipsan run sh -c 'ulimit -f; ./scenarios clean'`, folder);
  expect(soft).toEqual({ status: 0, output: expect.stringMatching(/^\d+\nright\n$/) });
  const hard = await runScript("ulimit -f 1000; hipsan run ./scenarios clean", folder);
  expect(hard).toEqual({ status: 125, output: expect.stringMatching(/^hipsan: `ulimit -f` limits files .*\n$/) });
});

test("a report on standard output has that to itself", async () => {
  const { stdout, stderr } = await hipsan(["run", "--json", "-", program, "clean", "overrun"]);
  expect(JSON.parse(stdout).findings).toHaveLength(1);
  expect(stderr).toMatch(/^right\n/);
});

test("a clean run is silent, and keeps the program's status", async () => {
  expect(await run([program, "clean", "exit-7"])).toMatchObject({ status: 7, stdout: "right\n", stderr: "" });
});

test("a truncated bundle is named, and its kernels do not run", async () => {
  const bytes = readFileSync(join(folder, "libscenarios.so"));
  const sizeOfCode = bytes.indexOf("hipv4-amdgcn", bytes.indexOf("__CLANG_OFFLOAD_BUNDLE__")) - 16;
  bytes.writeBigUInt64LE(1000n, sizeOfCode);
  writeFileSync(join(folder, "truncated.so"), bytes);
  const ran = await run([cc("project/launcher.c", join(folder, "truncated"), join(folder, "truncated.so")), "clean"]);
  expect(ran.errors).toMatchObject([
    { kind: "unsupported", message: expect.stringMatching(/GPU code in \S+truncated.so: .*truncated/) },
  ]);
  expect(ran).toMatchObject({ status: 125, stdout: "" });
});

test("an unknown instruction gives 125", async () => {
  const ran = await run([program, "unknown-instruction"]);
  expect(ran.errors).toMatchObject([{ kind: "unsupported", message: expect.stringMatching(/bfff1234/i) }]);
  expect(ran.status).toBe(125);
});

test("a crash gives the signal's status, unless an error came first", async () => {
  const crashed = await run([program, "clean", "crash"]);
  expect(crashed).toMatchObject({ status: 139, stderr: `hipsan: ${program} was killed by SIGSEGV\n` });
  expect(await run([program, "overrun", "crash"])).toMatchObject({ status: 66, errors: [{ kind: "out-of-bounds" }] });
});

test.each([
  ["a program that waits", ["clean", "pause"], 130, 0],
  ["a kernel that never ends", ["overrun", "stand-still"], 66, 1],
  ["a program that ignores it", ["ignore-interrupt", "clean", "pause"], 130, 0],
])("Ctrl-C ends %s", async (name, scenarios, status, findings) => {
  const own = join(folder, name);
  mkdirSync(own);
  const running = start(["run", "--json", "report.json", program, ...scenarios], { cwd: own, env: { TMPDIR: own } });
  await running.printed("started");
  running.child.kill("SIGINT");
  expect(await running.ended).toMatchObject({ status, stderr: expect.stringContaining("interrupted by SIGINT") });
  expect(readdirSync(own)).toEqual(["report.json"]);
  expect(JSON.parse(readFileSync(join(own, "report.json"), "utf8")).findings).toHaveLength(findings);
  expect(processesWith(folder)).toEqual([]);
});

test("a job that does not use HIP outlives a program that succeeds, and no other", async () => {
  const leaving = async (status: number) => {
    const [gate, result] = ["gate", "result"].map((name) => join(folder, `${name}-${status}`));
    const job = `(until [ -e "$0" ]; do sleep 0.05; done; touch "$1") >/dev/null 2>&1 & exit ${status}`;
    const { stderr } = await run(["sh", "-c", job, gate, result]);
    writeFileSync(gate, "");
    await expect.poll(() => processesWith(gate), { timeout: 30_000 }).toEqual([]);
    return [existsSync(result), stderr.includes("killed")];
  };
  expect(await Promise.all([0, 1].map(leaving))).toEqual([
    [true, false],
    [false, true],
  ]);
});

test("idle jobs that the program leaves with HIP loaded are killed", async () => {
  const ran = await run(["sh", "-c", 'setsid "$0" clean pause & exit 0', program]);
  expect(ran).toMatchObject({ status: 0, stderr: expect.stringContaining("killed 1 background job") });
  expect(processesWith(folder)).toEqual([]);
});

test("--stop-at-first-error kills the program there", async () => {
  const ran = await run([program, "overrun", "underrun", "pause"], { options: ["--stop-at-first-error"] });
  expect(ran).toMatchObject({ status: 66, stdout: "", findings: [{ kernel: expect.stringContaining("overrun") }] });
});

test("--time-limit says where the waves and all host threads stood", async () => {
  const ran = await run([program, "stand-still"], { options: ["--time-limit", "3"] });
  expect(ran).toMatchObject({ status: 125, findings: [{ kind: "time-limit" }] });
  const lines = ran.findings[0].sites.flatMap(({ frames }) => frames.filter(({ file }) => file?.endsWith(".hip")));
  for (const place of ["forever", "wait", "idle"]) {
    expect(
      lines.map(({ line }) => line),
      place,
    ).toContain(lineOf("scenarios.hip", place));
  }
  expect(processesWith(folder)).toEqual([]);
});

test("spaces and accents in the paths of the program and its report change nothing", async () => {
  const odd = join(folder, "dossier d'été 日本");
  mkdirSync(odd);
  copyFileSync(join(folder, "libscenarios.so"), join(odd, "scénarios 1.so"));
  cc("project/launcher.c", join(odd, "à lancer"), join(odd, "scénarios 1.so"));
  const ended = await hipsan(["run", "--json", "résultat 1.json", "./à lancer", "overrun"], { cwd: odd });
  const [finding] = JSON.parse(readFileSync(join(odd, "résultat 1.json"), "utf8")).findings;
  expect(ended.status).toBe(66);
  expect(finding.process.command).toBe("./à lancer overrun");
  expect(finding.sites[0].frames[0].line).toBe(lineOf("scenarios.hip", "overrun"));
  expect(finding.sites[1].frames.map(({ line }: { line: number }) => line)).toContain(
    lineOf("scenarios.hip", "launch"),
  );
});
