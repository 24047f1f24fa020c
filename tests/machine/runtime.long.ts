import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, root } from "../support/compile.ts";
import { run } from "../support/run.ts";
import { expectClean, scenariosOf, source } from "./scenarios.ts";

const overrun = () => compile(join(root, "tests", "cases", "deadlock-barrier-overrun.hip"));

test.each([1, 100, 200, 300, 400, 500, 600, 700, 800, 900])(
  "from seed %i the overrun barrier is found within 32 schedules, and replays ten times",
  async (first) => {
    const program = await overrun();
    const found = await run([program], { options: ["--seed", `${first}`, "--schedules", "32"] });
    expect(found.errors[0]?.message, found.stderr).toMatch(/overwrote it|can overwrite/);
    const seed = /replay it with --seed (\d+)/.exec(found.stderr)?.[1] as string;
    console.log(`from seed ${first}: schedule ${Number(seed) - first + 1}`);
    for (let replay = 0; replay < 10; replay++) {
      expect((await run([program], { options: ["--seed", seed] })).errors[0]?.message).toBe(found.errors[0].message);
    }
  },
);

test("a rank that waits in a kernel for one that waits in MPI_Barrier is a probable deadlock", async () => {
  const mpi = (part: string) =>
    execFileSync("mpicc", [`--showme:${part}`], { encoding: "utf8" })
      .trim()
      .split(/\s+/);
  const flags = ["-O2", "-g", "-DOMPI_SKIP_MPICXX", ...mpi("compile"), ...mpi("link")];
  const command = [
    "mpirun",
    "--allow-run-as-root",
    "--oversubscribe",
    "-n",
    "2",
    await compile(source("ranks.hip"), { flags }),
  ];
  const { status, errors } = await run(command, { options: ["--deadlock-grace", "2"] });
  expect([status, errors[0].message]).toEqual([66, expect.stringMatching(/^probable deadlock.*of rank 0/)]);
  expect(errors[0].notes?.join()).toContain("of rank 1 is running outside HIP");
});

// Unless its heap is bounded, V8 lets garbage pile up to several times what is live.
test("300,000 more launches take no more memory than the first 100,000", async () => {
  const env = { NODE_OPTIONS: "--max-old-space-size=80" };
  const ran = await scenariosOf("ordering.hip")("many_launches", [], { timeout: 1_000_000, env });
  expectClean(ran);
  const [before, after] = ran.stdout.split("\n").map(Number);
  console.log(`peak: ${before} kB, then ${after} kB`);
  expect(after).toBeLessThan(1.2 * before);
});

test("launches that pass 6,000 barriers with their peers fit in a small heap", async () => {
  const env = { NODE_OPTIONS: "--max-old-space-size=80" };
  expectClean(await scenariosOf("barrier-rounds.hip")("", ["--gpus", "4"], { timeout: 1_000_000, env }));
});
