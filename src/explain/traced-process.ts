// What a trace has shown of one process.
import { AddressMap } from "../machine/memory/address-map.ts";
import type { Cause, Span } from "../machine/memory/span.ts";
import type { Site } from "../report/finding.ts";
import type { Dispatch, KernelArgument, LogLine } from "./events.ts";

export interface LoggedCall extends Cause, LogLine {
  /** It had not returned, or came after the fault: what it releases was still there when the GPU faulted. */
  late?: boolean;
}

export interface LoggedSpan extends Span<LoggedCall> {
  /** Known from a line other than its allocating call, so its kind is a guess. */
  readonly inferred?: boolean;
  /** Its GPU is 0 only because the log shows no hipSetDevice before it. */
  readonly gpuAssumed?: boolean;
  /** Of a mapping: hipMemSetAccess has been called on it. */
  granted?: boolean;
}

/** How the names of the runtime's own kernels, for copies and fills, start. */
export const RUNTIME_KERNELS = "__amd_rocclr_";

export interface Launch {
  at: LogLine;
  kernel?: string;
  /** In blocks and threads, as the call gave them. */
  shape?: string;
  device: number;
  deviceAssumed: boolean;
  stream?: number;
  arguments: KernelArgument[];
  dispatch?: Dispatch;
  /** A later synchronisation succeeded. */
  finished: boolean;
  /** A synchronisation had drained all earlier launches. */
  alone: boolean;
}

export interface PendingCall extends LoggedCall {
  args: string;
  /** Another thread was in the same function, and the log does not say which returned first. */
  ambiguous?: boolean;
  /** A finding already covers it. */
  reported?: boolean;
  /** What its arguments show to be wrong, should it fail. */
  flaw?: string;
  /** Finishes the call's effect. The status is absent if the log ends first. */
  onReturn?(status: string | undefined, value: string): void;
  onPoolBlock?(base: number): void;
}

export interface TracedThread {
  device: number;
  deviceAssumed: boolean;
  pending: PendingCall[];
  /** The launch whose Arg and ShaderName lines are being read. */
  launch?: Launch;
}

export class TracedProcess {
  readonly map = new AddressMap<LoggedSpan>();
  readonly threads = new Map<string | undefined, TracedThread>();
  readonly streamDevices = new Map<number, { device: number; deviceAssumed: boolean }>();
  /** The devices whose memory was opened to peers. */
  readonly shared = new Set<number>();
  /** The latest few, oldest first. */
  readonly launches: Launch[] = [];
  readonly hostBuffers: { low: number; high: number; call: LoggedCall }[] = [];
  pid?: number;
  lastThread?: TracedThread;
  lastCall?: PendingCall & { status?: string };
  lastAllocation?: LoggedSpan;
  lastLine = 0;
  /** The line of the last call that may have made one stream wait for another. */
  lastOrdering = 0;
  /** The line of the last call that may have handed out an address, shown or not. */
  lastHandOut = 0;
  calls = 0;
  allocations = 0;
  /** The log holds the runtime's start, so it is no excerpt. */
  fromStart = false;
  /** Its lines carry no thread, and calls were seen to overlap. */
  interleaved = false;
  faulted = false;

  constructor(
    readonly file: string,
    readonly tag: number | undefined,
  ) {}
}

export function logSite({ file, line }: LogLine, role: string, label?: string, detail?: string): Site {
  return { role, label, detail, frames: [{ file, line }] };
}
