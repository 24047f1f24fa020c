// Warns of a NUMA preference that has outlived the allocation it was set for. Nothing tells HIP when one is set or
// reset, so the calling thread is asked at the calls where it matters. One that the process started with is no finding.
import { callSite, type Call as MachineCall } from "../machine/call.ts";
import type { HostThread } from "../machine/process.ts";
import type { Call, CallDefinition, CallTable } from "./call.ts";
import { defineValue } from "./call.ts";

const HOST_MALLOC_NUMA_USER = 0x20000000;

/** Calls that allocate pinned memory, with the position of their flags if they have any. */
const PINNED_ALLOCATORS = new Map([
  ["hipHostMalloc", 2],
  ["hipHostAlloc", 2],
  ["hipMallocHost", undefined],
  ["hipMemAllocHost", undefined],
]);

/** The first call of each thread's present run of calls under one preference. */
const preferences = new WeakMap<HostThread, { node: number; since: MachineCall }>();

async function notePreference(call: Call): Promise<{ node: number; since: MachineCall } | undefined> {
  const node = await call.preferredNumaNode();
  if (node === undefined) preferences.delete(call.thread);
  else if (preferences.get(call.thread)?.node !== node) preferences.set(call.thread, { node, since: call });
  return preferences.get(call.thread);
}

function warn(call: Call, message: string, since: MachineCall, isPlace: boolean): void {
  call.machine.findings.add({
    kind: "numa-policy",
    severity: "warning",
    place: `${call.stack.id} ${since.stack.id}`,
    process: call.process,
    describe: () => ({
      message,
      sites: [
        ...(isPlace ? [callSite(call, "call")] : []),
        ...(since === call ? [] : [callSite(since, "origin", "already set at")]),
      ],
      help:
        "it steers all that this thread allocates from then on. Call numa_set_preferred(-1) on every path out of the " +
        "code that set it, early returns included.",
    }),
  });
}

/** Adds the check to the calls that need it. */
export function withNumaCheck(name: string, definition: CallDefinition): CallDefinition {
  const pins = PINNED_ALLOCATORS.has(name);
  if (!pins && name !== "hipMemCreate") return definition;
  const flagsAt = PINNED_ALLOCATORS.get(name);
  return {
    ...definition,
    async handler(call, ...args) {
      const preference = await notePreference(call);
      const isMeant = flagsAt !== undefined && args[flagsAt] & HOST_MALLOC_NUMA_USER;
      if (preference && pins && !isMeant) {
        const message = `NUMA node ${preference.node} is still preferred at a ${name} without hipHostMallocNumaUser`;
        warn(call, message, preference.since, true);
      }
      return definition.handler(call, ...args);
    },
  };
}

export const numaCalls: CallTable = {
  hipsanExit: defineValue("", async (call) => {
    const preference = await notePreference(call);
    if (preference) warn(call, `NUMA node ${preference.node} is still preferred at exit`, preference.since, false);
  }),
};
