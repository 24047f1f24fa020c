// hipsan inside a launcher: `mpirun -n 4 hipsan run -- ./app`.
import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { placeInJob } from "../../src/host/job/place.ts";
import { bin, hipsan, run, start } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { here, MPI_ENVIRONMENT, processesWith, ranksProgram, scenarioProgram } from "./programs.ts";

const folder = scratchFolder();
let program: string;
beforeAll(async () => {
  program = await scenarioProgram(folder);
});

const saved = (path: string) => JSON.parse(readFileSync(path, "utf8"));

async function mpirun(fault: string) {
  const report = join(folder, `${fault}.json`);
  const command = [bin, "run", "--json", report, "--", await ranksProgram(), join(folder, fault), fault];
  const env = { ...process.env, ...MPI_ENVIRONMENT };
  return new Promise<{ status: unknown; stdout: string; stderr: string; report: string }>((resolve) =>
    execFile("mpirun", ["-n", "2", process.execPath, ...command], { env }, (error, stdout, stderr) =>
      resolve({ status: error?.code ?? 0, stdout, stderr, report }),
    ),
  );
}

test("mpirun's ranks share one machine", async () => {
  const { status, stdout, stderr, report } = await mpirun("none");
  expect(stdout.trim().split("\n").sort(), stderr).toEqual(["rank 0 got 101", "rank 1 got 100"]);
  expect([status, saved(report).findings]).toEqual([0, []]);
});

test("mpirun's ranks share one report, and fail the job", async () => {
  const { status, stderr, report } = await mpirun("overrun");
  expect([status, saved(report).findings], stderr).toMatchObject([66, [{ kind: "out-of-bounds" }]]);
  expect(stderr.match(/error\[out-of-bounds\]|hipsan: 1 error/g)).toHaveLength(2);
});

test("mpirun hears of a rank that dies, and no process is left", async () => {
  const { status, report } = await mpirun("die");
  expect(status).not.toBe(0);
  await expect.poll(() => processesWith(join(folder, "die")), { timeout: 30_000 }).toEqual([]);
  expect(saved(report).notes.join()).toMatch(/rank 1 .* killed by SIGKILL/);
});

test("the threads with which mpirun and MPI listen leave a deadlock certain", async () => {
  const built = join(folder, "with-mpi");
  execFileSync("mpicc", [here("mpi-launcher.c"), join(folder, "libscenarios.so"), "-o", built]);
  const { errors, stderr } = await run(["mpirun", "-n", "2", built, "deadlock"], { env: MPI_ENVIRONMENT });
  expect(errors[0]?.message, stderr).toMatch(/^nothing can go on/);
});

/** What srun gives the tasks of a step. */
const slurm = (step: number, layout: string, tasks: number, task: number, node = 0) => ({
  SLURM_JOB_ID: String(process.pid),
  SLURM_STEP_ID: String(step),
  SLURM_STEP_TASKS_PER_NODE: layout,
  SLURM_STEP_NUM_TASKS: String(tasks),
  SLURM_PROCID: String(task),
  SLURM_NODEID: String(node),
  SLURMD_NODENAME: `node${node}`,
});

test("each of srun's hosts writes its own report, even of a rank that starts when the others have ended", async () => {
  const cwd = join(folder, "hosts");
  mkdirSync(cwd);
  const task = (number: number, node: number, scenario: string) =>
    start(["run", "--json", "report.json", program, scenario, "clean"], { cwd, env: slurm(0, "2,1", 3, number, node) });
  const [early, elsewhere] = [task(0, 0, "overrun"), task(2, 1, "underrun")];
  await early.printed("right");
  const late = task(1, 0, "underrun");
  const statuses = (await Promise.all([early.ended, late.ended, elsewhere.ended])).map(({ status }) => status);
  expect(statuses).toEqual([0, 66, 66]);
  const names = readdirSync(cwd);
  expect(names).toEqual(["report.node0.json", "report.node1.json"]);
  expect(names.map((name) => saved(join(cwd, name)).findings.length)).toEqual([2, 1]);
  expect((await hipsan(["report", ...names], { cwd })).stderr).toContain("hipsan: 2 errors");
});

test("a signal to one rank stops the host's ranks, and one of them prints the report", async () => {
  const ranks = [0, 1].map((task) => start(["run", "--json", "-", program, "pause"], { env: slurm(1, "2", 2, task) }));
  await expect.poll(() => processesWith(`${program}\0pause`).length, { timeout: 60_000 }).toBe(6);
  ranks[0].child.kill("SIGINT");
  const ended = await Promise.all(ranks.map((rank) => rank.ended));
  expect(ended.map(({ status }) => status)).toEqual([130, 130]);
  expect(JSON.parse(ended.map(({ stdout }) => stdout).join("")).notes.join()).toContain("interrupted by SIGINT");
});

test("launchers are known by their variables, the innermost first", () => {
  expect(placeInJob({ SLURM_JOB_ID: "1", SLURM_PROCID: "0", SLURM_NTASKS: "4" })).toBeUndefined();
  expect(placeInJob(slurm(0, "1", 1, 0))).toBeUndefined();
  expect(placeInJob(slurm(0, "4(x3),2", 14, 13, 3))).toMatchObject({ rank: 13, ranksHere: 2, ranksInAll: 14 });
  const hydra = { PMI_RANK: "5", PMI_SIZE: "8", MPI_LOCALNRANKS: "4" };
  expect(placeInJob({ ...slurm(0, "1(x2)", 2, 1, 1), ...hydra })).toMatchObject({ rank: 5, ranksHere: 4 });
});
