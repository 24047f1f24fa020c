// Finds a graph that is launched with a copy to or from a local variable whose function has returned. A graph keeps the
// address, not the bytes. The variable belongs to the frame below the first return address above it, and that frame lives
// for as long as the same return address is in the same place of the thread's stack.
import { hex } from "../../base/text.ts";
import { type Call, callSite, type ReturnAddress } from "../../machine/call.ts";
import type { Machine } from "../../machine/machine.ts";
import type { Transfer } from "../../machine/memory/transfer.ts";
import type { Check } from "../check.ts";

function isDead(
  address: number,
  { stack: { returns: then = [] } }: Call,
  { stack: { returns: now = [] } }: Call,
): boolean {
  const isStill = (it: ReturnAddress): boolean =>
    now.some(({ place, address }) => place === it.place && address === it.address);
  const above = then.findIndex(({ place }) => place > address);
  // With no frame in common, the launch is on another thread or fibre, or the stacks were cut short.
  return above > 0 && !isStill(then[above]) && then.slice(above).some(isStill);
}

function listen({ events, findings }: Machine): void {
  // A graph's launch is a marker in the program's stream, and its nodes are submitted next.
  let launch: Call | undefined;
  events.on("submitted", ({ task, stream, call }) => {
    if (!stream.inGraph) launch = call;
    if (!stream.inGraph || task.kind !== "copy" || !launch) return;
    const replay = launch;
    const address = (task as Transfer).pageable?.find((it) => isDead(it, call, replay));
    if (address === undefined) return;
    findings.add({
      kind: "use-after-free",
      place: call.stack.id,
      process: stream.process,
      describe: () => ({
        message: `a graph's ${task.describe()} uses a local variable, at ${hex(address)}, whose function has returned`,
        sites: [callSite(call, "call", "put in the graph")],
        help: "a graph keeps the address of host memory, not its bytes. Keep the variable alive for as long as the graph is launched.",
      }),
    });
  });
}

export const deadLocals = { partOf: "memory", listen } satisfies Check;
