// A kernel's use of the program's own address for registered memory. GPUs see that memory at the address that
// hipHostGetDevicePointer gives, and only some machines make the two the same.
import type { Site } from "../../exec/access/site.ts";
import type { Instrument, Workbench } from "../../exec/instrument.ts";
import type { Region } from "../../exec/launch.ts";
import type { Sighting } from "../../machine/findings.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Machine } from "../../machine/machine.ts";
import { allocationSites } from "../../machine/memory/allocation.ts";
import { nameSpan } from "../../machine/memory/span.ts";
import type { Check } from "../check.ts";

interface HostAddressUse {
  type: "host-address";
  launch: number;
  instruction: number;
  address: number;
}

declare module "../../exec/launch.ts" {
  interface EngineEvents {
    hostAddress: HostAddressUse;
  }
}

/** Tells of the first such access in each launch. */
function instrument({ emit }: Workbench): Instrument {
  let launch = 0;
  let told = 0;
  const notice = (site: Site, region: Region | undefined): void => {
    if (!region?.isHostAddress || told === launch) return;
    told = launch;
    emit({ type: "host-address", launch, instruction: site.offset, address: region.low });
  };
  return {
    enter(state) {
      launch = state.launch.id;
    },
    openWindow: (site) => notice(site, site.region),
    touch: ({ site, region }) => notice(site, region),
  };
}

function sighting({ instruction, address }: HostAddressUse, launch: RunningLaunch): Sighting {
  const { process, context } = launch.operation.stream;
  const span = process.space.map.at(address);
  return {
    kind: "not-portable",
    severity: "warning",
    // Other threads of the launch, and other kernels, may get there first by other instructions.
    place: `registered ${span?.made.stack.id} ${launch.operation.call.stack.id}`,
    process,
    describe: () => ({
      message: `GPU ${context.ordinal} used the host's address for ${span ? nameSpan(span) : "registered memory"}`,
      kernel: launch.kernelName,
      sites: [
        { role: "access", frames: launch.task.kernel.code.framesAt([instruction]) },
        launch.launchSite(),
        ...(span ? allocationSites(span) : []),
      ],
      notes: [
        "HIP promises that only where canUseHostPointerForRegisteredMem is set, and on a discrete GPU it is not. " +
          "Where the driver maps the memory at another address, the kernel faults",
      ],
      help: "give kernels the pointer from hipHostGetDevicePointer, also inside tables and structs.",
    }),
  };
}

function listen({ events, findings }: Machine): void {
  events.on("kernelEvent", (event, launch) => event.type === "host-address" && findings.add(sighting(event, launch)));
}

export const hostAddress = { listen, instrument } satisfies Check;
