import type { Operation } from "../../machine/operation.ts";
import { threadsOf } from "../../os/proc.ts";

/** Whether all work that may yet be submitted, and that can reach the operation's memory, will be ordered after it. */
export function nothingCanJoin({ id, stream, call }: Operation): boolean {
  const { process } = stream;
  const isAwaited = call.thread.blocked?.operations.some((awaited) => awaited.stream === stream && awaited.id >= id);
  if (!isAwaited || !process.space.host || process.hasExportedMemory) return false;
  if (process.machine.processes.size > 1) return false;
  return threadsOf(process.pid).every((tid) => tid === call.thread.tid || process.isIdleHelper(tid));
}
