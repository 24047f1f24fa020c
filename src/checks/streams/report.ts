import { byteCount } from "../../base/text.ts";
import type { Help, Sighting } from "../../machine/findings.ts";
import { allocationSites } from "../../machine/memory/allocation.ts";
import { nameSpan } from "../../machine/memory/span.ts";
import type { HostThread } from "../../machine/process.ts";
import type { Stream } from "../../machine/stream.ts";
import type { Timeline } from "../../report/finding.ts";
import { PERHAPS_ATOMIC } from "../order/accesses.ts";
import { FAULTS, type Fault, fenceAdvice } from "../order/model.ts";
import { distanceOf, type Overlap } from "./conflicts.ts";
import { instructionsAt } from "./footprints.ts";
import { comeFromTwoThreads, laneName, launchOf, locate, nameOf, sitesOf } from "./sites.ts";
import { type Step, type Use, writes } from "./steps.ts";

export interface Race {
  /** In the order in which they ended. */
  earlier: Use;
  later: Use;
  order: Fault;
  overlap: Overlap;
  /** The target does not show whether the source has them as atomics. */
  mayBeAtomic: boolean;
  /** Steps from about the same time, for the timeline. */
  recent: readonly Step[];
  /** The host threads that have recorded an event or waited for one. */
  eventUsers: WeakSet<HostThread>;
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
const TIMELINE_NEIGHBOURS = 3;

const verbOf = ({ step, kind }: Use): string =>
  step.taskKind === "allocate" ? "takes over from its last owner" : VERBS[kind];

/** Whether the use follows a flag that the other's launch set before it made its own. */
const followsPartOf = ({ view }: Use, { step }: Use): boolean =>
  view.ordered.timeOf(step.actor) >= step.startTime && step.taskKind === "launch";

function adviseOnFlags(first: Use, second: Use): string | undefined {
  const [ahead, behind] = followsPartOf(second, first) ? [first, second] : [second, first];
  if (!followsPartOf(behind, ahead)) return undefined;
  const [signaller, waiter] = [laneName(ahead.step, behind.step), laneName(behind.step, ahead.step)];
  if (behind.step.byLuck.timeOf(ahead.actor) >= ahead.time) {
    return `the launch on ${waiter} happened to poll late, but its wait can end at a value that ${signaller} sets before it ${verbOf(ahead)} this. Wait for a later value; or if this is a slot of a ring, reuse it only once the other side has signalled that it is done with it.`;
  }
  return `a flag orders only what comes before it, and the launch on ${signaller} ${verbOf(ahead)} this after the last one that ${waiter} waits for. Signal again afterwards, and wait for that: a collective needs a barrier at its exit too. Where each block has a flag, wait for that of the block that touches these bytes.`;
}

/** The program cannot make a branch of a graph wait, only the stream on which it launches the graph. */
function asQueued(step: Step, stream: Stream): { name: string; stream: Stream } {
  const { replay } = step.call;
  return replay ? { name: replay.call.name, stream: replay.stream } : { name: nameOf(step), stream };
}

function adviseOnWait(first: Step, second: Step, streams: [Stream, Stream]): Help {
  const { name: before, stream: from } = asQueued(first, streams[0]);
  const { name: after, stream: to } = asQueued(second, streams[1]);
  const [earlier, later] = [from.name, to.name];
  const waitedTooEarly = second.startClock.timeOf(first.actor) > second.hostClock.timeOf(first.actor);
  if (waitedTooEarly) {
    return {
      help: `${later} waited only for work that was queued before ${before}. Record the event after ${before}, and only then call hipStreamWaitEvent.`,
      advice: "wait-for-event",
    };
  }
  const reasons = [
    UNWAITING_CALLS.test(before) && `${before} returns before it is done when only device memory is involved`,
    from.context !== to.context && "nothing orders the streams of different GPUs by itself",
    from.context === to.context &&
      (from.kind === "null" || to.kind === "null") &&
      "the null stream and non-blocking streams do not wait for each other",
  ];
  const reason = reasons.find(Boolean) || `${later} never waits for ${earlier}`;
  return {
    help: `${reason}. Call hipEventRecord on ${earlier} after ${before}, and hipStreamWaitEvent on ${later} before ${after}.`,
    advice: "wait-for-event",
  };
}

function advise(firstUse: Use, secondUse: Use, eventUsers: Race["eventUsers"]): Help {
  const [first, second] = [firstUse.step, secondUse.step];
  const [from, to] = [first.stream, second.stream];
  const [earlier, later] = [laneName(first, second), laneName(second, first)];
  const [before, after] = [nameOf(first), nameOf(second)];
  if (!to) return { help: `${after} does not wait for ${earlier}. Synchronise that stream first.` };
  if (!from) return { help: `${before} did not wait for ${later}. Synchronise that stream first.` };
  const onFlags = adviseOnFlags(firstUse, secondUse);
  if (onFlags) return { help: onFlags };
  const early = [secondUse, firstUse].find(({ step, time }) => step.firstFlagTime > time);
  if (early) {
    return {
      help: `${nameOf(early.step)} ${verbOf(early)} this before it reads its first flag. Wait for the flag first, and hold the other threads back with __syncthreads().`,
    };
  }
  if (from.process !== to.process) {
    return {
      help: `synchronise ${earlier} before telling the other process to go on, or share an event (hipIpcGetEventHandle).`,
    };
  }
  if (from.inGraph && first.call.replay === second.call.replay) {
    return {
      help: `no edge or wait leads from ${before} to ${after}. Add a dependency, or capture an event wait between them.`,
    };
  }
  if (comeFromTwoThreads(first, second) && [first, second].every(({ call }) => eventUsers.has(call.thread))) {
    return {
      help: "two host threads have both passed the wait before either recorded its event. Hold one lock from the wait until the record, or give each thread memory of its own.",
    };
  }
  return adviseOnWait(first, second, [from, to]);
}

function timelineOf(first: Step, second: Step, recent: readonly Step[]): Timeline {
  const all = [...new Set([first, second, ...recent])].sort((a, b) => a.id - b.id);
  const around = (step: Step): Step[] => {
    const lane = all.filter((other) => other.actor === step.actor);
    const at = lane.indexOf(step);
    return lane.slice(Math.max(0, at - TIMELINE_NEIGHBOURS), at + TIMELINE_NEIGHBOURS + 1);
  };
  const near = new Set([...around(first), ...around(second)]);
  const shown = all.filter((step) => near.has(step));
  const waits = shown.flatMap((step, to) =>
    (step.waitIds ?? []).map((id) => ({
      from: shown.findIndex((other) => other.id === id),
      to,
      kind: "wait" as const,
    })),
  );
  return {
    operations: shown.map((step) => ({
      lane: `${laneName(step, step.actor === first.actor ? second : first)}${step.stream?.inGraph ? ` (${step.actor === first.actor ? 1 : 2})` : ""}`,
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

/** A race is told in the order of submission. Between processes that is luck, so there a read comes before a write. */
function isToldAsEnded({ order, earlier, later }: Race): boolean {
  if (order !== "unordered") return true;
  const inOneProcess = earlier.step.call.thread.process === later.step.call.thread.process;
  return inOneProcess || writes(earlier) === writes(later) ? earlier.step.id < later.step.id : writes(later);
}

export function raceSighting(race: Race): Sighting {
  const { order, overlap, mayBeAtomic } = race;
  const [first, second] = isToldAsEnded(race) ? [race.earlier, race.later] : [race.later, race.earlier];
  const [earlier, later] = [first.step, second.step];
  return {
    kind: order === "unordered" ? "stream-race" : "missing-fence",
    severity: mayBeAtomic ? "warning" : "error",
    place: `${later.call.stack.id} ${second.sources && instructionsAt(second.sources, overlap.offset)[0]}`,
    process: later.call.thread.process,
    describe() {
      const found = locate(first.block ?? second.block, overlap.offset);
      const where = found && `${byteCount(overlap.bytes)} at offset ${found.offset} of ${nameSpan(found.allocation)}`;
      const notes = [...(where ? [`both touch ${where}`] : []), ...(mayBeAtomic ? [PERHAPS_ATOMIC] : [])];
      const act = (use: Use, other: Step): string =>
        `${nameOf(use.step)} on ${laneName(use.step, other)} ${verbOf(use)}`;
      return {
        message: `${act(second, earlier)} memory that ${act(first, later)}, and ${FAULTS[order]}`,
        kernel: (launchOf(later) ?? launchOf(earlier))?.kernel.name,
        sites: [
          ...sitesOf(second, overlap.offset, "access", earlier),
          ...sitesOf(first, overlap.offset, "conflict", later),
          ...(found ? allocationSites(found.allocation).slice(0, 1) : []),
        ],
        notes: notes.length > 0 ? notes : undefined,
        ...(order === "unordered"
          ? { ...advise(first, second, race.eventUsers), timeline: timelineOf(earlier, later, race.recent) }
          : { help: fenceAdvice(order, distanceOf(first, second)) }),
      };
    },
  };
}
