import type { EventEmitter } from "node:events";
import { HOST_WRITE_WINDOW } from "../../exec/launch.ts";
import type { MachineEvents } from "../machine-events.ts";
import { adoptHostStores } from "./host-view/stores.ts";

/** What the rest of the machine sets off in memory. */
export function followEvents(events: EventEmitter<MachineEvents>): void {
  events.on("contextReset", (context, call) => context.process.space.reset(context, call));
  events.on("submitted", (operation) => {
    if (operation.after.length > 0) operation.stream.process.space.pools.noteWaits(operation);
  });
  events.on("started", ({ task, stream }) => {
    if (task.kind === "launch" && stream.process.space.parts.inUse) events.emit("regionsChanged");
  });
  events.on("observed", (_operations, { name, thread }) => {
    if (name.endsWith("Synchronize")) thread.process.space.pools.trimToThresholds();
  });
  events.on("unwrittenMet", ({ space }, address) => {
    const allocation = space.current(address);
    if (!allocation) return;
    const start = address - (address % HOST_WRITE_WINDOW);
    // A window can span several mappings.
    for (const { block, offset, low } of new Set([
      allocation,
      ...space.map.memory.live.overlapping(start, start + HOST_WRITE_WINDOW),
    ])) {
      if (block) adoptHostStores(block, offset + start - low, HOST_WRITE_WINDOW);
    }
  });
}
