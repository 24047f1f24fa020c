// The examples, built by ROCm's own hipcc and headers instead of tools/hipcc.
import { join } from "node:path";
import catalogue from "../../../examples/examples.json" with { type: "json" };
import type { Suite, Trial } from "../trial.ts";

type Options = Record<string, string>;

interface Example {
  options: Options;
  libraries?: string[];
  bugs: Record<string, { options?: Options; arguments?: string[] }>;
}

const EXAMPLES: Record<string, Example> = catalogue;
const STEP_SECONDS = 600;

const flags = (options: Options): string[] => Object.entries(options).flatMap(([name, value]) => [`--${name}`, value]);

/** Under hipsan, where the compiler finds the trial's GPU. */
async function build(trial: Trial, name: string, source: string, libraries: string[] = []): Promise<string> {
  const program = join(trial.folder, name);
  const compile = ["hipcc", "--offload-arch=native", "-std=c++17", "-O2", "-g", source, "-o", program];
  const { status, output } = await trial.runFor(STEP_SECONDS, [...compile, ...libraries.map((it) => `-l${it}`)], {});
  if (status !== 0) throw new Error(output);
  return program;
}

async function runExample(trial: Trial, name: string, { options, libraries, bugs }: Example): Promise<void> {
  const program = await build(trial, name, `examples/${name}/main.hip`, libraries);
  const own = { ...options, gpu: trial.gpu };

  const clean = await trial.runFor(STEP_SECONDS, [program], { options: [...flags(own), "--check", "all"] });
  const isSilent = clean.status === 0 && !clean.isLate && clean.findings.length === 0;
  trial.verdicts.set(name, isSilent ? "passed" : "failed");

  for (const [kind, bug] of Object.entries(bugs)) {
    const command = [program, ...(bug.arguments ?? ["--bug", kind])];
    const { output, findings } = await trial.runFor(STEP_SECONDS, command, {
      options: flags({ ...own, ...bug.options }),
    });
    const isNamed = findings.length > 0 && findings.every((finding) => finding.kind === kind);
    const cannotShow = bug.options?.gpu === trial.gpu || (kind === "numa-policy" && /not available/.test(output));
    trial.verdicts.set(`${name} --bug ${kind}`, isNamed ? "passed" : cannotShow ? "skipped" : "failed");
  }
}

async function compareWithRccl(trial: Trial): Promise<void> {
  const program = await build(trial, "symmetric-sums", "tests/rocm/suites/symmetric-sums.hip", ["rccl"]);
  for (const gpus of [2, 4]) {
    const { output, isLate } = await trial.run([program], { gpus });
    const verdict = isLate ? "unfinished" : /^equal$/m.test(output) ? "passed" : "failed";
    trial.verdicts.set(`symmetric-sums on ${gpus} GPUs`, verdict);
  }
}

export const examples: Suite = {
  name: "examples",
  packages: ["libnuma-dev"],
  gpus: ["mi300x"],
  async run(trial) {
    const { only } = trial.settings;
    if (only.test("symmetric-sums")) await compareWithRccl(trial);
    for (const [name, example] of Object.entries(EXAMPLES)) {
      if (only.test(name)) await runExample(trial, name, example);
    }
  },
};
