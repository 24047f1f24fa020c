import type { Call } from "../call.ts";
import type { Touch } from "../operation.ts";
import { type Allocation, isBacked } from "./allocation.ts";
import { refuseMisuse, reportMisuse } from "./misuse.ts";
import { checkFree } from "./rules.ts";
import { type SpanKind, sizeOf } from "./span.ts";

/** The real runtime's free calls are one function, which takes any of these. */
const FREED_ALIKE: readonly SpanKind[] = ["device", "pinned", "managed", "pool"];

export function wholeTouch(allocation: Allocation): Touch[] {
  if (!isBacked(allocation)) return [];
  return [{ block: allocation.block.id, offset: allocation.offset, bytes: sizeOf(allocation), write: true }];
}

/** What a call such as hipFree (`rule`) would free at an address. Reports a breach, and refuses unless hardware would not. */
export function findFreeable(call: Call, rule: string, address: number): Allocation {
  const { map } = call.thread.process.space;
  const breach = checkFree(map, rule, address);
  const allocation = map.at(address);
  if (!breach && allocation) return allocation;
  const unregistering = rule === "hipHostUnregister";
  const lax = !unregistering && rule !== "hipIpcCloseMemHandle";
  if (breach && lax && allocation?.low === address && FREED_ALIKE.includes(allocation.kind)) {
    reportMisuse(call, breach);
    return allocation;
  }
  return refuseMisuse(
    call,
    breach as NonNullable<typeof breach>,
    unregistering ? "HostMemoryNotRegistered" : undefined,
  );
}

/** Waits for the allocation's device, and frees it. */
export async function freeAfterDevice(call: Call, rule: string, allocation: Allocation): Promise<void> {
  const { space, machine } = call.thread.process;
  await machine.scheduler.wait(call, allocation.context.outstanding());
  if (call.thread.process.ended) return;
  // Another thread may have freed it meanwhile.
  if (allocation.ended) findFreeable(call, rule, allocation.low);
  if (allocation.kind === "pool") {
    space.pools.free(call, allocation);
    return;
  }
  // Closing one's own view of shared memory does nothing to the bytes.
  if (allocation.kind !== "ipc") machine.events.emit("hostTouched", call, "free", wholeTouch(allocation));
  space.release(allocation, call);
}
