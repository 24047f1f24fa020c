import type { Frame, Site } from "../report/finding.ts";
import type { HostThread, Stream } from "./owners.ts";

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
  readonly hasPython?: boolean;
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
  /** For a call that made a graph's node: the launch of the graph that is running it. */
  readonly replay?: Replay;
}

export interface Replay {
  readonly call: Call;
  readonly stream: Stream;
}

const callsOfSites = new WeakMap<Site, Call>();

export const remarksOn = (sites: readonly Site[]): string[] => [
  ...new Set(sites.flatMap((site) => callsOfSites.get(site)?.remark ?? [])),
];

/** Adds each launch of a graph, once, after the last of its nodes. */
export function withReplays(sites: readonly Site[]): Site[] {
  const replays = sites.map((site) => callsOfSites.get(site)?.replay);
  return sites.flatMap((site, at) => {
    const replay = replays[at];
    return replay && replays.lastIndexOf(replay) === at ? [site, callSite(replay.call, "replay", "replayed")] : site;
  });
}

export function callSite(call: Call, role: string, label?: string, detail: string = call.name): Site {
  const site = { role, label, detail: call.replay ? `${detail}, into a graph` : detail, frames: call.stack.frames() };
  callsOfSites.set(site, call);
  return site;
}
