export const FINDING_KINDS = [
  "out-of-bounds",
  "use-after-free",
  "invalid-address",
  "invalid-free",
  "wrong-device",
  "double-map",
  "invalid-mapping",
  "no-access",
  "misaligned",
  "uninitialized",
  "stream-race",
  "data-race",
  "missing-fence",
  "missing-wait",
  "not-coherent",
  "deadlock",
  "no-code-object",
  "platform",
  "unavailable",
  "leak",
  "api-error",
  "not-portable",
  "numa-policy",
  "advisory",
  "time-limit",
  "unsupported",
] as const;

export type FindingKind = (typeof FINDING_KINDS)[number];

export type Severity = "error" | "warning";

export interface Frame {
  /** Demangled. */
  function?: string;
  file?: string;
  line?: number;
  column?: number;
  /** The compiler recorded no line for this code, so `line` is that of the code just before it. */
  approximate?: boolean;
  /** Set on the frames of an interpreter. */
  language?: "python";
  /** The binary that holds the code, and the offset into `function` (or the binary), in hexadecimal. */
  module?: string;
  offset?: string;
}

/** One place in a finding's story. */
export interface Site {
  /** Such as "access", "call", "launch", "allocation", "free", "origin" or "conflict". */
  role: string;
  /** Leads the site's row in reports: "launched on GPU 1". */
  label?: string;
  /** Follows the frames: "hipMalloc, 128 bytes". */
  detail?: string;
  /** Innermost first, inlined frames included. */
  frames: Frame[];
  /** The source around the site's own line, kept so that a saved report renders anywhere. The reporter adds it. */
  excerpt?: Excerpt;
}

export interface Excerpt {
  firstLine: number;
  lines: string[];
}

/** A bad access among the allocations around it. Addresses are hexadecimal, with "0x". */
export interface MemoryMap {
  access: { address: string; bytes: number; label: string };
  /** The blamed one and a few neighbours. */
  allocations: {
    address: string;
    bytes: number;
    /** "hipMalloc on GPU 0". */
    label: string;
    state: "live" | "freed" | "reserved";
    blamed?: boolean;
  }[];
}

/** The few operations that tell a race's or a deadlock's story. */
export interface Timeline {
  /** In the order submitted. Those with the same `lane`, such as "GPU 0, stream 2", share a row. */
  operations: { lane: string; label: string; state: "done" | "running" | "queued"; blamed?: boolean }[];
  /** By index in `operations`: `to` waits for `from`, should have but does not, or waits for it in vain. */
  edges: { from: number; to: number; kind: "wait" | "missing" | "stuck"; label?: string }[];
}

export interface Finding {
  kind: FindingKind;
  severity: Severity;
  message: string;
  /** How many threads or calls did the same at the same place. */
  count: number;
  /** `sites[0]` is the offending access or call. */
  sites: Site[];
  /** Further facts, one line each. No text in a finding holds a line break: renderings escape them. */
  notes?: string[];
  help?: string;
  kernel?: string;
  process?: { pid: number; command: string };
  /** In a merged report: the other commands that had this finding. */
  otherCommands?: string[];
  memory?: MemoryMap;
  timeline?: Timeline;
}

export interface Report {
  version: 1;
  /** In the order found. */
  findings: Finding[];
  /** What the user should know that is no fault of the program's. */
  notes?: string[];
  /** How many findings the suppressions hid. */
  suppressed?: number;
  /** How many findings each rule matched, so that a merged report knows which no shard needed. */
  suppressions?: { rule: string; matches: number }[];
}
