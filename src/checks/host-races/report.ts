import { firstOverlap } from "../../base/byte-set.ts";
import { callSite } from "../../machine/call.ts";
import type { Sighting } from "../../machine/findings.ts";
import { LaunchTask } from "../../machine/launch-task.ts";
import { allocationSites, isHostMemory } from "../../machine/memory/allocation.ts";
import { MOST_WATCHED_RANGES } from "../../machine/memory/host-view/program.ts";
import { nameByte } from "../../machine/memory/span.ts";
import type { Operation } from "../../machine/operation.ts";
import type { Site } from "../../report/finding.ts";
import { instructionsAt } from "../streams/footprints.ts";
import type { Access, Use } from "./uses.ts";

const FLAG_NOTE =
  "it is no race if the host has seen a flag that a kernel or a copy set. A __threadfence_system() before the flag, or hipStreamWriteValue32 for the copy, would show that";

const POLL_NOTE =
  "it is no race if this load starts a loop that waits for the value. hipsan ran a copy of the thread ahead with the old value, which settled nothing: it queued more work, failed, or ran for a second without waiting for the copy or coming back";

const NO_PLACE_NOTE =
  "the bytes changed while hipsan could not watch them, beside other threads, so the line of the store is not known";

function sitesOf({ task, call, stream }: Operation, { write, sources }: Use, offset: number): Site[] {
  const label = `${write ? "written" : "read"} on GPU ${stream.context.ordinal}`;
  const [instruction] = instructionsAt(sources ?? [], offset);
  if (!(task instanceof LaunchTask) || instruction === undefined) {
    return [callSite(call, "conflict", label, `${call.name} on ${stream.name}`)];
  }
  return [
    { role: "conflict", label, frames: task.kernel.code.framesAt([instruction]) },
    callSite(call, "launch", "launched", `${task.kernel.shortName} on ${stream.name}`),
  ];
}

function advise({ write, allocation }: Access, { stream, call }: Operation, name: string): string {
  const [lane, work] = call.replay ? [call.replay.stream.name, call.replay.call.name] : [stream.name, name];
  if (!isHostMemory(allocation)) {
    return `dereferencing a device pointer waits for nothing, and needs a large BAR. Copy the value with hipMemcpy, on ${lane}.`;
  }
  const wait = `synchronise ${lane}, or an event recorded after ${work}, before`;
  return write ? `${wait} reusing the buffer, or take turns with two buffers.` : `${wait} reading the result.`;
}

/** With `mayFollowFlag`, or for what may be a poll, it is a warning. */
export function hostRaceSighting(access: Access, operation: Operation, use: Use, mayFollowFlag: boolean): Sighting {
  const { call, allocation, write, hasNoPlace } = access;
  const { task, stream } = operation;
  const doubt = mayFollowFlag ? FLAG_NOTE : access.mayPoll ? POLL_NOTE : undefined;
  const notes = [doubt, hasNoPlace && NO_PLACE_NOTE].filter((note) => typeof note === "string");
  return {
    kind: "stream-race",
    severity: doubt ? "warning" : "error",
    place: `host ${call.stack.id}`,
    process: call.thread.process,
    describe() {
      const { offset } = firstOverlap(access.bytes, use.bytes) ?? { offset: 0 };
      const kernel = task instanceof LaunchTask ? task.kernel : undefined;
      const name = kernel?.shortName ?? operation.call.name;
      const what = `${write ? "wrote" : "read"} ${nameByte(allocation, allocation.low + offset - allocation.offset)}`;
      return {
        message: `the host ${what} without waiting for ${name} on ${stream.name}, which ${use.write ? "writes" : "reads"} it`,
        kernel: kernel?.name,
        sites: [
          ...(hasNoPlace ? [] : [callSite(call, "access")]),
          ...sitesOf(operation, use, offset),
          ...allocationSites(allocation).slice(0, 1),
        ],
        notes: notes.length > 0 ? notes : undefined,
        help: advise(access, operation, name),
      };
    },
  };
}

const STOPS = {
  accesses: "the host made too many accesses to pages that queued work uses",
  ranges: `queued work used more than ${MOST_WATCHED_RANGES} separate buffers`,
  operations: "too much work was queued that the host had not waited for",
  size: "many short kernels were given very large host or managed buffers",
  signals: "the program blocked SIGSEGV, SIGSYS or SIGTRAP",
  company: "another thread or process could have been polling the target of a copy to the host",
};

export type Stop = keyof typeof STOPS;

export const stopNote = (why: Stop): string =>
  `the host check stopped looking at times, because ${STOPS[why]}. A race of the host with queued work may have gone unseen`;

export const CANNOT_WATCH = "the host check is off in a process that has a sanitizer, or runs on Linux before 5.11";
