// Nothing tells HIP when a NUMA preference is set or reset, so the calling thread is asked at the calls where it matters.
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

async function askForPreference(call: Call, moment: "allocation" | "exit"): Promise<void> {
  const preference = await call.numaPreference();
  if (preference) call.machine.events.emit("nodePreferred", call, preference, moment);
}

/** Adds the question to the calls that need it. */
export function withNumaQuestion(name: string, definition: CallDefinition): CallDefinition {
  if (!PINNED_ALLOCATORS.has(name)) return definition;
  const flagsAt = PINNED_ALLOCATORS.get(name);
  return {
    ...definition,
    async handler(call, ...args) {
      const isMeant = flagsAt !== undefined && args[flagsAt] & HOST_FLAGS.numaUser;
      if (!isMeant) await askForPreference(call, "allocation");
      return definition.handler(call, ...args);
    },
  };
}

export const numaCalls: CallTable = {
  hipsanExit: defineValue("", (call) => askForPreference(call, "exit")),
};
