// Libraries find a kernel by asking each of their modules in turn, so a miss is only the answer to a question. A name
// that no module had when the process ends is a warning, at the last call that asked for it.
import { type Call, callSite } from "../../machine/call.ts";
import type { Machine } from "../../machine/machine.ts";
import type { Process } from "../../machine/process.ts";
import type { Check } from "../check.ts";

function listen({ events, findings }: Machine): void {
  /** For each name, the last miss, or nothing once it has been found. */
  const sought = new WeakMap<Process, Map<string, Call | undefined>>();
  events.on("nameSought", (call, name, wasFound) => {
    const { process } = call.thread;
    const names = sought.get(process) ?? new Map<string, Call | undefined>();
    sought.set(process, names);
    if (wasFound || names.get(name) || !names.has(name)) names.set(name, wasFound ? undefined : call);
  });
  events.on("processEnded", (process) => {
    for (const [name, call] of sought.get(process) ?? []) {
      if (!call) continue;
      findings.add({
        kind: "api-error",
        severity: "warning",
        place: `${call.stack.id} ${call.name}`,
        process,
        describe: () => ({
          message: `${call.name} returned hipErrorNotFound for ${name}: no module that was asked has it`,
          sites: [callSite(call, "call")],
        }),
      });
    }
  });
}

export const lookups = { listen } satisfies Check;
