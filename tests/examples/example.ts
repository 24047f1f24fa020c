// Runs the examples as `npm run example` does.
import { spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect } from "vitest";
import type { Finding, Site } from "../../src/report/finding.ts";
import { root } from "../support/compile.ts";

export const ALL_CHECKS = ["--check", "all", "--leak-check"];

export const script = (...args: string[]) =>
  spawnSync(process.execPath, ["scripts/example.mjs", ...args], { cwd: root, encoding: "utf8" });

export function example(name: string, ...args: string[]) {
  const folder = mkdtempSync(join(tmpdir(), "hipsan-example-"));
  try {
    const report = join(folder, "report.json");
    const { status, stdout, stderr } = script(name, ...args, "--json", report, "--time-limit", "900");
    expect(existsSync(report), stderr).toBe(true);
    const findings: Finding[] = JSON.parse(readFileSync(report, "utf8")).findings;
    return { status, stdout, stderr, findings };
  } finally {
    rmSync(folder, { recursive: true });
  }
}

/** Returns what it printed. Each example compares its own results with the host's, and exits with 1 if they differ. */
export function expectClean(name: string, ...options: string[]): string {
  const { status, stdout, stderr, findings } = example(name, ...options);
  expect(
    findings.map(({ kind }) => kind),
    stderr,
  ).toEqual([]);
  expect(status, stderr).toBe(0);
  return stdout;
}

/** Returns the first finding, having checked that there are none of another kind. */
export function expectBug(name: string, kind: string, status: number, ...options: string[]): Finding {
  const ran = example(name, "--bug", kind, ...options);
  expect([...new Set(ran.findings.map((finding) => finding.kind))], ran.stderr).toEqual([kind]);
  expect(ran.status, ran.stderr).toBe(status);
  return ran.findings[0];
}

/** The lines of the example's own source that a site passes through, innermost first. */
export const linesOf = (site: Site | undefined): string[] =>
  (site?.frames ?? [])
    .filter(({ file, line }) => line && file?.startsWith(join(root, "examples")))
    .map(({ file, line }) => readFileSync(file, "utf8").split("\n")[line - 1].trim());

export const siteOf = ({ sites }: Finding, role: string): Site | undefined => sites.find((site) => site.role === role);
