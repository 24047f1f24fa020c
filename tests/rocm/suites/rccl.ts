import { join } from "node:path";
import { listCases, runCases } from "../googletest.ts";
import type { Suite, Trial } from "../trial.ts";

const COLLECTIVES = ["all-reduce", "all-gather", "reduce-scatter", "broadcast", "send-receive"];

/** RCCL picks its protocol by size: flags beside the data for small messages, and flags after it for large ones. */
const SMALL_COUNTS = [1, 77, 1000, 4099];
const LARGE_COUNTS = [40_000, 70_001];

async function runCollectives(trial: Trial, program: string, ranks: string, gpus: number): Promise<void> {
  const layout = `${gpus} GPUs in ${ranks === "process" ? "one process" : `${gpus} processes`}`;
  if (!trial.settings.only.test(layout)) return;
  const counts = [SMALL_COUNTS, LARGE_COUNTS].map((choices) => trial.pick(layout, choices));
  const command = [program, ranks, gpus, trial.settings.seed, ...counts].map(String);
  const { output, isLate } = await trial.run(command, { gpus });
  for (const name of counts.flatMap((count) => COLLECTIVES.map((collective) => `${collective} of ${count}`))) {
    const hasFailed = output.includes(`failed ${name}\n`);
    const unsaid = isLate ? "unfinished" : "failed";
    trial.verdicts.set(
      `${name} on ${layout}`,
      hasFailed ? "failed" : output.includes(`ok ${name}\n`) ? "passed" : unsaid,
    );
  }
}

export const rccl: Suite = {
  name: "rccl",
  packages: [],
  gpus: ["mi300x", "w7900"],
  async run(trial) {
    const program = join(trial.folder, "collectives");
    const source = ["-g", "-D__HIP_PLATFORM_AMD__", "tests/rocm/suites/collectives.cpp"];
    const { status, output } = await trial.inRoot(["g++", ...source, "-o", program, "-lrccl", "-lamdhip64"]);
    if (status !== 0) throw new Error(output);
    for (const gpus of [2, 4, 8]) {
      for (const ranks of ["process", "processes"]) await runCollectives(trial, program, ranks, gpus);
    }
  },
};

export const rcclUnitTests: Suite = {
  name: "rccl-unit",
  packages: ["librccl1-tests"],
  gpus: ["mi300x"],
  async run(trial) {
    const command = ["/usr/libexec/rocm/librccl1-tests/rccl-UnitTests"];
    // The tests' own settings: two ranks in one process, and no limit on the time that a collective takes.
    const env = { UT_MIN_GPUS: "2", UT_PROCESS_MASK: "1", UT_TIMEOUT_US: "2000000000" };
    const all = await listCases(trial, command, { gpus: 2 });
    const collectives = all.filter(({ name }) => /\.(InPlace|OutOfPlace|SinglePairs)/.test(name));
    const sample = trial.sample(collectives, ({ group }) => group);
    await runCases(trial, command, sample, { env, gpus: 2 });
  },
};
