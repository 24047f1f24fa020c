import { areDormant } from "../../machine/host-activity.ts";
import type { Operation } from "../../machine/operation.ts";
import { threadsOf } from "../../os/proc.ts";

/** By a thread's wait: whether no other thread can run before it ends. Once that holds it stays so. */
const isOnlyThread = new WeakMap<object, boolean>();

/**
 * Whether all work that may yet be submitted, and that can reach the operation's memory, will be ordered after it. Only a
 * launch that `isLong` repays a look at each thread of a pool.
 */
export function nothingCanJoin({ id, stream, call, followsHostStore }: Operation, isLong: boolean): boolean {
  const { process } = stream;
  const { blocked } = call.thread;
  const isAwaited = blocked?.operations.some((awaited) => awaited.stream === stream && awaited.id >= id);
  if (!blocked || !isAwaited || !process.space.host || process.hasExportedMemory) return false;
  if (followsHostStore || process.machine.processes.size > 1) return false;
  const known = isOnlyThread.get(blocked);
  if (known || (known === false && !isLong)) return known;
  const others = (): number[] =>
    threadsOf(process.pid).filter((tid) => tid !== call.thread.tid && !process.isIdleHelper(tid));
  const tids = others();
  const inHip = [...process.threads].some((thread) => thread !== call.thread && thread.blocked);
  const isOnly =
    tids.length === 0 || (isLong && !inHip && areDormant(process, tids) && others().join() === tids.join());
  isOnlyThread.set(blocked, isOnly);
  return isOnly;
}
