// The usual way from an instrument's event to a finding.
import { byteCount } from "../base/text.ts";
import type { DevicePlace, EngineEvent } from "../exec/launch.ts";
import type { Story } from "../machine/findings.ts";
import type { RunningLaunch } from "../machine/launches.ts";
import type { Machine } from "../machine/machine.ts";
import { type Allocation, allocationSites } from "../machine/memory/allocation.ts";
import type { FindingKind, Site } from "../report/finding.ts";

type Counted = Extract<EngineEvent, { place: DevicePlace; threads: number }>;

/** Makes the events of one type a finding for each place. `describe` runs once for each. */
export function reportEach<Event extends Counted>(
  { events, findings }: Machine,
  type: Event["type"],
  kind: FindingKind,
  describe: (event: Event, launch: RunningLaunch) => Story,
): void {
  events.on("kernelEvent", (any, launch) => {
    if (any.type !== type) return;
    const event = any as Event;
    findings.add({
      kind,
      place: launch.placeKey(event.place),
      process: launch.operation.stream.process,
      count: event.threads,
      describe: () => ({ ...describe(event, launch), kernel: launch.kernelName }),
    });
  });
}

/** The access, its launch, and where its memory was allocated. */
export const accessSites = (launch: RunningLaunch, place: DevicePlace, bytes: number, memory?: Allocation): Site[] => [
  launch.siteAt(place, "access", byteCount(bytes)),
  launch.launchSite(),
  ...(memory ? allocationSites(memory).slice(0, 1) : []),
];
