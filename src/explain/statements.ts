// Quotes the failures that have no status and no signature, and says who spoke.
import { detached } from "../base/text.ts";
import type { Finding, Frame } from "../report/finding.ts";
import { LIBRARY_LOGS, pythonSites } from "./complaint-report.ts";
import type { LogLine } from "./events.ts";
import { logSite } from "./traced-process.ts";
import { certaintyNote } from "./verdict.ts";
import { EXCEPTION, VOICES, type Voice } from "./voices.ts";

type Statement = Voice & { at: LogLine; text: string; frames: Frame[] };

const ANY = new RegExp([EXCEPTION, ...VOICES.map(({ pattern }) => pattern)].map(({ source }) => source).join("|"));
/** Before the words: source code, or a failure that the program caught and logged. */
const NOT_STATED =
  /<< ?"|printf ?\(|\b(?:except|raise|throw) |^\s*(?:#|\/\/)|\b(?:WARN(?:ING)?|INFO)\b|Warning: |\bW\d{4} /;
const [MOST_OF_A_VOICE, REACH, LONGEST] = [2, 80, 300];
const quote = (text: string): string =>
  detached(
    text
      .replace(/\{[^{}]{80,}\}/, "{...}")
      .slice(0, LONGEST)
      .trim(),
  );
const rankOf = ({ weight, isDriver }: Voice): number => (weight === "aside" ? 3 : weight ? 2 : isDriver ? 0 : 1);

export class Statements {
  private readonly said: Statement[] = [];
  private open?: Statement;

  /** `framesOf` gives the traceback that a line ends. */
  read(line: string, at: LogLine, framesOf: (line: string) => Frame[]): void {
    const { open } = this;
    const rest = open?.at.file === at.file && at.line <= open.at.line + REACH && open.rest?.exec(line);
    if (open && rest) {
      if (open.isDriver) this.keep(open);
      open.text += ` ... ${quote(rest[0])}`;
      this.open = undefined;
    } else if (ANY.test(line)) this.start(line, at, framesOf(line));
  }

  private start(line: string, at: LogLine, frames: Frame[]): void {
    const voice = VOICES.find(
      ({ pattern, files }) => pattern.test(line) || frames.some((it) => files?.test(`${it.file}`)),
    );
    const index = voice ? (voice.pattern.exec(line) ?? EXCEPTION.exec(line))?.index : undefined;
    if (!voice || index === undefined || NOT_STATED.test(line.slice(0, index))) return;
    // An oops has several headings, and the first says the most.
    if (this.open?.pattern === voice.pattern && this.open.at.file === at.file && at.line < this.open.at.line + 9)
      return;
    const statement = { ...voice, at, text: quote(line.slice(index)), frames };
    if (voice.rest) this.open = statement;
    if (!voice.rest || !voice.isDriver) this.keep(statement);
  }

  private keep(statement: Statement): void {
    const alike = this.said.filter(({ pattern }) => pattern === statement.pattern);
    if (alike.length < (statement.rest ? 1 : MOST_OF_A_VOICE) && alike.every(({ text }) => text !== statement.text))
      this.said.push(statement);
  }

  get errors(): string[] {
    return this.said.flatMap(({ weight, text }) => (weight ? [] : text));
  }

  /** Adds what `findings` do not cite to their first error, or else to a finding of its own. */
  addTo(findings: Finding[], failedLibraries: (string | undefined)[]): void {
    const cited = findings.flatMap(({ sites }) => sites.flatMap(({ frames }) => frames));
    const failed = [...failedLibraries, ...this.said.flatMap(({ weight, who }) => (weight ? [] : who))];
    const left = this.said
      .filter(({ at }) => !cited.some(({ file, line }) => file === at.file && line === at.line))
      .filter(({ weight, who }) => weight !== "aside" || failed.includes(who));
    const [first] = [...left].sort((a, b) => rankOf(a) - rankOf(b));
    let lead = findings.find(({ severity }) => severity === "error");
    if (first && (!lead || (rankOf(first) === 0 && lead.kind !== "platform"))) {
      lead = findingOf(first);
      findings.push(lead);
      left.splice(left.indexOf(first), 1);
    }
    const telling = left.filter(({ text }) => !/(?:ROCm|CUDA) error"?$/.test(text));
    lead?.sites.push(...telling.map(({ at, who, text }) => logSite(at, "log", "also", `${who} says: ${text}`)));
  }
}

function findingOf({ who, text, at, frames, weight, isDriver }: Statement): Finding {
  const variables = ["AMD_LOG_LEVEL=3", LIBRARY_LOGS[who]].filter(Boolean).join(" ");
  return {
    kind: isDriver ? "platform" : "api-error",
    severity: weight ? "warning" : "error",
    message: `${who} says: ${text}`,
    count: 1,
    sites: [logSite(at, "noticed"), ...pythonSites(frames)],
    notes: [
      certaintyNote(isDriver && !weight ? "probable" : "unknown"),
      ...(weight ? ["the log does not show whether the run recovered from it."] : []),
    ],
    help: isDriver
      ? "try another Linux kernel or amdgpu-dkms, and firmware. Report it to the driver's makers with all of dmesg."
      : `for what led to it, run again with ${variables}.`,
  };
}
