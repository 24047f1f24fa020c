// `npm run test:rocm`: seeded samples of the tests of ROCm 7.2's libraries, under hipsan, in a root of their own.
import { execFileSync } from "node:child_process";
import { availableParallelism } from "node:os";
import { resolve } from "node:path";
import { parseArgs } from "node:util";
import type { Finding } from "../../src/report/finding.ts";
import { isKnownBug } from "./known-bugs.ts";
import { examples } from "./suites/examples.ts";
import { ggml } from "./suites/ggml.ts";
import { hipblaslt } from "./suites/hipblaslt.ts";
import { llama } from "./suites/llama.ts";
import { miopen } from "./suites/miopen.ts";
import { rccl, rcclUnitTests } from "./suites/rccl.ts";
import { rocblas } from "./suites/rocblas.ts";
import { rocfft } from "./suites/rocfft.ts";
import { rocsolver } from "./suites/rocsolver.ts";
import { rocsparse } from "./suites/rocsparse.ts";
import { groupBy, type Settings, type Suite, Trial, type Verdict } from "./trial.ts";

const SUITES = [rocblas, rocsolver, rocsparse, rocfft, hipblaslt, miopen, rccl, rcclUnitTests, ggml, llama, examples];
const VERDICTS: Verdict[] = ["passed", "failed", "unfinished", "skipped"];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    gpu: { type: "string", multiple: true },
    cases: { type: "string", default: "1" },
    only: { type: "string", default: "" },
    minutes: { type: "string", default: "10" },
    check: { type: "string" },
    jobs: { type: "string", default: `${Math.min(availableParallelism(), 4)}` },
    hipsan: { type: "string", default: "dist/hipsan.js" },
    logs: { type: "string", default: "build/rocm" },
  },
});

const settings: Settings = {
  seed: Number(process.env.SEED ?? 1),
  cases: Number(values.cases),
  only: new RegExp(values.only, "i"),
  minutes: Number(values.minutes),
  hipsan: resolve(values.hipsan),
  options: ["--threads", "1", ...(values.check ? ["--check", values.check] : [])],
  logs: resolve(values.logs),
};

function suiteNamed(name: string): Suite {
  const suite = SUITES.find((each) => each.name === name);
  if (suite) return suite;
  console.error(`there is no suite ${name}; choose from ${SUITES.map((each) => each.name).join(", ")}`);
  process.exit(2);
}

function complaints(trial: Trial): string[] {
  const unknown = trial.findings.filter((finding) => finding.severity === "error" && !isKnownBug(finding));
  return [
    ...trial
      .casesThat("failed")
      .filter((name) => !trial.spoilt.has(name))
      .map((name) => `failed: ${name}`),
    ...new Set(unknown.map(({ kind, message, kernel = "" }) => `${kind}: ${message} ${kernel.slice(0, 80)}`)),
    ...(trial.casesThat("passed").length === 0 ? ["no case passed"] : []),
  ];
}

function row(trial: Trial): string {
  const label = (finding: Finding): string =>
    finding.kind + (isKnownBug(finding) ? " (known)" : finding.severity === "warning" ? " (warning)" : "");
  const kinds = [...groupBy(trial.findings, label)].map(([kind, { length }]) => `${length} ${kind}`);
  const counts = VERDICTS.map((verdict) => {
    const { length } = trial.casesThat(verdict);
    return verdict === "failed" && trial.spoilt.size > 0 ? `${length} (${trial.spoilt.size} known)` : length;
  });
  return `| ${[trial.suite.name, trial.gpu, ...counts, kinds.join(", ") || "none", Math.round(trial.seconds)].join(" | ")} |`;
}

async function attempt(suite: Suite, gpu: string): Promise<string> {
  const trial = new Trial(suite, gpu, settings);
  await suite.run(trial).catch((error: Error) => trial.verdicts.set(error.message, "failed"));
  const faults = complaints(trial);
  if (faults.length > 0) process.exitCode = 1;
  console.error([row(trial), ...faults, ...(faults.length > 0 ? [`logs: ${trial.folder}`] : [])].join("\n  "));
  return row(trial);
}

const suites = positionals.length > 0 ? positionals.map(suiteNamed) : SUITES;
execFileSync("scripts/rocm", ["install", ...suites.flatMap(({ packages }) => packages)], { stdio: "inherit" });
const waiting = suites.flatMap((suite) => (values.gpu ?? suite.gpus).map((gpu) => ({ suite, gpu }))).entries();
const rows: string[] = [];
await Promise.all(
  Array.from({ length: Number(values.jobs) }, async () => {
    for (const [at, { suite, gpu }] of waiting) rows[at] = await attempt(suite, gpu);
  }),
);
console.log(`\nSeed ${settings.seed}\n`);
console.log("| Suite | GPU | Passed | Failed | Unfinished | Skipped | Findings | Seconds |");
console.log("|---|---|--:|--:|--:|--:|---|--:|");
console.log(rows.join("\n"));
