import type { Machine } from "../machine/machine.ts";
import { checkStreams } from "./streams.ts";

/** Subscribes the checks that the machine's options ask for. Call it before the first process starts. */
export function installChecks(machine: Machine): void {
  const { checks } = machine.options;
  if (checks.has("streams")) checkStreams(machine);
}
