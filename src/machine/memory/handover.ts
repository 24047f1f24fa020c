// Bytes that pass from one buffer of a program's own allocator to the next.

import type { Operation } from "../operation.ts";
import type { Machine } from "../owners.ts";
import type { Block } from "./allocation.ts";

export function whenAllDone(operations: readonly Operation[], listener: () => void): void {
  let left = operations.length + 1;
  const count = (): void => {
    if (--left === 0) listener();
  };
  for (const operation of operations) operation.whenDone(count);
  count();
}

/**
 * Makes the bytes unwritten once `earlierUsers`, the work of their last owner, is done. If later work has begun by then,
 * in another stream, it may have written them, and they stay as they are.
 */
export function startUnwritten(
  { events, scheduler }: Machine,
  block: Block,
  offset: number,
  bytes: number,
  earlierUsers: readonly Operation[],
): void {
  const born = scheduler.lastSubmitted;
  whenAllDone(earlierUsers, () => {
    if (scheduler.newestStarted > born || block.holders === 0) return;
    events.emit("handedOver", block, offset, bytes);
  });
}
