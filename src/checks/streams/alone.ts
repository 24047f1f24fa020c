import { areDormant } from "../../machine/host-activity.ts";
import type { Operation } from "../../machine/operation.ts";
import { threadsOf } from "../../os/proc.ts";

/** Looking at so many threads costs about as much as a turn. */
const THREADS_FOR_EACH_TURN = 4;

/** By a thread's wait, during which it can start no other: how many others there are. */
const threadCounts = new WeakMap<object, number>();

/** Whether all work that may yet be submitted, and that can reach the operation's memory, will be ordered after it. */
export function nothingCanJoin({ id, stream, call, followsHostStore }: Operation, turnsSoFar: number): boolean {
  const { process } = stream;
  const { blocked } = call.thread;
  const isAwaited = blocked?.operations.some((awaited) => awaited.stream === stream && awaited.id >= id);
  if (!blocked || !isAwaited || !process.space.host || process.hasExportedMemory) return false;
  if (followsHostStore || process.machine.processes.size > 1) return false;
  const others = (): number[] =>
    threadsOf(process.pid).filter((tid) => tid !== call.thread.tid && !process.isIdleHelper(tid));
  const count = threadCounts.get(blocked) ?? others().length;
  threadCounts.set(blocked, count);
  if (count === 0) return true;
  if (count > THREADS_FOR_EACH_TURN * turnsSoFar) return false;
  if ([...process.threads].some((thread) => thread !== call.thread && thread.blocked)) return false;
  const tids = others();
  return areDormant(process, tids) && others().join() === tids.join();
}
