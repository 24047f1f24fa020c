import type { Machine } from "../machine/machine.ts";
import { checkDeadlock } from "./deadlock/check.ts";
import { checkInit } from "./init/check.ts";
import { checkLeaks } from "./leaks/check.ts";
import { checkMemory, noteFaults } from "./memory/check.ts";
import { checkRaces } from "./races/check.ts";
import { checkStreams } from "./streams/check.ts";

/** Subscribes the checks that the machine's options ask for. Call it before the first process starts. */
export function installChecks(machine: Machine): void {
  const { checks } = machine.options;
  if (checks.has("memory")) checkMemory(machine);
  else noteFaults(machine);
  if (machine.options.leakCheck) checkLeaks(machine);
  checkDeadlock(machine);
  if (checks.has("init")) checkInit(machine);
  if (checks.has("streams")) checkStreams(machine);
  if (checks.has("races")) checkRaces(machine);
}
