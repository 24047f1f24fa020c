// What every command does with its findings: filter them, show them as they come, and write the files at the end.

import { plural, printable } from "../base/text.ts";
import { UserError } from "../base/user-error.ts";
import { checkWritable, readTextFile } from "../os/text-file.ts";
import { Causes } from "./causes.ts";
import { Excerpts } from "./excerpts.ts";
import { statusForFindings } from "./exit-status.ts";
import { type ReportFile, reportFiles, writeReport } from "./files.ts";
import type { Finding, Report } from "./finding.ts";
import { mainFrame } from "./frames.ts";
import { MAX_SUPPRESSION_BYTES, parseSuppressions, type Suppression, suppresses } from "./suppressions.ts";
import { renderFinding, wantsColor } from "./text.ts";
import { summary } from "./wording.ts";

/** In the name of a file to write, "%p" stands for hipsan's process id and "%h" for the host. */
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

const NO_LINES_HINT =
  "for source lines, compile with -g (it does not change the code), and have llvm-symbolizer or addr2line installed";

export class Reporter {
  /** Those that are not suppressed. */
  readonly findings: Finding[] = [];
  /** The process that goes without saying. Findings from any other name theirs. */
  mainPid?: number;
  readonly files: ReportFile[];
  /** See `suspect`. */
  suspected?: Finding;
  readonly #options: ReportOptions;
  readonly #output: TextOutput;
  readonly #rules: Suppression[] = [];
  readonly #matches = new Map<string, number>();
  readonly #notes = new Set<string>();
  readonly #excerpts = new Excerpts();
  readonly #causes = new Causes();
  /** The finding that was shown for each cause, and the later ones that only add to its count. */
  readonly #byCause = new Map<string, Finding[]>();
  #suppressed = 0;

  /** Throws a `UserError` for a file that cannot be read or written. */
  constructor(options: ReportOptions, output: TextOutput = process.stderr) {
    this.#options = options;
    this.#output = output;
    this.files = reportFiles(options);
    for (const { path } of this.files) checkWritable(path);
    const { suppressions } = options;
    if (suppressions === undefined) return;
    if (suppressions === options.genSuppressions) {
      throw new UserError(`--gen-suppressions would replace the rules in ${suppressions}; name another file`);
    }
    this.#rules = parseSuppressions(readTextFile(suppressions, MAX_SUPPRESSION_BYTES), suppressions);
    for (const { text } of this.#rules) this.#countMatches(text, 0);
  }

  /** Shows a new finding. Returns false if it is suppressed. Its count may grow until `finish`. */
  add(finding: Finding): boolean {
    if (this.#suppress(finding)) return false;
    if (this.#joinsEarlier(finding)) return true;
    this.#excerpts.addTo(finding);
    this.#show(finding);
    return true;
  }

  /** Opens no source file: the paths in a saved report are another machine's. */
  addSaved({ findings, notes = [], ...counts }: Report): void {
    for (const finding of findings) if (!this.#suppress(finding)) this.#show(finding);
    for (const note of notes) this.note(note);
    this.resume({ ...counts, findings: [] });
  }

  /** Says it once, and keeps it in the report. */
  note(text: string): void {
    if (this.#notes.has(text)) return;
    this.#notes.add(text);
    this.#say(text);
  }

  isSuppressed(finding: Finding): boolean {
    return this.#rules.some((rule) => suppresses(rule, finding));
  }

  /** Shows an error that may yet prove none as a warning, and keeps it out of the report. */
  suspect(finding: Finding, outlook: string): void {
    if (this.isSuppressed(finding)) return;
    this.#excerpts.addTo(finding);
    this.suspected = finding;
    this.#render({ ...finding, severity: "warning", notes: [...(finding.notes ?? []), outlook] });
  }

  withdraw(why?: string): void {
    if (this.suspected && why) this.#say(why);
    this.suspected = undefined;
  }

  /** Goes on from a snapshot, all of which has been shown. */
  resume({ findings, notes = [], suppressed = 0, suppressions = [] }: Report): void {
    for (const finding of findings) this.findings.push(finding);
    for (const note of notes) this.#notes.add(note);
    for (const { rule, matches } of suppressions) this.#countMatches(rule, matches);
    this.#suppressed += suppressed;
  }

  /** The report so far. `extra` joins it. */
  snapshot<Extra extends object>(extra: Extra = {} as Extra): Report & Extra {
    const report: Report & Extra = { version: 1, findings: this.#withJoined(), ...extra };
    if (this.#notes.size > 0) report.notes = [...this.#notes];
    if (this.#suppressed > 0) report.suppressed = this.#suppressed;
    if (this.#matches.size > 0) report.suppressions = [...this.#matches].map(([rule, matches]) => ({ rule, matches }));
    return report;
  }

  /** Shows the summary, if there is anything to sum up, and writes the files. */
  finish<Extra extends object>(extra?: Extra): Report & Extra {
    const report = this.snapshot(extra);
    this.#sumUp(report);
    const joined = [...this.#byCause.values()].flatMap((same) => same.slice(1));
    writeReport(this.files, report, joined);
    return report;
  }

  /** `otherwise` is the status when no finding decides it, such as the program's own. */
  exitStatus(otherwise = 0): number {
    return statusForFindings(this.findings, this.#options.errorExitcode) ?? otherwise;
  }

  #joinsEarlier(finding: Finding): boolean {
    const cause = this.#causes.of(finding);
    if (cause === undefined) return false;
    const same = this.#byCause.get(cause) ?? [];
    this.#byCause.set(cause, same);
    return same.push(finding) > 1;
  }

  #withJoined(): Finding[] {
    const groups = new Map([...this.#byCause.values()].map((same) => [same[0], same]));
    return this.findings.map((finding) => {
      const same = groups.get(finding) ?? [];
      if (same.length < 2) return finding;
      const note = `the count includes ${plural(same.length - 1, "other place")} with the same cause`;
      return {
        ...finding,
        count: same.reduce((sum, { count }) => sum + count, 0),
        notes: [...(finding.notes ?? []), note],
      };
    });
  }

  #suppress(finding: Finding): boolean {
    const rules = this.#rules.filter((rule) => suppresses(rule, finding));
    for (const { text } of rules) this.#countMatches(text, 1);
    if (rules.length > 0) this.#suppressed++;
    return rules.length > 0;
  }

  #countMatches(rule: string, count: number): void {
    this.#matches.set(rule, (this.#matches.get(rule) ?? 0) + count);
  }

  #show(finding: Finding): void {
    this.findings.push(finding);
    this.#render(finding);
  }

  #render(finding: Finding): void {
    const showProcess = finding.process?.pid !== this.mainPid;
    this.#output.write(`${renderFinding(finding, { color: wantsColor(this.#output), showProcess })}\n`);
  }

  #say(text: string): void {
    this.#output.write(`hipsan: ${printable(text)}\n`);
  }

  #sumUp(report: Report): void {
    const frames = report.findings.map(({ sites }) => mainFrame(sites[0]));
    if (frames.some((frame) => frame?.offset && !frame.file)) this.#say(NO_LINES_HINT);
    for (const [rule, matches] of this.#matches) if (matches === 0) this.#say(`warning: unused suppression: ${rule}`);
    if (report.findings.length > 0 || report.suppressed) this.#say(summary(report));
  }
}
