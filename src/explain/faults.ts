// Joins the lines that are about one fault, and ties each fault to the traced process that it happened in.
import { AddressMap } from "../machine/memory/address-map.ts";
import type { FaultFacts, FaultSource, LogLine, Speaker } from "./events.ts";
import { PAGE } from "./grammar/text.ts";
import { isGraphics, isKernelDrivers, isMemoryError } from "./interpret.ts";
import { place, suspectsIn } from "./place.ts";
import type { Launch, LoggedSpan, TracedProcess } from "./traced-process.ts";
import type { Certainty, Verdict } from "./verdict.ts";

export const MOST_FAULTS = 1000;
const MOST_LINES = 8;
const RECENT_FAULTS = 16;
const IDENTITY = ["node", "device", "pci", "pasid", "host", "queue"] as const;
/** How far apart, not counting trace lines, two messages of one runtime about one fault can stand. */
const NEAR_LINES = 200;
const ORDER: Certainty[] = ["certain", "probable", "possible", "unknown"];

export interface FaultRecord {
  facts: FaultFacts;
  page?: number;
  /** The first of each source, and a few repeats. */
  lines: (LogLine & { source: FaultSource })[];
  tag?: number;
  tagIsRank?: boolean;
  /** `FaultLog.clock` at its last line. */
  seen: number;
  /** The runtime's "Nearby memory map". */
  nearby?: AddressMap<LoggedSpan>;
  process?: TracedProcess;
  /** From the trace, at the moment of the fault. */
  verdict?: Verdict;
  /** The launch that is most likely at fault. */
  launch?: Launch;
}

const has = (record: FaultRecord, source: FaultSource) => record.lines.some((line) => line.source === source);
export const onlyMentioned = (record: FaultRecord) => record.lines.every(({ source }) => source === "mention");
const differ = (a: unknown, b: unknown) => a !== undefined && b !== undefined && a !== b;
/** The runtime may sign-extend the 48 bits that the driver prints. */
const pageOf = (address?: string) => (address ? Number((BigInt(address) % 2n ** 48n) / BigInt(PAGE)) : undefined);
const isAccess = ({ address, reason }: FaultFacts) => address !== undefined || reason !== undefined;
const isOther = ({ error, assertion }: FaultFacts) => !isMemoryError(error) || assertion !== undefined;

/** A dmesg block with no address, cut off or overtaken by the next, adds nothing to the burst that it is part of. */
function isFragment(record: FaultRecord, index: number, all: FaultRecord[]): boolean {
  const { pci, pasid } = record.facts;
  const sameBurst = (other: FaultRecord, at: number) =>
    (other.page !== undefined || at < index) &&
    has(other, "dmesg") &&
    !differ(other.facts.pci, pci) &&
    !differ(other.facts.pasid, pasid);
  return record.page === undefined && record.lines[0].source === "dmesg" && all.some(sameBurst);
}

export class FaultLog {
  /** How many faults came after the limit. */
  dropped = 0;
  /** Counts the lines that are not trace lines. */
  clock = 0;
  private records: FaultRecord[] = [];
  private latest?: FaultRecord;

  constructor(private readonly processes: readonly TracedProcess[]) {}

  add(source: FaultSource, stated: FaultFacts, at: LogLine, speaker: Speaker): void {
    if (this.records.length >= MOST_FAULTS) {
      this.dropped += Number(source !== "mention");
      return;
    }
    // The copy drops what is absent, and lets go of the chunk of the log that its strings were cut from.
    const facts: FaultFacts = JSON.parse(JSON.stringify({ ...stated, pid: stated.pid ?? speaker.pid }));
    let record = this.findSame(source, facts, at, speaker.tag);
    // A backtrace with no signal is no fault by itself.
    if (!record && source === "debugger" && !facts.signal) return;
    if (!record) {
      record = { facts: {}, lines: [], seen: 0 };
      this.records.push(record);
    }
    record.facts = source === "runtime" ? { ...record.facts, ...facts } : { ...facts, ...record.facts };
    record.page ??= pageOf(facts.address);
    if (record.lines.length < MOST_LINES || !has(record, source)) record.lines.push({ source, ...at });
    record.tag ??= speaker.tag;
    record.tagIsRank ||= speaker.tagIsRank;
    record.seen = this.clock;
    if (source === "dmesg") return;
    this.latest = record;
    this.attach(
      record,
      this.processes.filter(({ file }) => file === at.file),
      source !== "mention",
    );
  }

  addNeighbour(low: number, size: number, memory: string, at: LogLine): void {
    const record = this.recent(at);
    if (
      !record ||
      size === 0 ||
      !Number.isSafeInteger(low + size) ||
      (record.nearby?.memory.live.size ?? 0) > MOST_LINES
    )
      return;
    record.nearby ??= new AddressMap();
    const made = { name: `${memory} in the nearby memory map`, ...at };
    record.nearby.add({ kind: memory === "System" ? "pinned" : "device", low, high: low + size, made, inferred: true });
  }

  /** With several faults close together, nothing says whose abort this is. */
  addAbort(pid: number, at: LogLine): void {
    const near = this.records.slice(-MOST_LINES).filter((record) => this.isNear(record, at) && !onlyMentioned(record));
    if (near.length === 1 && !has(near[0], "dmesg")) near[0].facts.pid ??= pid;
  }

  /** Call it once all logs are read: a trace may come after its fault, or in another file. */
  finish(): FaultRecord[] {
    const stated = this.records.filter(
      (record, index, all) => !onlyMentioned(record) && !isFragment(record, index, all),
    );
    // Prose and applications name errors too, so a mere mention counts only where nothing says more.
    const records = stated.length > 0 ? stated : this.records;
    for (const record of records) {
      if (record.verdict || isKernelDrivers(record.facts) || isGraphics(record.facts)) continue;
      const elsewhere = this.processes.filter((process) => !record.process || process === record.process);
      const [only] = this.processes;
      const lone = records.length === 1 && this.processes.length === 1 && only.file !== record.lines[0].file;
      this.attach(record, elsewhere, lone || has(record, "dmesg"), lone);
      if (record.nearby) record.verdict ??= place(record.facts, record.nearby);
    }
    return records;
  }

  private recent(at: LogLine): FaultRecord | undefined {
    return this.latest && this.isNear(this.latest, at) ? this.latest : undefined;
  }

  private isNear(record: FaultRecord, at: LogLine): boolean {
    return this.clock - record.seen <= NEAR_LINES && record.lines.some(({ file }) => file === at.file);
  }

  private findSame(source: FaultSource, facts: FaultFacts, at: LogLine, tag?: number): FaultRecord | undefined {
    const fits = (record: FaultRecord) =>
      !differ(tag, record.tag) && IDENTITY.every((key) => !differ(record.facts[key], facts[key]));
    // Inside a container, the runtime and the driver give one process different numbers.
    const pidFits = (record: FaultRecord) =>
      !differ(record.facts.pid, facts.pid) || (source === "dmesg") !== has(record, "dmesg");
    const page = pageOf(facts.address);
    const onPage = this.records.findLast(
      (each) => page !== undefined && each.page === page && fits(each) && pidFits(each),
    );
    if (onPage) return onPage;
    return this.records.slice(-RECENT_FAULTS).findLast((record) => {
      const known = record.facts;
      if (!fits(record) || differ(known.pid, facts.pid) || differ(record.page, page)) return false;
      if (source === "dmesg")
        return known.pid !== undefined && known.pid === facts.pid && !has(record, source) && !isOther(known);
      if (source === "mention" && onlyMentioned(record)) return !differ(known.error, facts.error);
      if (!this.isNear(record, at) || differ(known.error, facts.error)) return false;
      if (isOther(known) ? isAccess(facts) && source !== "mention" : isOther(facts) && isAccess(known)) return false;
      if (source === "mention" || !has(record, source)) return true;
      // The same kind of line again is a repeat only if it says nothing new.
      return (
        page === undefined &&
        !differ(known.kernel, facts.kernel) &&
        !differ(known.frames?.[0]?.line, facts.frames?.[0]?.line)
      );
    });
  }

  /** `byPosition` lets a process be taken for the fault's because no other could be. */
  private attach(record: FaultRecord, processes: TracedProcess[], stops: boolean, byPosition = true): void {
    if (record.verdict) return;
    const { facts, tag } = record;
    const fromDriver = record.lines[0].source === "dmesg";
    const eligible = processes.filter(
      (process) => !differ(tag, process.tag) && (fromDriver || !differ(facts.pid, process.pid)),
    );
    const [best] = eligible
      .map((process) => ({ process, verdict: place(facts, process.map, process) }))
      .filter(({ verdict }) => verdict)
      .sort(
        (a, b) => ORDER.indexOf(a.verdict?.certainty ?? "unknown") - ORDER.indexOf(b.verdict?.certainty ?? "unknown"),
      );
    const active = eligible.filter((process) => process.calls > 0 || process.launches.length > 0);
    const sole = byPosition && active.length === 1 && !differ(facts.pid, active[0].pid) ? active[0] : undefined;
    const named = eligible.findLast((process) => facts.pid !== undefined && process.pid === facts.pid);
    const process = best?.process ?? record.process ?? named ?? sole;
    if (!process) return;
    record.process = process;
    record.verdict = best?.verdict;
    record.launch = best?.verdict?.launch ?? record.launch ?? suspectsIn(process, facts.kernel)[0];
    if (best || process.file === record.lines[0].file) facts.pid ??= process.pid;
    if (stops) process.faulted = true;
  }
}
