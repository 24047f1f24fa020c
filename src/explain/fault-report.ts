// Turns joined faults into findings and into the report's list of faults.

import { byteCount, hex, plural } from "../base/text.ts";
import { type SpanKind, sizeOf, spanSites } from "../machine/memory/span.ts";
import { demangle } from "../os/demangle.ts";
import type { Finding, FindingKind, Site } from "../report/finding.ts";
import { shortName } from "../report/frames.ts";
import { type Evidence, moreEvidence, ownChecks, sentences } from "./advice.ts";
import type { FaultFacts, FaultSource, LogLine } from "./events.ts";
import type { FaultRecord } from "./faults.ts";
import { PAGE } from "./grammar/text.ts";
import { addressHints, factNotes, interpretAccess, interpretFailure } from "./interpret.ts";
import { ownerOf } from "./kernel-owners.ts";
import { type Launch, logSite, RUNTIME_KERNELS } from "./traced-process.ts";
import { type Certainty, certaintyNote, type Verdict } from "./verdict.ts";

/** One fault, with what all its lines state and what hipsan makes of it. */
export interface Fault extends FaultFacts {
  rank?: number;
  /** "certain" where the fault's own lines name the kernel; otherwise it is the likeliest launch in the trace. */
  kernelCertainty?: Certainty;
  kind: FindingKind;
  /** How sure `kind` and `allocation` are. */
  certainty: Certainty;
  allocation?: { address: string; bytes: number; kind?: SpanKind; device?: number; line: number; freedLine?: number };
  lines: (LogLine & { source: FaultSource })[];
}

const MOST_OTHERS = 8;
const VERBS = { read: "read", write: "wrote to", execute: "fetched code from", none: "faulted on" };
const SOURCES: Record<FaultSource, string> = {
  runtime: "fault line",
  thunk: "thunk's line",
  hip: "HIP's line",
  openmp: "OpenMP's line",
  "queue-abort": "queue abort",
  "queue-dump": "queue dump",
  hardware: "hardware exception",
  dmesg: "dmesg block",
  debugger: "debugger stop",
  mention: "also named",
};

/** `tagsAreRanks` says whether the numbers before lines are srun's, and not CTest's. */
export function reportFaults(
  records: FaultRecord[],
  tagsAreRanks: boolean,
  evidence: Evidence,
): { faults: Fault[]; findings: Finding[] } {
  const groups = new Map<string, Finding>();
  const alike = new Map<Finding, Fault[]>();
  const faults = records.map((record) => {
    const { facts, lines } = record;
    const failure = interpretFailure(
      facts,
      !facts.error && !facts.reason && lines.every(({ source }) => /dump|mention/.test(source)),
    );
    const verdict = failure ?? record.verdict ?? interpretAccess(facts);
    const fault = faultOf(record, verdict, tagsAreRanks);
    const key = JSON.stringify([
      verdict.kind,
      verdict.span?.low ?? verdict.what.replace(/[\d,]+/g, ""),
      fault.kernel,
      fault.process,
      fault.frames?.[0],
    ]);
    const group = groups.get(key) ?? findingOf(record, fault, verdict, failure !== undefined, evidence);
    groups.set(key, group);
    if (!alike.get(group)?.push(fault)) alike.set(group, [fault]);
    else if (++group.count <= MOST_OTHERS)
      group.sites.push(
        logSite(
          mainLine(fault),
          "repeat",
          "likewise",
          [fault.address, ...whoOf(fault), fault.queue && `queue ${fault.queue}`, fault.access]
            .filter(Boolean)
            .join(", "),
        ),
      );
    return fault;
  });
  for (const [finding, each] of alike) finding.notes?.splice(1, 0, ...togetherNotes(each));
  return { faults, findings: [...groups.values()] };
}

/** What it tells that several GPUs had the same fault. */
function togetherNotes(faults: Fault[]): string[] {
  const [{ kind, certainty, address }] = faults;
  const gpus = new Set(faults.flatMap(({ node }) => node ?? [])).size;
  if (gpus < 2 || kind !== "invalid-address" || certainty !== "unknown") return [];
  const notes = [`${gpus} GPUs fault alike, which points at code that they all run, and not at one card.`];
  if (Number(address) < 2 ** 32 && faults.every((fault) => fault.address === address))
    notes.push(
      "all fault on one low page, so its address is fixed in the program: a host variable or function that a kernel reaches, or a constant offset from null.",
    );
  return notes;
}

function kernelCertainty({ facts, launch, verdict }: FaultRecord): Certainty | undefined {
  if (facts.kernel) return "certain";
  if (!launch) return undefined;
  const { rptr, wptr } = launch.dispatch ?? {};
  return launch.alone || verdict?.launch || (rptr !== undefined && rptr === wptr) ? "probable" : "possible";
}

function faultOf(record: FaultRecord, { kind, certainty, span }: Verdict, tagsAreRanks: boolean): Fault {
  const { facts, launch, lines } = record;
  // A copy engine or the command processor runs no kernel.
  const byKernel = !facts.client || /^(?:TC|SQC)/.test(facts.client);
  return {
    ...facts,
    kernel: facts.kernel ?? (byKernel ? launch?.kernel : undefined),
    kernelCertainty: facts.kernel || byKernel ? kernelCertainty(record) : undefined,
    rank: tagsAreRanks || record.tagIsRank ? record.tag : undefined,
    kind,
    certainty,
    allocation: span && {
      address: hex(span.low),
      bytes: sizeOf(span),
      kind: span.inferred ? undefined : span.kind,
      device: span.gpu,
      line: span.made.line,
      freedLine: span.ended?.line,
    },
    lines,
  };
}

const mainLine = ({ lines }: Fault) => lines.find(({ source }) => source !== "mention") ?? lines[0];

function whoOf({ node, pci, pid, process, pasid, rank, host }: Fault): string[] {
  const facts = [
    node !== undefined && `node-${node}`,
    pci,
    pid && `pid ${pid}${process ? ` (${process})` : ""}`,
    pasid !== undefined && `pasid ${pasid}`,
    rank !== undefined && `rank ${rank}`,
    host,
  ];
  return facts.filter((fact) => typeof fact === "string");
}

function messageOf({ device, address, access, error, code }: Fault, { what }: Verdict): string {
  const gpu = device === undefined ? "a GPU" : `GPU ${device}`;
  const status = error ? ` (${[error, code].filter(Boolean).join(", ")})` : "";
  if (address === undefined) return `${gpu} had a memory fault${status}, ${what}`;
  return `${gpu} ${VERBS[access ?? "none"]} ${Number(address) % PAGE === 0 ? "page " : ""}${address}, ${what}`;
}

function launchSite(launch: Launch): Site {
  const label = launch.deviceAssumed ? "launched" : `launched on GPU ${launch.device}`;
  const detail = [shortName(demangle(launch.kernel ?? "")).slice(0, 120), launch.shape].filter(Boolean).join(", ");
  return logSite(launch.at, "launch", label, detail);
}

function launchNotes(launch: Launch, fault: Fault, placed: boolean): string[] {
  const notes: string[] = [];
  const { rptr, wptr } = launch.dispatch ?? {};
  const backlog = rptr === undefined || wptr === undefined ? undefined : wptr - rptr;
  if (fault.kernelCertainty === "possible") {
    const why = backlog ? `${plural(backlog, "packet")} stood ahead of it` : "launches are asynchronous";
    notes.push(`the last kernel launched is only a candidate: ${why}, so an earlier one may have faulted.`);
  } else if (fault.kernelCertainty === "probable" && !placed) {
    notes.push("this kernel is the likeliest candidate: its queue was empty when it was launched.");
  }
  if (launch.kernel?.startsWith(RUNTIME_KERNELS))
    notes.push("that kernel is the runtime's own, for a copy or a fill: check that call's pointers and size.");
  if (placed) return notes;
  const list = (indices: number[]) => `argument${indices.length > 1 ? "s" : ""} ${indices.join(", ")}`;
  const byObject = new Map<string, number[]>();
  for (const { index, object } of launch.arguments) {
    const range = object && `${byteCount(object.size)} at ${hex(object.base)}`;
    if (range && !byObject.get(range)?.push(index)) byObject.set(range, [index]);
  }
  const buffers = [...byObject].slice(0, MOST_OTHERS).map(([range, indices]) => `${range} (${list(indices)})`);
  if (buffers.length > 0) notes.push(`it was given pointers into ${buffers.join("; ")}.`);
  const nulls = launch.arguments.filter(({ pointer }) => pointer === 0).map(({ index }) => index);
  if (nulls.length > 0) notes.push(`it was given null as ${list(nulls)}, which is fine if optional.`);
  const shown = new Set(launch.arguments.map(({ index }) => index));
  const missing = Array.from({ length: Math.min(Math.max(0, ...shown), 128) }, (_, index) => index).filter(
    (index) => !shown.has(index),
  );
  if (missing.length > 0 && launch.shape)
    notes.push(`the trace skips its ${list(missing)}: up to ROCm 6.2 that marks a null, host or freed pointer.`);
  return notes;
}

function nextStep({ kind, frames, imprecise, kernelCertainty }: Fault, isAccess: boolean, evidence: Evidence): string {
  if (kind === "platform") return "add dmesg, where the driver says what it saw.";
  if (!frames) return moreEvidence(evidence, isAccess, kernelCertainty === "certain");
  return imprecise
    ? "in rocgdb, enter `set amdgpu precise-memory on` before `run`, then print the pointer and the index at the stop."
    : "at the stop, print the pointer that frame 0 dereferences, its index and the buffer's size.";
}

function findingOf(
  record: FaultRecord,
  fault: Fault,
  verdict: Verdict,
  isFailure: boolean,
  evidence: Evidence,
): Finding {
  const { kind, certainty, span } = verdict;
  const main = mainLine(fault);
  const launch = fault.kernel === record.launch?.kernel ? record.launch : undefined;
  const kernel = fault.kernel && demangle(fault.kernel);
  const who = [...whoOf(fault), fault.signal, isFailure && fault.address].filter(Boolean).join(", ") || undefined;
  const position = fault.block && `block (${fault.block})${fault.thread ? ` thread (${fault.thread})` : ""}`;
  const firstOfEach = fault.lines.filter(
    (line) => line.source !== main.source && line === fault.lines.find(({ source }) => source === line.source),
  );
  const sites: Site[] = fault.frames?.length
    ? [{ role: "fault", detail: position, frames: fault.frames }, logSite(main, "log", SOURCES[main.source], who)]
    : [logSite(main, "fault", undefined, who)];
  sites.push(...firstOfEach.map((line) => logSite(line, "log", SOURCES[line.source])));
  if (launch) sites.push(launchSite(launch));
  if (span) sites.push(...spanSites(span, logSite));
  const owner = kind === "platform" || fault.kernelCertainty === "possible" ? undefined : ownerOf(fault.kernel);
  const notes = [
    certaintyNote(certainty),
    ...(kernel && !launch && !fault.frames ? [`the log names the kernel: ${kernel.slice(0, 300)}`] : []),
    ...(owner ? [`the kernel comes from ${owner.owner}: the bug is there, or in what its caller gave it.`] : []),
    ...(verdict.notes ?? []),
    ...(launch ? launchNotes(launch, fault, span !== undefined) : []),
    ...factNotes(fault),
    ...(fault.address && certainty === "unknown" && !span && !isFailure ? addressHints(fault.address) : []),
    ...(fault.node !== undefined && fault.device === undefined
      ? [`node-${fault.node} is not a device number: CPU nodes are counted first (see rocminfo).`]
      : []),
  ];
  const settled =
    certainty === "certain" ||
    (kind === "platform" && (evidence.hasDmesg || verdict.notes)) ||
    (certainty === "probable" && verdict.help && (isFailure || span || !fault.node));
  const help = sentences(
    verdict.help,
    !span && owner?.help,
    kind === "invalid-address" && ownChecks(evidence),
    !settled && nextStep(fault, !isFailure, evidence),
  );
  const finding: Finding = {
    kind,
    severity: "error",
    message: isFailure ? verdict.what : messageOf(fault, verdict),
    count: 1,
    sites,
    notes,
    help,
    kernel,
  };
  if (span && fault.address) {
    const state = span.ended ? "freed" : "live";
    finding.memory = {
      access: { address: fault.address, bytes: PAGE, label: "the faulting page" },
      allocations: [{ address: hex(span.low), bytes: sizeOf(span), label: span.made.name, state, blamed: true }],
    };
  }
  return finding;
}
