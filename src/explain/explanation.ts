// Reads logs one after another, and says what they show.

import { plural } from "../base/text.ts";
import { adviceFor, advisoryFinding } from "../hip/advisories.ts";
import { Findings } from "../machine/findings.ts";
import type { Finding } from "../report/finding.ts";
import type { Evidence } from "./advice.ts";
import { diagnose, offerRun } from "./diagnosis.ts";
import type { LogEvent, LogLine, Speaker } from "./events.ts";
import { type Fault, reportFaults } from "./fault-report.ts";
import { FaultLog, type FaultRecord, MOST_FAULTS, onlyMentioned } from "./faults.ts";
import type { Complaint } from "./grammar/complaints.ts";
import { LogReader } from "./grammar/reader.ts";
import { leaksIn } from "./leaks.ts";
import { readLines, type TextShape } from "./lines.ts";
import { MissingCode, meansMissingCode } from "./missing-code.ts";
import { PrintedOutput } from "./printed-output.ts";
import { MOST_FINDINGS, Replay } from "./replay.ts";
import { MOST_LIVE_SPANS } from "./span-budget.ts";
import { describeTrace, summarise, type TraceSummary } from "./trace-summary.ts";
import { logSite } from "./traced-process.ts";

const MOST_TRACES_DESCRIBED = 4;

export interface ExplainOptions {
  /** Also report what a trace without a fault never frees. */
  leakCheck?: boolean;
}

export interface Conclusions {
  findings: Finding[];
  faults: Fault[];
  traces: TraceSummary[];
  notes: string[];
}

export class Explanation {
  private readonly misuse = new Findings();
  private readonly missingCode = new MissingCode();
  private readonly replay = new Replay(this.misuse, {
    onFailure: (name, status, at, process) => {
      if (status !== "hipErrorIllegalAddress") return this.missingCode.addFailure(name, status, at);
      // Every later call returns the same error.
      if (!process.faulted) this.faults.add("mention", { reason: "an illegal memory access" }, at, process);
      process.faulted = true;
      return true;
    },
  });
  private readonly faults = new FaultLog(this.replay.processes);
  private readonly printed = new PrintedOutput((complaint) => this.addComplaint(complaint));
  private readonly launchers = new Set<string>();
  private readonly files: string[] = [];
  private readonly notes: string[] = [];
  private release?: string;
  /** Why each file that held nothing known was of no use. */
  private readonly useless = new Map<string, string>();
  private understood = 0;

  async read(file: string, bytes: AsyncIterable<Buffer>): Promise<void> {
    const before = this.understood;
    const reader = new LogReader(file, (event, at, speaker) => this.apply(event, at, speaker));
    const shape = await readLines(bytes, (text, line) => {
      this.faults.clock++;
      reader.read(text, line);
    });
    reader.finish();
    this.printed.watchdog.flush();
    this.replay.finishFile();
    this.files.push(file);
    if (this.understood === before) this.useless.set(file, describeUseless(shape));
    else if (shape.damage)
      this.notes.push(`${file} is damaged after line ${shape.lines} (${shape.damage}); the rest was not read`);
  }

  conclude({ leakCheck }: ExplainOptions): Conclusions {
    const { replay, misuse, notes } = this;
    const tagsAreRanks = this.launchers.has("srun") && !this.launchers.has("ctest");
    const records = this.faults.finish();
    const evidence = this.evidenceOf(records);
    const { faults, findings: faultFindings } = reportFaults(records, tagsAreRanks, evidence);
    const [stated, mentioned] = records.every(onlyMentioned) ? [[], faultFindings] : [faultFindings, []];
    const traced = misuse.all.filter((finding) => !isSuperseded(finding, faultFindings));
    const missingCode = this.missingCode.finding(evidence);
    const found = [
      ...traced,
      ...diagnose({ stated, mentioned, traced, missingCode }, this.printed, evidence),
      ...(leakCheck ? leaksIn(replay.processes) : []),
    ];
    for (const finding of found) if (finding.kind !== "leak") offerRun(finding, evidence);
    const findings = found.sort((a, b) => this.positionOf(a) - this.positionOf(b));
    if (this.release && findings.length > 0) findings.push(...this.advisories(this.release));
    const traces = replay.processes.filter(({ calls, launches }) => calls > 0 || launches.length > 0).map(summarise);
    const cited = new Set(findings.flatMap(({ sites }) => sites.map(({ frames }) => frames[0]?.file)));
    notes.unshift(...[...this.useless].flatMap(([file, why]) => (cited.has(file) ? [] : `${file} ${why}`)));
    if (!findings.some(({ severity }) => severity === "error")) {
      notes.push(...traces.slice(-MOST_TRACES_DESCRIBED).flatMap(describeTrace));
      if (notes.length === 0 && findings.length === 0) notes.push("the log shows no GPU fault and no traced call");
      const { crash } = this.printed;
      if (crash) notes.push(`${crash.at.file}:${crash.at.line} has a failure that names no GPU error: ${crash.text}`);
    }
    if (this.faults.dropped > 0)
      notes.push(`${plural(this.faults.dropped, "more fault line")} came after the limit of ${MOST_FAULTS} faults`);
    if (misuse.all.length >= MOST_FINDINGS)
      notes.push(`only the first ${MOST_FINDINGS} findings in the trace are shown`);
    if (replay.spans.overflowed)
      notes.push(`allocations past the limit of ${MOST_LIVE_SPANS} live ones were not followed`);
    return { findings, faults, traces, notes };
  }

  private apply(event: LogEvent, at: LogLine, speaker: Speaker): void {
    switch (event.type) {
      case "text":
        if (!this.printed.read(event.text, at)) return;
        this.printed.setting.noteFailure();
        break;
      case "launcher":
        this.launchers.add(event.name);
        return;
      case "aborted":
        this.faults.addAbort(event.pid, at);
        return;
      case "neighbour":
        this.faults.addNeighbour(event.base, event.size, event.memory, at);
        return;
      case "release":
        this.release = event.name;
        this.printed.setting.release = event.name;
        return;
      case "fault":
        this.faults.add(event.source, event.facts, at, speaker);
        this.printed.setting.noteFailure();
        break;
      case "code-missing":
      case "code-wanted":
      case "code-bundled":
      case "code-skipped":
        this.missingCode.add(event, at, speaker);
        break;
      default:
        this.faults.clock--;
        this.replay.apply(event, at, speaker);
    }
    this.understood++;
  }

  private addComplaint({ status, at, pid, rank, tag, library }: Complaint): void {
    const speaker = { pid, tag: rank ?? tag, tagIsRank: rank !== undefined };
    if (status === "hipErrorIllegalAddress")
      this.faults.add("mention", { reason: "an illegal memory access" }, at, speaker);
    if (meansMissingCode(status))
      this.missingCode.add(
        { type: "code-missing", fatal: true, binary: library, implied: status !== "hipErrorNoBinaryForGpu" },
        at,
        speaker,
      );
  }

  private evidenceOf(records: FaultRecord[]): Evidence {
    const { setting, complaints, watchdog } = this.printed;
    // A pasted block may have lost the driver's prefix.
    const hasDmesg =
      this.printed.hasDmesg || records.some(({ lines }) => lines.some(({ source }) => source === "dmesg"));
    const devices = [...complaints.all, ...records.map(({ facts }) => facts)].flatMap(({ device }) => device ?? []);
    const nodes = new Set(records.flatMap(({ facts }) => facts.node ?? []));
    const traced = this.replay.processes.flatMap(({ threads }) => [...threads.values()].map(({ device }) => device));
    const highest = [...devices, ...traced, ...watchdog.ranks.keys()].reduce((a, b) => Math.max(a, b), 0);
    const hasTrace = this.replay.processes.some(({ calls }) => calls > 0);
    return { setting, hasDmesg, hasTrace, gpus: Math.max(nodes.size, highest + 1), device: devices[0] };
  }

  private positionOf({ sites }: Finding): number {
    const frame = sites.flatMap(({ frames }) => frames).find(({ file }) => this.files.includes(file ?? ""));
    return this.files.indexOf(frame?.file ?? "") * 2 ** 40 + (frame?.line ?? 0);
  }

  private advisories(release: string): Finding[] {
    const { firstCalls } = this.replay;
    return adviceFor((name) => firstCalls.has(name), { releases: [release], reportedOnly: true }).flatMap((advice) => {
      const at = firstCalls.get(advice.name);
      return at ? [advisoryFinding(advice, [logSite(at, "call")])] : [];
    });
  }
}

/** A stale argument is only a warning until a fault shows that the kernel used it. */
function isSuperseded({ kind, severity, sites }: Finding, faults: Finding[]): boolean {
  const allocation = (each: Finding["sites"]) => JSON.stringify(each.find(({ role }) => role === "allocation"));
  return (
    severity === "warning" &&
    faults.some(
      (fault) => fault.kind === kind && kind === "use-after-free" && allocation(fault.sites) === allocation(sites),
    )
  );
}

function describeUseless({ lines, binary, archive, damage }: TextShape): string {
  if (archive) return `is compressed with ${archive}: unpack it first, as only gzip is read`;
  if (damage) return `is a damaged gzip file (${damage})`;
  if (binary) return "is a binary file, not a log";
  if (lines === 0) return "is empty";
  return `shows no GPU fault and no HIP trace in its ${plural(lines, "line")}; AMD_LOG_LEVEL=3 makes a program write one`;
}
