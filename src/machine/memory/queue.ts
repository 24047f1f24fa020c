// Where a transfer runs, and whether the host waits for it.
import type { Call } from "../call.ts";
import { MARKER, type Operation } from "../operation.ts";
import type { Context } from "../process.ts";
import type { Stream } from "../stream.ts";
import { type Allocation, isHostMemory } from "./allocation.ts";
import type { Transfer } from "./transfer.ts";

/** The device that the runtime takes memory to be on: for memory from another process, the one that opened it. */
export const deviceSide = (allocation: Allocation | undefined): Context | undefined =>
  allocation && !isHostMemory(allocation) ? allocation.context : undefined;

const foreignTransfers = new WeakMap<Allocation, Map<Stream, Operation>>();

/** The last transfer of some memory on each stream of another device. The real runtime keeps the memory for these. */
export const transfersElsewhere = (allocation: Allocation): Operation[] => [
  ...(foreignTransfers.get(allocation)?.values() ?? []),
];

/**
 * Queues a transfer, and returns what a caller that blocks must wait for: nothing under capture.
 * A copy that involves only a device other than the stream's moves to that device's null stream, as in the real runtime.
 */
export function queueTransfer(call: Call, stream: Stream, task: Transfer): Operation | undefined {
  const [to, from] = [deviceSide(task.target), deviceSide(task.source)];
  const between = to && from && to !== from;
  if (between) for (const side of [task.target, task.source]) if (side) side.openedByCopy = true;
  const home = task.kind === "copy" && !between ? (to ?? from) : undefined;
  const moves = home && home !== stream.context && !stream.capture;
  const operation = moves
    ? home.nullStream.submit(call, task, [stream.submit(call, MARKER)])
    : stream.enqueue(call, task);
  if (!operation) return undefined;
  for (const side of [task.target, task.source]) {
    if (!side || side.context === operation.stream.context) continue;
    foreignTransfers.set(side, (foreignTransfers.get(side) ?? new Map()).set(operation.stream, operation));
  }
  return moves ? stream.submit(call, MARKER, [operation]) : operation;
}

export async function awaitTransfer(call: Call, operation: Operation, task: Transfer): Promise<void> {
  await call.thread.process.machine.scheduler.wait(call, [operation]);
  if (task.failure) throw task.failure;
}
