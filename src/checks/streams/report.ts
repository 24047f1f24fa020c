import { byteCount } from "../../base/text.ts";
import { callSite } from "../../machine/call.ts";
import type { Sighting } from "../../machine/findings.ts";
import { LaunchTask } from "../../machine/launch-task.ts";
import { type Allocation, allocationSites, type Block } from "../../machine/memory/allocation.ts";
import { nameSpan, sizeOf } from "../../machine/memory/span.ts";
import type { Site, Timeline } from "../../report/finding.ts";
import type { Overlap } from "./conflicts.ts";
import { instructionsAt } from "./footprints.ts";
import type { Step, Use } from "./order.ts";

export interface Race {
  /** In the order submitted. */
  first: Use;
  second: Use;
  overlap: Overlap;
  block: Block | undefined;
  /** Steps from about the same time, for the timeline. */
  recent: readonly Step[];
}

const VERBS = {
  read: "reads",
  flag: "reads",
  write: "writes",
  atomic: "updates",
  exchange: "updates",
  free: "releases",
};
/** Calls that look synchronous and are not. */
const UNWAITING_CALLS = /^hip(Memset(D\d+|2D|3D)?|Memcpy(DtoD|Peer|2D|3D)?)$/;
/** Of the instructions that may have touched a byte, where a footprint no longer tells. */
const MAX_CANDIDATES = 4;
const TIMELINE_NEIGHBOURS = 3;

function launchOf({ what }: Step): LaunchTask | undefined {
  return typeof what !== "string" && what.task instanceof LaunchTask ? what.task : undefined;
}

const verbOf = ({ step: { what }, kind }: Use): string =>
  typeof what !== "string" && what.task.kind === "allocate" ? "takes over from its last owner" : VERBS[kind];

const nameOf = (step: Step): string => launchOf(step)?.kernel.shortName ?? step.call.name;

function laneName({ lane, call }: Step, other: Step): string {
  const { process } = call.thread;
  const whose = process === other.call.thread.process ? "" : ` in process ${process.pid}`;
  return `${lane.stream?.name ?? "the host"}${whose}`;
}

function sitesOf({ step, kind, sources }: Use, offset: number, role: string, other: Step): Site[] {
  const label = `${kind === "free" ? "released" : VERBS[kind] === "reads" ? "read" : "written"} on ${step.lane.stream ? `GPU ${step.lane.stream.context.ordinal}` : "the host"}`;
  const lane = step.lane.stream && laneName(step, other);
  const launch = launchOf(step);
  if (!launch) return [callSite(step.call, role, label, lane ? `${step.call.name} on ${lane}` : step.call.name)];
  const launched = callSite(step.call, "launch", "launched", `${nameOf(step)} on ${lane}`);
  const stacks = instructionsAt(sources ?? [], offset)
    .slice(0, MAX_CANDIDATES)
    .map((it) => launch.kernel.code.framesAt([it]));
  const [frames, ...others] = new Map(stacks.map((stack) => [stack.map(({ line }) => line).join(), stack])).values();
  if (!frames) return [{ ...launched, role, label }];
  return [{ role, label, frames }, ...others.map((frames) => ({ role, label: "or here", frames })), launched];
}

function advise(first: Step, second: Step): string {
  const [from, to] = [first.lane.stream, second.lane.stream];
  const [earlier, later] = [laneName(first, second), laneName(second, first)];
  const [before, after] = [nameOf(first), nameOf(second)];
  if (!to) return `${after} does not wait for ${earlier}. Synchronise that stream first.`;
  if (!from) return `${before} did not wait for ${later}. Synchronise that stream first.`;
  if (from.process !== to.process) {
    return `synchronise ${earlier} before telling the other process to go on, or share an event (hipIpcGetEventHandle).`;
  }
  if (from.inGraph && to.inGraph) {
    return `no edge or wait leads from ${before} to ${after}. Add a dependency, or capture an event wait between them.`;
  }
  const reasons = [
    second.clock.has(first.lane) && `${later} waited only for work that was queued before ${before}`,
    UNWAITING_CALLS.test(before) && `${before} returns before it is done when only device memory is involved`,
    from.context !== to.context && "nothing orders the streams of different GPUs by itself",
    from.context === to.context &&
      (from.kind === "null" || to.kind === "null") &&
      "the null stream and non-blocking streams do not wait for each other",
  ];
  const reason = reasons.find(Boolean) || `${later} never waits for ${earlier}`;
  return `${reason}. Call hipEventRecord on ${earlier} after ${before}, and hipStreamWaitEvent on ${later} before ${after}.`;
}

function timelineOf(first: Step, second: Step, recent: readonly Step[]): Timeline {
  const all = [...new Set([first, second, ...recent])].sort((a, b) => a.id - b.id);
  const around = (step: Step): Step[] => {
    const lane = all.filter((other) => other.lane === step.lane);
    const at = lane.indexOf(step);
    return lane.slice(Math.max(0, at - TIMELINE_NEIGHBOURS), at + TIMELINE_NEIGHBOURS + 1);
  };
  const near = new Set([...around(first), ...around(second)]);
  const shown = all.filter((step) => near.has(step));
  const waits = shown.flatMap((step, to) =>
    step.waitIds.map((id) => ({ from: shown.findIndex((other) => other.id === id), to, kind: "wait" as const })),
  );
  return {
    operations: shown.map((step) => ({
      lane: `${laneName(step, step.lane === first.lane ? second : first)}${step.lane.stream?.inGraph ? ` (${step.lane === first.lane ? 1 : 2})` : ""}`,
      label: nameOf(step),
      state: typeof step.what === "string" ? "done" : step.what.state,
      blamed: step === first || step === second,
    })),
    edges: [
      ...waits.filter(({ from }) => from >= 0),
      { from: shown.indexOf(first), to: shown.indexOf(second), kind: "missing", label: "no wait" },
    ],
  };
}

function locate(block: Block | undefined, offset: number): { allocation: Allocation; offset: number } | undefined {
  for (const allocation of [...(block?.views.toReversed() ?? []), block?.origin]) {
    if (!allocation) continue;
    const inside = offset - allocation.offset;
    if (inside >= 0 && inside < sizeOf(allocation)) return { allocation, offset: inside };
  }
  return undefined;
}

export function raceSighting({ first, second, overlap, block, recent }: Race): Sighting {
  const [earlier, later] = [first.step, second.step];
  return {
    kind: "stream-race",
    place: `${later.call.stack.id} ${second.sources && instructionsAt(second.sources, overlap.offset)[0]}`,
    process: later.call.thread.process,
    describe() {
      const found = locate(block, overlap.offset);
      const where = found && `${byteCount(overlap.bytes)} at offset ${found.offset} of ${nameSpan(found.allocation)}`;
      const act = (use: Use, other: Step): string =>
        `${nameOf(use.step)} on ${laneName(use.step, other)} ${verbOf(use)}`;
      return {
        message: `${act(second, earlier)} memory that ${act(first, later)}, and nothing orders them`,
        kernel: (launchOf(later) ?? launchOf(earlier))?.kernel.name,
        sites: [
          ...sitesOf(second, overlap.offset, "access", earlier),
          ...sitesOf(first, overlap.offset, "conflict", later),
          ...(found ? allocationSites(found.allocation).slice(0, 1) : []),
        ],
        notes: where ? [`both touch ${where}`] : undefined,
        help: advise(earlier, later),
        timeline: timelineOf(earlier, later, recent),
      };
    },
  };
}
