import type { Finding, FindingKind, Severity } from "../report/finding.ts";
import { placeSites } from "../report/frames.ts";
import { type Advice, helpForPython } from "../report/python-help.ts";
import { remarksOn, withReplays } from "./call.ts";
import type { Process } from "./process.ts";

/** What a check says of a finding. `advice` only chooses the words of the help, and is in no report. */
export type Story = Omit<Finding, "kind" | "severity" | "count" | "process"> & { advice?: Advice };

export interface Help {
  help: string;
  advice?: Advice;
}

export interface Sighting {
  kind: FindingKind;
  /** "error" unless given. */
  severity?: Severity;
  /** Cheap to make, and equal for the same place: a stack's id, or a code id and an address. */
  place: string | number;
  process?: Process;
  /** How many threads or calls did it this time; 1 unless given. */
  count?: number;
  /** It may be the effect of a stream race that is not known yet, and stays behind that until `release` is called. */
  held?: boolean;
  /** Symbolises. Called at once, and only the first time that this kind is seen at this place. */
  describe(): Story;
}

/** Different raw places can be one line of source: an unrolled loop, or the same program in several ranks. */
export function sourcePlace({ kind, severity, sites, message, process }: Finding): string {
  const frames = placeSites({ kind, sites })
    .flatMap((site) => site.frames)
    .map((frame) =>
      frame.line ? [frame.file, frame.line, frame.function] : [frame.module, frame.function, frame.offset],
    );
  // All of an interpreter's calls come from one native stack.
  const callName = sites[0]?.role === "call" ? sites[0].detail : undefined;
  return JSON.stringify([kind, severity, process?.command, callName, frames.length > 0 ? frames : message]);
}

/** Keeps one finding for each kind and place, in the order found. */
export class Findings {
  readonly all: Finding[] = [];
  /** Sees every sighting first, repeats too, and returns true for one that is not to be kept. */
  divert?: (sighting: Sighting) => boolean;
  private readonly held: Finding[] = [];
  private readonly byRawPlace = new Map<string, Finding>();
  private readonly bySourcePlace = new Map<string, Finding>();

  constructor(private readonly onNew: (finding: Finding) => void = () => {}) {}

  add(sighting: Sighting): void {
    if (this.divert?.(sighting)) return;
    const { kind, severity = "error", count = 1, process } = sighting;
    const rawPlace = `${kind} ${severity} ${process?.id} ${sighting.place}`;
    const known = this.byRawPlace.get(rawPlace);
    if (known) {
      known.count += count;
      return;
    }
    const { advice, ...story } = sighting.describe();
    const finding: Finding = { kind, severity, ...story, count };
    finding.sites = withReplays(finding.sites);
    finding.help &&= helpForPython(finding, advice);
    const remarks = remarksOn(finding.sites);
    if (remarks.length > 0) finding.notes = [...(finding.notes ?? []), ...remarks];
    if (process) finding.process = { pid: process.pid, command: process.command };
    const place = sourcePlace(finding);
    const twin = this.bySourcePlace.get(place) ?? this.mirrorOf(finding);
    this.byRawPlace.set(rawPlace, twin ?? finding);
    if (twin) {
      twin.count += count;
      return;
    }
    this.bySourcePlace.set(place, finding);
    if (sighting.held) {
      this.held.push(finding);
      return;
    }
    if (kind !== "stream-race") this.release();
    this.publish(finding);
  }

  release(): void {
    for (const finding of this.held.splice(0)) this.publish(finding);
  }

  private publish(finding: Finding): void {
    this.all.push(finding);
    this.onNew(finding);
  }

  /** The same two lines racing, with the other one first. */
  private mirrorOf(finding: Finding): Finding | undefined {
    if (finding.kind !== "data-race") return undefined;
    const placeOf = (it: Finding, site: number) => sourcePlace({ ...it, sites: it.sites.toSpliced(1 - site, 1) });
    const mirror = this.bySourcePlace.get(placeOf(finding, 1));
    return mirror && placeOf(mirror, 1) === placeOf(finding, 0) ? mirror : undefined;
  }
}
