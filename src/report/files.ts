// The files that a report is written to.
import { hostname } from "node:os";
import { writeAtomically } from "../os/text-file.ts";
import type { Finding, Report } from "./finding.ts";
import { renderHtml } from "./html/page.ts";
import { renderSarif } from "./sarif.ts";
import { generateSuppressions } from "./suppressions.ts";

const RENDERINGS = {
  json: (report: Report): string => `${JSON.stringify(report, null, 2)}\n`,
  sarif: (report: Report): string => renderSarif(report),
  html: renderHtml,
  genSuppressions: ({ findings }: Report, joined: Finding[]): string => generateSuppressions([...findings, ...joined]),
};

export type Format = keyof typeof RENDERINGS;

export const FORMATS = Object.keys(RENDERINGS) as Format[];

export interface ReportFile {
  format: Format;
  path: string;
}

/** In a name, "%p" stands for a process id and "%h" for the host. */
export function reportFiles(
  names: Partial<Record<Format, string>>,
  pid = process.pid,
  host = hostname(),
): ReportFile[] {
  return FORMATS.flatMap((format) => {
    const path = names[format]?.replace(/%[ph]/g, (field) => (field === "%p" ? String(pid) : host));
    return path === undefined ? [] : { format, path };
  });
}

/**
 * One that cannot be written does not cost the others. The `joined` findings only add to another's count, but would
 * take its place if that alone were suppressed.
 */
export function writeReport(files: readonly ReportFile[], report: Report, joined: Finding[] = []): void {
  const failures: unknown[] = [];
  for (const { format, path } of files) {
    try {
      writeAtomically(path, RENDERINGS[format](report, joined));
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures.length > 0) throw failures[0];
}
