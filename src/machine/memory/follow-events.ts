import type { EventEmitter } from "node:events";
import { PAGE_BYTES } from "../../exec/arena.ts";
import type { MachineEvents } from "../machine-events.ts";
import { adoptHostStores } from "./host-stores.ts";

/** How far ahead of a kernel's read the host's stores are looked for: one system call then serves many pages. */
const LOOK_AHEAD_BYTES = 512 * PAGE_BYTES;

/** What the rest of the machine sets off in memory. */
export function followEvents(events: EventEmitter<MachineEvents>): void {
  events.on("contextReset", (context, call) => context.process.space.reset(context, call));
  events.on("submitted", (operation) => {
    if (operation.after.length > 0) operation.stream.process.space.pools.noteWaits(operation);
  });
  events.on("observed", (_operations, { name, thread }) => {
    if (name.endsWith("Synchronize")) thread.process.space.pools.trimToThresholds();
  });
  events.on("unwrittenMet", ({ space }, address) => {
    const allocation = space.current(address);
    if (allocation) adoptHostStores(allocation.block, allocation.offset + address - allocation.low, LOOK_AHEAD_BYTES);
  });
}
