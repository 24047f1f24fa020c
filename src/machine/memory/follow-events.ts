import type { EventEmitter } from "node:events";
import type { MachineEvents } from "../machine-events.ts";

/** What the rest of the machine sets off in memory. */
export function followEvents(events: EventEmitter<MachineEvents>): void {
  events.on("contextReset", (context, call) => context.process.space.reset(context, call));
  events.on("submitted", (operation) => {
    if (operation.after.length > 0) operation.stream.process.space.pools.noteWaits(operation);
  });
  events.on("started", ({ task, stream }) => {
    if (task.kind === "launch" && stream.process.space.parts.inUse) events.emit("regionsChanged");
  });
}
