import type { Frame } from "../report/finding.ts";

export interface LogLine {
  file: string;
  line: number;
}

/** Who printed a line, as far as the line itself says. */
export interface Speaker {
  pid?: number;
  thread?: string;
  /** The number that a launcher put before the line: an MPI or Slurm rank, or a CTest test. */
  tag?: number;
  /** Whether the prefix can only be a rank's. */
  tagIsRank?: boolean;
}

export type FaultAccess = "read" | "write" | "execute";

export type Triple = [number, number, number];

/** An AQL dispatch packet, as the runtime prints it. */
export interface Dispatch {
  /** In work-items. */
  grid?: Triple;
  workgroup?: Triple;
  privateBytes?: number;
  ldsBytes?: number;
  /** The queue's read and write indices; their difference is the backlog. */
  rptr?: number;
  wptr?: number;
}

/** The driver's VM_L2_PROTECTION_FAULT_STATUS word. */
export interface FaultStatus {
  word: string;
  moreFaults: boolean;
  walkerError: number;
  permissionFaults: number;
  mappingError: boolean;
  clientId: number;
  write: boolean;
  atomic: boolean;
  vmid: number;
}

export interface DebuggerPointer {
  name?: string;
  value: string;
  /** What the value points into, where its bits say so. */
  space: "private" | "lds" | "null";
  line: number;
}

export type FaultSource =
  "runtime" | "thunk" | "hip" | "openmp" | "queue-abort" | "queue-dump" | "hardware" | "dmesg" | "debugger" | "mention";

/** What logs can state about a fault. Each field is absent unless a line shows it. */
export interface FaultFacts {
  /** Hexadecimal, and rounded down to a 4 KiB page by the hardware. */
  address?: string;
  /** The KFD topology node, which is not a HIP device number. */
  node?: number;
  /** The HIP device number. */
  device?: number;
  pid?: number;
  process?: string;
  processThread?: string;
  host?: string;
  kernel?: string;
  access?: FaultAccess;
  reason?: string;
  /** Such as HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION, and its number. */
  error?: string;
  code?: string;
  /** The address of the aborted queue: not where the fault was. */
  queue?: string;
  /** On the GPU, when the runtime ran out. */
  freeMegabytes?: number;
  dispatch?: Dispatch;
  pci?: string;
  vmid?: number;
  pasid?: number;
  /** The hardware block that made the access, such as TCP or SDMA1. */
  client?: string;
  status?: FaultStatus;
  signal?: string;
  /** Whether the debugger warned that its location may be off. */
  imprecise?: boolean;
  block?: Triple;
  thread?: Triple;
  frames?: Frame[];
  pointers?: DebuggerPointer[];
  /** The text of a failed device assertion. */
  assertion?: string;
}

export interface KernelArgument {
  index: number;
  name?: string;
  /** Absent for an argument passed by value. */
  pointer?: number;
  /** The allocation that the runtime found the pointer in. */
  object?: { base: number; size: number };
}

export type TraceEvent =
  | { type: "start" }
  | { type: "other" }
  | { type: "call"; name: string; args: string }
  | { type: "return"; name: string; status: string; value: string }
  | { type: "argument"; argument: KernelArgument }
  | { type: "kernel"; name: string }
  | { type: "dispatch"; dispatch: Dispatch }
  | { type: "pool-block"; base: number }
  | { type: "hsa-allocate"; base: number; size: number; host: boolean }
  | { type: "hsa-free"; base: number };

export type CodeObjectEvent =
  /** `implied` is for an application's error message that usually, but not always, means this. */
  | { type: "code-missing"; target?: string; binary?: string; fatal: boolean; implied?: boolean }
  | { type: "code-wanted"; target: string }
  | { type: "code-bundled"; target: string }
  | { type: "code-skipped" };

export type FaultEvent =
  | { type: "fault"; source: FaultSource; facts: FaultFacts }
  | { type: "neighbour"; base: number; size: number; memory: string }
  /** A launcher or the system names a process that has just aborted. */
  | { type: "aborted"; pid: number }
  | { type: "launcher"; name: "srun" | "ctest" };

export type LogEvent =
  | TraceEvent
  | CodeObjectEvent
  | FaultEvent
  | { type: "release"; name: string }
  /** Any line that is no traced call. */
  | { type: "text"; text: string };

export type Emit = (event: LogEvent, at: LogLine, speaker: Speaker) => void;
