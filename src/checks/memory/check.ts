// The memory check. The machine refuses bad accesses and calls by itself; this turns them into findings.

import { byteCount } from "../../base/text.ts";
import type { BadAccess } from "../../exec/launch.ts";
import { type Call, callSite } from "../../machine/call.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Machine } from "../../machine/machine.ts";
import type { Misuse } from "../../machine/memory/misuse.ts";
import { inDeviceWindow } from "../../machine/memory/placement.ts";
import type { Check } from "../check.ts";
import { explainArguments } from "./arguments.ts";
import { explainBadAccess } from "./bad-access.ts";
import { Neighbours } from "./neighbours.ts";
import { tellStory } from "./story.ts";

function listen({ events, findings }: Machine): void {
  events.on("memoryMisuse", (call: Call, misuse: Misuse) => {
    const { process } = call.thread;
    findings.add({
      kind: misuse.kind,
      severity: misuse.severity,
      place: `${call.stack.id} ${call.name}`,
      process,
      describe: () => tellStory(process, misuse, [callSite(call, "call")]),
    });
  });

  const reportAccess = (event: BadAccess, launch: RunningLaunch): void => {
    const { process } = launch.operation.stream;
    // A process that ends while a kernel uses its ordinary memory takes that memory with it.
    const address = Number(event.address);
    const inProgram =
      process.space.map.at(address)?.kind === "registered" || (process.xnack && !inDeviceWindow(process, address));
    if (event.space === "global" && inProgram && !process.space.hostIsAlive) return;
    const misuse = explainBadAccess(event, launch);
    findings.add({
      kind: misuse.kind,
      place: launch.placeKey(event.place),
      process,
      count: event.threads,
      describe: () => {
        const sites = [launch.siteAt(event.place, "access", byteCount(event.bytes)), launch.launchSite()];
        const story = tellStory(process, misuse, sites);
        const isWrongAddress = misuse.kind === "out-of-bounds" || misuse.kind === "invalid-address";
        const notes = [...(story.notes ?? []), ...(isWrongAddress ? explainArguments(launch, event.place) : [])];
        return { ...story, notes: notes.length > 0 ? notes : undefined, kernel: launch.kernelName };
      },
    });
  };
  events.on("kernelEvent", (event, launch) => event.type === "bad-access" && reportAccess(event, launch));
}

/** Without the check a run that real hardware would have ended goes on, which the user should know. */
function noteFaults({ events, options }: Machine): void {
  let noted = false;
  events.on("kernelEvent", (event, launch) => {
    if (noted || event.type !== "bad-access" || event.space !== "global") return;
    noted = true;
    options.onNote?.(`${launch.kernelName} made an access that would fault on a GPU; --check memory says where`);
  });
}

export const memory = {
  byDefault: true,
  listen,
  unchecked: noteFaults,
  instrument: (bench) => new Neighbours(bench),
} satisfies Check;
