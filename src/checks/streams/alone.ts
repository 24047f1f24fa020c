import type { Operation } from "../../machine/operation.ts";
import { threadsOf } from "../../os/proc.ts";

/** By a thread's wait, during which it can start no other. */
const isOnlyThread = new WeakMap<object, boolean>();

/** Whether all work that may yet be submitted, and that can reach the operation's memory, will be ordered after it. */
export function nothingCanJoin({ id, stream, call, followsHostStore }: Operation): boolean {
  const { process } = stream;
  const { blocked } = call.thread;
  const isAwaited = blocked?.operations.some((awaited) => awaited.stream === stream && awaited.id >= id);
  if (!blocked || !isAwaited || !process.space.host || process.hasExportedMemory) return false;
  if (followsHostStore || process.machine.processes.size > 1) return false;
  const isOnly =
    isOnlyThread.get(blocked) ??
    threadsOf(process.pid).every((tid) => tid === call.thread.tid || process.isIdleHelper(tid));
  isOnlyThread.set(blocked, isOnly);
  return isOnly;
}
