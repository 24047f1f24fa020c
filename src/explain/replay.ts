// Follows trace events: which process and thread each belongs to, and which call each return line ends.

import { detached } from "../base/text.ts";
import type { Findings } from "../machine/findings.ts";
import { describePosition } from "../machine/memory/diagnose.ts";
import type { Breach } from "../machine/memory/rules.ts";
import { spanSites } from "../machine/memory/span.ts";
import type { KernelArgument, LogLine, Speaker, TraceEvent } from "./events.ts";
import { splitArguments } from "./grammar/trace.ts";
import { REPLAYERS } from "./replay-calls.ts";
import { SpanBudget } from "./span-budget.ts";
import {
  type Launch,
  type LoggedCall,
  type LoggedSpan,
  logSite,
  type PendingCall,
  TracedProcess,
  type TracedThread,
} from "./traced-process.ts";
import { certaintyNote } from "./verdict.ts";

const MOST_PROCESSES = 256;
const MOST_THREADS = 256;
const MOST_PENDING = 16;
const MOST_LAUNCHES = 16;
const MOST_ARGUMENTS = 128;
const MOST_NAMES = 2000;
export const MOST_FINDINGS = 1000;

/** Failures that programs provoke on purpose, to ask a question. */
const ANSWERS = /NotReady|AlreadyEnabled|^hip(?:PointerGet|DrvPointerGet|ModuleGet|Get(?:Last|Proc)|PeekAt|ExtGetLast)/;

const HANDS_OUT = /[Aa]lloc|Ipc|Import|Register|GraphLaunch/;
const ORDERS_NOTHING =
  /^__hip|^hip(?:[GS]etDevice|GetLastError|PeekAt|(?:Module)?LaunchKernel|MallocAsync|FreeAsync|EventRecord)/;

export interface ReplayListener {
  /** Returns whether the failure is reported as a part of something else. */
  onFailure(name: string, status: string, at: LogLine, process: TracedProcess): boolean;
}

export class Replay {
  /** Oldest first. */
  readonly processes: TracedProcess[] = [];
  readonly spans = new SpanBudget();
  /** Where each function was first called. */
  readonly firstCalls = new Map<string, LogLine>();
  private readonly byIdentity = new Map<string, TracedProcess>();
  private latest?: TracedProcess;

  constructor(
    private readonly findings: Findings,
    private readonly listener: ReplayListener,
  ) {}

  apply(event: TraceEvent, at: LogLine, speaker: Speaker): void {
    const process = this.processOf(at.file, speaker, event.type === "start");
    process.lastLine = at.line;
    if (event.type === "other") return;
    const thread = threadOf(process, speaker.thread);
    switch (event.type) {
      case "start":
        process.fromStart = true;
        thread.deviceAssumed = false;
        return;
      case "call":
        this.call(process, thread, event.name, event.args, at, speaker.thread === undefined);
        return;
      case "return":
        this.return(process, thread, event, at);
        return;
      case "argument":
        this.argument(process, launchOf(thread, at), event.argument, at);
        return;
      case "kernel":
        this.launched(process, launchOf(thread, at), event.name, at);
        return;
      case "dispatch":
        if (thread.launch?.kernel !== undefined) thread.launch.dispatch = event.dispatch;
        return;
      case "pool-block":
        thread.pending.findLast((call) => call.onPoolBlock)?.onPoolBlock?.(event.base);
        return;
      case "hsa-allocate":
        this.infer(process, event.host, event.base, event.size, "the runtime's own line", at);
        return;
      case "hsa-free": {
        const span = process.map.at(event.base);
        if (span?.inferred) this.spans.end(process, span, { name: "the runtime", ...at, late: process.faulted });
      }
    }
  }

  /** Settles the calls that never returned. */
  finishFile(): void {
    for (const process of this.processes) {
      for (const thread of process.threads.values()) {
        for (const call of thread.pending.splice(0)) call.onReturn?.(undefined, "");
      }
    }
    this.byIdentity.clear();
    this.latest = undefined;
  }

  private processOf(file: string, { pid, tag }: Speaker, starts: boolean): TracedProcess {
    let process = this.latest;
    if (!process || process.tag !== tag || (pid !== undefined && process.pid !== pid)) {
      process = this.byIdentity.get(`${tag} ${pid}`);
      // ROCm 4 leaves the pid off its first lines.
      const nameless = this.byIdentity.get(`${tag} undefined`);
      if (!process && nameless?.pid === undefined && nameless?.calls === 0) process = nameless;
    }
    // The runtime starts inside a process's first call, so more calls than that belong to an earlier process.
    if (!process || (starts && process.calls > 1)) process = this.addProcess(file, tag);
    if (process !== this.latest || (pid !== undefined && process.pid === undefined)) {
      process.pid ??= pid;
      this.byIdentity.set(`${tag} ${pid}`, process).set(`${tag} undefined`, process);
      this.latest = process;
    }
    return process;
  }

  private addProcess(file: string, tag: number | undefined): TracedProcess {
    const process = new TracedProcess(file, tag);
    if (this.processes.push(process) > MOST_PROCESSES) {
      const stalest = this.processes
        .slice(0, -1)
        .reduce((a, b) => (a.file === file && b.lastLine < a.lastLine ? b : a));
      this.processes.splice(this.processes.indexOf(stalest), 1);
      this.spans.drop(stalest);
      for (const key of [`${stalest.tag} ${stalest.pid}`, `${stalest.tag} undefined`]) {
        if (this.byIdentity.get(key) === stalest) this.byIdentity.delete(key);
      }
    }
    return process;
  }

  private call(
    process: TracedProcess,
    thread: TracedThread,
    logged: string,
    args: string,
    at: LogLine,
    nameless: boolean,
  ): void {
    const replayer = REPLAYERS.get(withoutSpt(logged));
    const name = replayer?.name ?? logged;
    const pending: PendingCall = { name, file: at.file, line: at.line, args };
    process.calls++;
    process.lastCall = pending;
    if (HANDS_OUT.test(name)) process.lastHandOut = at.line;
    if (!ORDERS_NOTHING.test(name) || args.includes("stream:<null>")) process.lastOrdering = at.line;
    if (!this.firstCalls.has(name) && this.firstCalls.size < MOST_NAMES) this.firstCalls.set(detached(name), at);
    if (!replayer) return;
    const twin = thread.pending.find((other) => other.name === name);
    if (twin && nameless) {
      process.interleaved = true;
      // Calls that ask for the same size can be paired either way.
      if (splitArguments(twin.args)[1] !== splitArguments(args)[1]) twin.ambiguous = pending.ambiguous = true;
    } else if (twin) {
      thread.pending.splice(thread.pending.indexOf(twin), 1);
    }
    if (thread.pending.push(pending) > MOST_PENDING) thread.pending.shift();
    const cause: LoggedCall = { name, file: at.file, line: at.line, late: false };
    const report = (breach: Breach<LoggedSpan>) => {
      pending.reported = true;
      this.report(process, cause, breach);
    };
    replayer.replay({ process, thread, spans: this.spans, cause, pending, args: splitArguments(args), report });
  }

  private return(
    process: TracedProcess,
    thread: TracedThread,
    event: TraceEvent & { type: "return" },
    at: LogLine,
  ): void {
    const { status, value } = event;
    const name = withoutSpt(event.name);
    const index = thread.pending.findIndex((call) => call.name === name);
    const [call] = index < 0 ? [] : thread.pending.splice(index, 1);
    if (process.lastCall?.name === name) process.lastCall.status = status;
    // A status that is cut off is not a failure.
    const failed = /^hipError\w/.test(status);
    const explained = failed && this.listener.onFailure(name, status, at, process);
    call?.onReturn?.(status, value);
    if (name.includes("Launch")) thread.launch = undefined;
    if (!failed || explained || call?.reported || ANSWERS.test(name) || ANSWERS.test(status)) return;
    if (this.findings.all.length >= MOST_FINDINGS) return;
    this.findings.add({
      kind: "api-error",
      severity: "warning",
      place: `${name} ${status} ${call?.flaw}`,
      describe: () => ({
        message: detached(`${name} returned ${status}${call?.flaw ? `: ${call.flaw}` : ""}`),
        ...(call?.flaw && {
          notes: [certaintyNote("certain")],
          help: "the code that works out this launch's sizes must keep within the limits. Where a framework does so, smaller tensors or another release may avoid it.",
        }),
        sites: [logSite(call ?? at, "call", undefined, call && detached(`${name}(${call.args.trim()})`))],
      }),
    });
  }

  private argument(process: TracedProcess, launch: Launch, argument: KernelArgument, at: LogLine): void {
    if (launch.arguments.length < MOST_ARGUMENTS) launch.arguments.push(argument);
    const { object } = argument;
    if (!object) return;
    const { live, former } = process.map.memory;
    const known = live.containing(object.base) ?? live.containing(argument.pointer ?? 0) ?? live.above(object.base);
    const overlaps = known && known.low < object.base + object.size;
    if (overlaps && (!known.inferred || (known.low === object.base && known.high === object.base + object.size)))
      return;
    // The runtime still knows a block that has gone back to its pool, and the reservation under a former mapping.
    const kind = former.containing(argument.pointer ?? 0)?.kind;
    if (kind !== "pool" && kind !== "mapping")
      this.infer(process, false, object.base, object.size, "seen as a kernel argument", at);
  }

  private infer(process: TracedProcess, host: boolean, low: number, size: number, name: string, at: LogLine): void {
    const made = { name, file: at.file, line: at.line };
    this.spans.add(process, { kind: host ? "pinned" : "device", low, high: low + size, made, inferred: true });
  }

  private launched(process: TracedProcess, launch: Launch, kernel: string, at: LogLine): void {
    const { launches } = process;
    const previous = launches.at(-1);
    launch.at = at;
    launch.kernel = previous?.kernel === kernel ? previous.kernel : detached(kernel);
    launch.shape &&= previous?.shape === launch.shape ? previous.shape : detached(launch.shape);
    launch.alone = previous ? launches.every((earlier) => earlier.finished) : process.fromStart;
    if (process.faulted) return;
    if (launches.push(launch) > MOST_LAUNCHES) launches.shift();
    for (const { index, pointer, object } of launch.arguments) {
      const span = pointer ? process.map.memory.former.containing(pointer) : undefined;
      if (!span?.ended || span.ended.late || span.inferred || (object && span.kind !== "pool")) continue;
      this.report(
        process,
        { name: "the launch", ...at },
        {
          kind: "use-after-free",
          severity: "warning",
          message: `a kernel's argument ${index} points ${describePosition(span, pointer ?? 0, 0)}`,
          help: "if the kernel uses it, free the buffer after this launch.",
          spans: [span],
        },
        launch.kernel,
      );
    }
  }

  private report(process: TracedProcess, call: LoggedCall, breach: Breach<LoggedSpan>, kernel?: string): void {
    if (this.findings.all.length >= MOST_FINDINGS) return;
    const { kind, severity, message, help, spans } = breach;
    const doubt =
      severity === "warning"
        ? "certainty: possible. The trace cannot show whether the kernel uses the pointer."
        : process.interleaved
          ? "certainty: probable. Several threads or processes share this log, and its lines do not say which is which."
          : "certainty: certain, unless lines are missing from the log.";
    this.findings.add({
      kind,
      severity,
      // A log has no source lines, so the same complaint about any address counts as the same place.
      place: `${kernel} ${message.replace(/0x[0-9a-f]+/g, "")}`,
      describe: () => ({
        message,
        help,
        kernel,
        notes: [doubt],
        sites: [
          logSite(call, "call", undefined, process.pid === undefined ? undefined : `pid ${process.pid}`),
          ...spans.flatMap((span) => spanSites(span, logSite)),
        ],
      }),
    });
  }
}

const withoutSpt = (name: string): string => (name.endsWith("_spt") ? name.slice(0, -4) : name);

/** A line that names no thread belongs to the one that spoke last. */
function threadOf(process: TracedProcess, id: string | undefined): TracedThread {
  let thread = id === undefined ? process.lastThread : process.threads.get(id);
  if (!thread) {
    if (process.threads.size >= MOST_THREADS) process.threads.clear();
    thread = { device: 0, deviceAssumed: !process.fromStart, pending: [] };
    process.threads.set(id && detached(id), thread);
  }
  process.lastThread = thread;
  return thread;
}

/** A graph launches many kernels in one call, and the runtime launches its own for copies and fills. */
function launchOf(thread: TracedThread, at: LogLine): Launch {
  const { launch } = thread;
  if (launch && launch.kernel === undefined) return launch;
  const { device, deviceAssumed } = launch ?? thread;
  thread.launch = { at, device, deviceAssumed, stream: launch?.stream, arguments: [], finished: false, alone: false };
  return thread.launch;
}
