// Warns of a NUMA preference that has outlived the allocation it was set for: one that is still set at exit, or when
// pinned memory is allocated without asking for it. One that the process started with is never told of.
import { type Call, callSite, type HostStack } from "../../machine/call.ts";
import type { Machine } from "../../machine/machine.ts";
import type { Check } from "../check.ts";

export interface NumaPreference {
  node: number;
  /** Where libnuma was called to set it, if that was seen. */
  setAt?: HostStack;
}

declare module "../../machine/machine-events.ts" {
  interface MachineEvents {
    /** The calling thread prefers a node at a moment when nothing asks for that. */
    nodePreferred: [call: Call, preference: NumaPreference, moment: "allocation" | "exit"];
  }
}

function listen({ events, findings }: Machine): void {
  events.on("nodePreferred", (call, { node, setAt }, moment) => {
    const atExit = moment === "exit";
    findings.add({
      kind: "numa-policy",
      severity: "warning",
      place: setAt?.id ?? `${call.thread.tid} ${node}`,
      process: call.thread.process,
      describe: () => ({
        message: `NUMA node ${node} is still preferred at ${atExit ? "exit" : `a ${call.name} without hipHostMallocNumaUser`}`,
        sites: [
          ...(setAt ? [{ role: "origin", detail: "where the preference was set", frames: setAt.frames() }] : []),
          ...(atExit ? [] : [callSite(call, "call", "still set at")]),
        ],
        help:
          "it steers all that this thread allocates from then on. Call numa_set_preferred(-1) on every path out of the " +
          "code that set it, early returns included.",
      }),
    });
  });
}

export const numa = { listen } satisfies Check;
