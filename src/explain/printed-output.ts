// What the program, its frameworks and the kernel print beside the runtime's own messages.
import { detached } from "../base/text.ts";
import type { LogLine } from "./events.ts";
import { type Complaint, Complaints } from "./grammar/complaints.ts";
import { PythonStacks } from "./grammar/python.ts";
import { Setting } from "./grammar/setting.ts";
import { Watchdog } from "./grammar/watchdog.ts";
import { type Sign, Signs } from "./platform.ts";
import { LINE_SIGNATURES, type LineSignature } from "./signatures.ts";
import { Statements } from "./statements.ts";
import { SUSPECTS, type Suspect } from "./suspects.ts";

/** Servers print their whole configuration on one line, with what matters near its start. */
const LONGEST_READ = 8192;
const DRIVER_LINE = /\bamdgpu(?: [0-9a-f]{4}:|: )/;
const CRASH =
  /\b[A-Z]\w{1,40}Error: \S|GGML_ASSERT|[Ss]egmentation fault|segfault at|Watchdog timeout|free\(\): |double free|terminate called|blocked for more than \d+ seconds|error while loading shared libraries/;

export class PrintedOutput {
  readonly setting = new Setting();
  readonly stacks = new PythonStacks();
  readonly complaints = new Complaints(this.stacks);
  readonly watchdog = new Watchdog();
  readonly statements = new Statements();
  /** The first line that tells of a failure of any kind, for a log with none that hipsan knows. */
  crash?: { at: LogLine; text: string };
  hasDmesg = false;
  private readonly signLines = new Signs(LINE_SIGNATURES);
  private readonly suspectLines = new Signs(SUSPECTS);

  constructor(private readonly onComplaint: (complaint: Complaint) => void) {}

  /** Returns whether the line tells of a failure. */
  read(line: string, at: LogLine): boolean {
    const text = line.slice(0, LONGEST_READ);
    this.hasDmesg ||= DRIVER_LINE.test(text);
    this.setting.read(text);
    this.stacks.read(text, at);
    this.suspectLines.read(text, at);
    const crash = this.crash ? null : CRASH.exec(text);
    if (crash) this.crash = { at, text: detached(text.slice(crash.index, crash.index + 200).trimEnd()) };
    const reported = this.complaints.read(text, at);
    const complaint = reported === "repeated" ? undefined : reported;
    if (complaint) this.onComplaint(complaint);
    const isHang = this.watchdog.read(text, at);
    if (!reported && !isHang) this.statements.read(text, at, (it) => this.stacks.endedBy(it));
    return [complaint, isHang, this.signLines.read(text, at)].some(Boolean);
  }

  get signs(): Sign[] {
    return this.signLines.all.filter(({ signature }) => this.counts(signature));
  }

  get suspects(): Sign<Suspect>[] {
    return this.suspectLines.all.filter(({ signature }) => this.counts(signature));
  }

  private counts({ onlyWith }: LineSignature): boolean {
    const failures = [
      ...this.complaints.all.map(({ status }) => status),
      ...this.statements.errors,
      this.crash?.text ?? "",
    ];
    return !onlyWith || failures.some((failure) => onlyWith.test(failure));
  }
}
