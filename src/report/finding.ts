export const FINDING_KINDS = [
  "out-of-bounds",
  "use-after-free",
  "invalid-address",
  "invalid-free",
  "wrong-device",
  "double-map",
  "invalid-mapping",
  "no-access",
  "uninitialized",
  "stream-race",
  "data-race",
  "deadlock",
  "no-code-object",
  "unavailable",
  "leak",
  "api-error",
  "numa-policy",
  "advisory",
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
}

export interface Finding {
  kind: FindingKind;
  severity: Severity;
  message: string;
  /** How many threads or calls did the same at the same place. */
  count: number;
  /** `sites[0]` is the offending access or call. */
  sites: Site[];
  help?: string;
  kernel?: string;
  process?: { pid: number; command: string };
}
