// What every command does with its findings: filter them, show them as they come, and write the files at the end.
import { Excerpts } from "./excerpts.ts";
import { statusForFindings, UserError } from "./exit-status.ts";
import type { Finding, Report } from "./finding.ts";
import { mainFrame } from "./frames.ts";
import { renderHtml } from "./html/page.ts";
import { renderSarif } from "./sarif.ts";
import {
  generateSuppressions,
  MAX_SUPPRESSION_BYTES,
  parseSuppressions,
  type Suppression,
  suppresses,
} from "./suppressions.ts";
import { renderFinding, wantsColor } from "./text.ts";
import { checkWritable, readTextFile, writeAtomically } from "./text-file.ts";
import { printable, summary } from "./wording.ts";

/** In the name of a file to write, "%p" stands for hipsan's process id. */
export interface ReportOptions {
  json?: string;
  sarif?: string;
  html?: string;
  suppressions?: string;
  genSuppressions?: string;
  errorExitcode?: number;
}

export interface TextOutput {
  isTTY?: boolean;
  write(text: string): unknown;
}

const RENDERINGS = {
  json: (report: Report): string => `${JSON.stringify(report, null, 2)}\n`,
  sarif: (report: Report): string => renderSarif(report),
  html: renderHtml,
  genSuppressions: (report: Report): string => generateSuppressions(report.findings),
};

const NO_LINES_HINT =
  "for source lines, compile with -g (it does not change the code), and have llvm-symbolizer or addr2line installed";

export class Reporter {
  /** Those that are not suppressed. */
  readonly findings: Finding[] = [];
  /** The process that goes without saying. Findings from any other name theirs. */
  mainPid?: number;
  readonly #options: ReportOptions;
  readonly #output: TextOutput;
  readonly #files: { path: string; render(report: Report): string }[] = [];
  readonly #rules: Suppression[] = [];
  readonly #usedRules = new Set<Suppression>();
  readonly #notes = new Set<string>();
  readonly #excerpts = new Excerpts();
  #suppressed = 0;

  /** Throws a `UserError` for a file that cannot be read or written. */
  constructor(options: ReportOptions, output: TextOutput = process.stderr) {
    this.#options = options;
    this.#output = output;
    for (const [format, render] of Object.entries(RENDERINGS)) {
      const path = options[format as keyof typeof RENDERINGS]?.replaceAll("%p", String(process.pid));
      if (path === undefined) continue;
      checkWritable(path);
      this.#files.push({ path, render });
    }
    const { suppressions } = options;
    if (suppressions === undefined) return;
    if (suppressions === options.genSuppressions) {
      throw new UserError(`--gen-suppressions would replace the rules in ${suppressions}; name another file`);
    }
    this.#rules = parseSuppressions(readTextFile(suppressions, MAX_SUPPRESSION_BYTES), suppressions);
  }

  /** Shows a new finding. Returns false if it is suppressed. Its count may grow until `finish`. */
  add(finding: Finding): boolean {
    this.#excerpts.addTo(finding);
    return this.addSaved(finding);
  }

  /** Like `add`, but opens no source file: the paths in a saved report are another machine's. */
  addSaved(finding: Finding): boolean {
    const rules = this.#rules.filter((rule) => suppresses(rule, finding));
    for (const rule of rules) this.#usedRules.add(rule);
    if (rules.length > 0) {
      this.#suppressed++;
      return false;
    }
    this.findings.push(finding);
    const showProcess = finding.process?.pid !== this.mainPid;
    this.#output.write(`${renderFinding(finding, { color: wantsColor(this.#output), showProcess })}\n`);
    return true;
  }

  /** Says it once, and keeps it in the report. */
  note(text: string): void {
    if (this.#notes.has(text)) return;
    this.#notes.add(text);
    this.#output.write(`hipsan: ${printable(text)}\n`);
  }

  /** Shows the summary, if there is anything to sum up, and writes the files. `extra` joins the JSON. */
  finish<Extra extends object>(extra: Extra = {} as Extra): Report & Extra {
    this.#noteLooseEnds();
    const report: Report & Extra = { version: 1, findings: this.findings, ...extra };
    if (this.#notes.size > 0) report.notes = [...this.#notes];
    if (this.#suppressed > 0) report.suppressed = (report.suppressed ?? 0) + this.#suppressed;
    if (this.findings.length > 0 || report.suppressed) this.#output.write(`hipsan: ${summary(report)}\n`);
    const failures: unknown[] = [];
    for (const { path, render } of this.#files) {
      try {
        writeAtomically(path, render(report));
      } catch (error) {
        failures.push(error);
      }
    }
    if (failures.length > 0) throw failures[0];
    return report;
  }

  /** `otherwise` is the status when no finding decides it, such as the program's own. */
  exitStatus(otherwise = 0): number {
    return statusForFindings(this.findings, this.#options.errorExitcode) ?? otherwise;
  }

  #noteLooseEnds(): void {
    const frames = this.findings.map(({ sites }) => mainFrame(sites[0]));
    if (frames.some((frame) => frame?.offset && !frame.line)) this.note(NO_LINES_HINT);
    for (const { line, text } of this.#rules.filter((rule) => !this.#usedRules.has(rule))) {
      this.note(`warning: the suppression at ${this.#options.suppressions}:${line} matched nothing: ${text}`);
    }
  }
}
