// Warns of a NUMA preference that has outlived the allocation it was set for. Nothing tells HIP when one is set or
// reset, so the calling thread is asked at the calls where it matters. One that the process started with is no finding.
import { callSite } from "../machine/call.ts";
import type { Call, CallDefinition, CallTable } from "./call.ts";
import { defineValue } from "./call.ts";
import { HOST_FLAGS } from "./memory/allocation.ts";

/** Calls that allocate pinned memory, with the position of their flags if they have any. */
const PINNED_ALLOCATORS = new Map([
  ["hipHostMalloc", 2],
  ["hipHostAlloc", 2],
  ["hipMallocHost", undefined],
  ["hipMemAllocHost", undefined],
]);

/** Warns once for each place that set a preference. `moment` completes "NUMA node 0 is still preferred at". */
async function warnOfPreference(call: Call, moment: string): Promise<void> {
  const preference = await call.numaPreference();
  if (!preference) return;
  const { node, setAt } = preference;
  call.machine.findings.add({
    kind: "numa-policy",
    severity: "warning",
    place: setAt?.id ?? `${call.thread.tid} ${node}`,
    process: call.process,
    describe: () => ({
      message: `NUMA node ${node} is still preferred at ${moment}`,
      sites: [
        ...(setAt ? [{ role: "origin", detail: "where the preference was set", frames: setAt.frames() }] : []),
        ...(PINNED_ALLOCATORS.has(call.name) ? [callSite(call, "call", "still set at")] : []),
      ],
      help:
        "it steers all that this thread allocates from then on. Call numa_set_preferred(-1) on every path out of the " +
        "code that set it, early returns included.",
    }),
  });
}

/** Adds the check to the calls that need it. */
export function withNumaCheck(name: string, definition: CallDefinition): CallDefinition {
  if (!PINNED_ALLOCATORS.has(name)) return definition;
  const flagsAt = PINNED_ALLOCATORS.get(name);
  return {
    ...definition,
    async handler(call, ...args) {
      const isMeant = flagsAt !== undefined && args[flagsAt] & HOST_FLAGS.numaUser;
      if (!isMeant) await warnOfPreference(call, `a ${name} without hipHostMallocNumaUser`);
      return definition.handler(call, ...args);
    },
  };
}

export const numaCalls: CallTable = {
  hipsanExit: defineValue("", (call) => warnOfPreference(call, "exit")),
};
