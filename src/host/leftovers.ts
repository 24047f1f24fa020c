// Work that a process had queued when it ended, as by _exit or a crash. A GPU would have run some of it, so all of it is
// run and checked, as far as it can do without the process.
import { setTimeout as after } from "node:timers/promises";
import type { Operation } from "../machine/operation.ts";
import type { Process } from "../machine/process.ts";

/** Without a new block or operation. It may be a kernel that only the process's end was meant to stop. */
const STANDSTILL_MS = 60_000;
/** In all. Whoever killed the process does not want to wait for its work. */
const AFTER_KILL_MS = 2000;
const POLL_MS = 5;

/** Keep the scheduler turning until this settles. Returns whether all the work was done. */
export async function finishLeftovers(process: Process, wasKilled: boolean, isCalledOff: () => boolean) {
  const { scheduler, events } = process.machine;
  const heads = (): Operation[] =>
    [...scheduler.busy].flatMap(({ head }) => (head?.stream.process === process ? head : []));
  if (heads().length === 0) return true;
  // What follows a host function may need what that would have done.
  const stopAtCallback = ({ task, state, stream }: Operation): void => {
    if (task.kind === "callback" && state === "running" && stream.process === process) process.isStranded = true;
  };
  for (const head of heads()) stopAtCallback(head);
  events.on("started", stopAtCallback);
  let seen: string | undefined;
  let deadline = performance.now() + AFTER_KILL_MS;
  while (heads().length > 0 && !process.halted && !isCalledOff()) {
    const progress = heads()
      .map(({ id, execution }) => `${id} ${execution?.shareStarted?.()}`)
      .join();
    if (progress !== seen && !wasKilled) deadline = performance.now() + STANDSTILL_MS;
    if (performance.now() > deadline) break;
    seen = progress;
    await after(POLL_MS);
  }
  events.off("started", stopAtCallback);
  return heads().length === 0 && !process.halted;
}
