import type { Frame, Site } from "../report/finding.ts";
import type { HostThread } from "./owners.ts";

export interface ReturnAddress {
  address: number;
  /** Where the stack holds it. */
  place: number;
}

/** Where the host stood. Whoever makes one interns it, and keeps raw addresses until `frames` is asked for. */
export interface HostStack {
  /** Equal for equal stacks, and unique in the machine. */
  readonly id: number;
  /** Innermost first, for a stack of native code. */
  readonly returns?: readonly ReturnAddress[];
  /** Innermost first. Slow: for findings only. */
  frames(): Frame[];
}

/** One call from the host. Allocations and operations keep theirs, to tell a finding's story. */
export interface Call {
  /** Such as "hipMalloc". */
  readonly name: string;
  readonly thread: HostThread;
  readonly stack: HostStack;
  /** What the call did that its caller may not expect. It becomes a note of any finding that shows the call. */
  remark?: string;
}

const remarks = new WeakMap<Site, string>();

export const remarksOn = (sites: readonly Site[]): string[] => [
  ...new Set(sites.flatMap((site) => remarks.get(site) ?? [])),
];

export function callSite(call: Call, role: string, label?: string, detail: string = call.name): Site {
  const site = { role, label, detail, frames: call.stack.frames() };
  if (call.remark) remarks.set(site, call.remark);
  return site;
}
