import type { Machine } from "../machine/machine.ts";
import * as all from "./all.ts";
import type { Check } from "./check.ts";

export const CHECKS: ReadonlyMap<string, Check> = new Map(Object.entries(all));

/** What `--check` takes. */
export type CheckName = {
  [Name in keyof typeof all]: (typeof all)[Name] extends { byDefault: boolean } ? Name : never;
}[keyof typeof all];
export const CHECK_NAMES = [...CHECKS.keys()].filter((name) => CHECKS.get(name)?.byDefault !== undefined);
export const DEFAULT_CHECKS = CHECK_NAMES.filter((name) => CHECKS.get(name)?.byDefault);

/** Sets up the checks that the machine's options ask for. Call it before the first process starts. */
export function installChecks(machine: Machine): void {
  const { options } = machine.engine;
  // Each check listens for as long as the machine lives.
  machine.events.setMaxListeners(0);
  for (const [name, check] of CHECKS) {
    const names = [...(check.byDefault === undefined ? [] : [name]), ...(check.partOf ? [check.partOf] : [])];
    if (names.length > 0 && !names.some((it) => machine.options.checks.has(it))) {
      check.unchecked?.(machine);
      continue;
    }
    check.listen(machine);
    if (check.instrument) options.instruments.set(name, check.instrument);
  }
}
