// Each *.hip file here says in its first comments what hipsan must make of it. A faulty one marks its offending line
// with "// here", and is correct when built with -DFIXED. Its whole report is in reports/.
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect } from "vitest";
import { compile, root } from "../support/compile.ts";
import { HOT, type Ran, run, type Settings } from "../support/run.ts";

const folder = join(root, "tests", "cases");

export const CASES = readdirSync(folder)
  .filter((name) => name.endsWith(".hip"))
  .map((name) => basename(name, ".hip"));

const sourceOf = (name: string) => readFileSync(join(folder, `${name}.hip`), "utf8");

/** The words after "// FIELD:". */
const field = (name: string, label: string): string[] =>
  new RegExp(`^// ${label}: (.+)`, "m")
    .exec(sourceOf(name))?.[1]
    .trim()
    .split(/[\s|]+/) ?? [];

export const optionsOf = (name: string) => field(name, "options");
export const FAULTY_CASES = CASES.filter((name) => field(name, "expect")[0] !== "clean");

export const suits = (name: string, arch: string) =>
  (field(name, "arch")[0] ?? arch) === arch && (arch.startsWith("gfx9") || !field(name, "needs").includes("wave64"));

export const build = (name: string, arch: string, level: string, ...flags: string[]) =>
  compile(join(folder, `${name}.hip`), { arch, flags: [level, "-g", ...flags] });

/** With the default checks, kernels get rows and workers. A fault that they leave out says "// needs: all-checks". */
const checksThatFind = (name: string) => (field(name, "needs").includes("all-checks") ? ["all"] : ["default", "all"]);

function expectFault(name: string, { status, errors, stderr }: Ran) {
  const kinds = field(name, "expect");
  expect(kinds, stderr).toContain(errors[0]?.kind);
  const line =
    sourceOf(name)
      .split("\n")
      .findIndex((row) => row.endsWith("// here")) + 1;
  // Either side of a race or a deadlock may be the marked one.
  const sites = /race|deadlock|missing-|not-coherent/.test(kinds.join())
    ? errors[0].sites
    : errors[0].sites.slice(0, 1);
  const places = sites.flatMap(({ frames }) => frames.map((frame) => `${basename(frame.file ?? "")}:${frame.line}`));
  expect(places, stderr).toContain(`${name}.hip:${line}`);
  expect(status).toBe(66);
}

export async function checkCase(name: string, arch: string, level: string) {
  // Cases are too short for their code to become hot by itself.
  const env = arch === "gfx950" ? HOT : undefined;
  const runWith = (program: string, checks: string) =>
    run([program], { options: ["--check", checks, ...optionsOf(name)], env });
  const isFaulty = FAULTY_CASES.includes(name);
  if (isFaulty && (level !== "-O0" || !field(name, "needs").includes("optimised"))) {
    for (const checks of checksThatFind(name)) expectFault(name, await runWith(await build(name, arch, level), checks));
  }
  const correct = await build(name, arch, level, ...(isFaulty ? ["-DFIXED"] : []));
  for (const checks of ["default", "all"]) {
    const { status, errors, stderr } = await runWith(correct, checks);
    expect({ status, errors }, stderr).toEqual({ status: 0, errors: [] });
  }
}

/** Less what differs from one machine or run to the next. */
const portable = (report: string) =>
  report
    .replaceAll(`${folder}/`, "")
    .replaceAll("tests/cases/", "")
    .replace(/0x[0-9a-f]{9,}/g, "0xADDRESS")
    .replace(/\d{1,3}(,\d{3}){4,}/g, "MANY")
    .replace(/\b(pid|process|thread)( +)\d{2,}/g, "$1$2N")
    .replace(/\S*hipsan-tests\//g, "")
    .replace(/-[0-9a-f]{16}\b/g, "");

/** Threads and processes that race can change places from one run to the next, and their findings too, so only one is kept. */
const oneFindingOf = (report: string) =>
  `${
    report
      .replace(/\b(GPU|stream|offset) \d+/g, "$1 N")
      .replace(/^ +in process .*\n/gm, "")
      .split("\n\n")
      .sort()[0]
  }\n`;

export async function reportOf(name: string, env: Settings["env"] = {}): Promise<string> {
  const program = await build(name, field(name, "arch")[0] ?? "gfx942", "-O2");
  const options = ["--check", checksThatFind(name)[0], "--threads", "1", ...optionsOf(name)];
  const ran = await run([program], { options, env: { ...env, NO_COLOR: "1" }, cwd: root });
  expectFault(name, ran);
  const report = portable(ran.stderr);
  const hostsRace = ran.errors[0].kind === "stream-race" && /<thread>|\bfork\(/.test(sourceOf(name));
  return hostsRace ? oneFindingOf(report) : report;
}

/** `--update` rewrites the kept one. */
export const checkReport = async (name: string) =>
  expect(await reportOf(name)).toMatchFileSnapshot(join(folder, "reports", `${name}.txt`));
