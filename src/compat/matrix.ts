// The table of releases against GPUs.

import { printable } from "../base/text.ts";
import { RELEASES } from "../hip/releases.ts";
import type { Finding } from "../report/finding.ts";
import { holds, listReleases, type ReleaseSet, releasesWhere } from "./release-set.ts";
import type { Concern } from "./usage.ts";

/** The worst comes first. "rebuild" means that a binary is linked against another major release's library. */
const VERDICTS = ["unavailable", "no-code-object", "rebuild", "warning", "ok"] as const;

export type Support = (typeof VERDICTS)[number];

export interface MatrixRow {
  release: string;
  /** By GPU, or under "any" where no GPU is named or found. */
  gpus: Record<string, Support>;
}

export const ANY_GPU = "any";

const verdictOf = ({ kind, severity }: Finding): Support =>
  severity === "error" && (kind === "unavailable" || kind === "no-code-object") ? kind : "warning";

export function buildMatrix(range: ReleaseSet, gpus: string[], concerns: Concern[], sonames: number[]): MatrixRow[] {
  const columns = gpus.map((gpu) => {
    const marked = new Map<Support, ReleaseSet>([
      ["rebuild", releasesWhere(({ soname }) => sonames.some((each) => each !== soname))],
    ]);
    for (const { finding, releases, gpus: only } of concerns) {
      if (only && gpu !== ANY_GPU && !only.includes(gpu) && !only.includes(gpu.split(":")[0])) continue;
      marked.set(verdictOf(finding), (marked.get(verdictOf(finding)) ?? 0n) | releases);
    }
    return marked;
  });
  return listReleases(range).map((release) => {
    const index = RELEASES.indexOf(release);
    const cells = columns.map((marked) => VERDICTS.find((each) => holds(marked.get(each) ?? 0n, index)) ?? "ok");
    return { release: release.name, gpus: Object.fromEntries(gpus.map((gpu, column) => [gpu, cells[column]])) };
  });
}

/** Successive releases with the same verdicts share a line. */
export function renderMatrix(rows: MatrixRow[]): string {
  const position = ({ release }: MatrixRow): number => RELEASES.findIndex(({ name }) => name === release);
  const runs: MatrixRow[][] = [];
  for (const row of rows) {
    const last = runs.at(-1)?.at(-1);
    const continues =
      last && position(last) + 1 === position(row) && JSON.stringify(last.gpus) === JSON.stringify(row.gpus);
    if (continues) runs[runs.length - 1].push(row);
    else runs.push([row]);
  }
  const lines = [
    ["ROCm", ...Object.keys(rows[0].gpus).map((gpu) => (gpu === ANY_GPU ? "any GPU" : printable(gpu)))],
    ...runs.map(([first, ...rest]) => [
      [first, ...rest.slice(-1)].map(({ release }) => release).join(" to "),
      ...Object.values(first.gpus),
    ]),
  ];
  const widths = lines[0].map((_, column) => Math.max(...lines.map((cells) => cells[column].length)));
  const aligned = lines.map((cells) => cells.map((cell, column) => cell.padEnd(widths[column])).join("  "));
  return aligned.map((line) => `${line.trimEnd()}\n`).join("");
}
