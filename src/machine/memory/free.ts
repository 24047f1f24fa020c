import type { Call } from "../call.ts";
import type { Operation, Touch } from "../operation.ts";
import { type Allocation, isBacked } from "./allocation.ts";
import { refuseMisuse, reportMisuse } from "./misuse.ts";
import { transfersElsewhere } from "./queue.ts";
import { alreadyEnded, checkFree, type Release, wrongCall } from "./rules.ts";
import { type SpanKind, sizeOf } from "./span.ts";

/** The real runtime's free calls are one function, which takes any of these. */
const FREED_ALIKE: readonly SpanKind[] = ["device", "pinned", "managed", "pool"];
/** The calls that are not that function, and how they fail. */
const STRICT_CALLS: Partial<Record<Release, string>> = { registered: "HostMemoryNotRegistered", ipc: "InvalidValue" };

export function wholeTouch(allocation: Allocation): Touch[] {
  if (!isBacked(allocation)) return [];
  return [{ block: allocation.block.id, offset: allocation.offset, bytes: sizeOf(allocation), write: true }];
}

/** What a call such as hipFree would free at an address. Reports a breach, and refuses unless hardware would not. */
export function findFreeable(call: Call, address: number, release: Release = "device"): Allocation {
  const { map } = call.thread.process.space;
  const allocation = map.at(address) as Allocation;
  // HIP documents hipFree of pinned memory as an error, although AMD's runtime carries it out.
  const isUndocumented = release === "device" && allocation?.kind === "pinned";
  const breach = checkFree(map, call.name, release, address) ?? (isUndocumented && wrongCall(call.name, allocation));
  if (!breach) return allocation;
  const tolerated = !STRICT_CALLS[release] && allocation?.low === address && FREED_ALIKE.includes(allocation.kind);
  if (!tolerated) refuseMisuse(call, breach, STRICT_CALLS[release]);
  reportMisuse(call, { ...breach, notes: ["AMD's runtime frees it all the same, but HIP does not promise that"] });
  return allocation;
}

/** Waits for the allocation's device and for `others`, and frees it. */
export async function freeAfterDevice(call: Call, allocation: Allocation, others: Operation[] = []): Promise<void> {
  const { process } = call.thread;
  const { space, machine } = process;
  await machine.scheduler.wait(call, [
    ...allocation.context.outstanding(),
    ...transfersElsewhere(allocation),
    ...others,
  ]);
  if (process.ended) return;
  // Another thread may have freed it meanwhile.
  if (allocation.ended) refuseMisuse(call, alreadyEnded(call.name, allocation));
  if (allocation.kind === "pool") {
    space.pools.free(call, allocation);
    return;
  }
  // Closing one's own view of another's memory does nothing to the bytes.
  if (allocation.block?.origin === allocation) machine.events.emit("hostTouched", call, "free", wholeTouch(allocation));
  space.release(allocation, call);
}
