// The `host` check: the program's own loads and stores against queued work.
//
// An operation is *open* from the call that queues it until a host thread has learnt that it is done: by a wait or a
// query of it, or of anything ordered after it. An access by the host in that time races if the operation touches the
// same bytes and either of the two writes. Whether the operation had in fact run yet does not matter.
//
// Host and GPU can also order themselves through memory. The host's atomic accesses are the same instructions as its
// plain ones, so any sign of such a *handshake* excuses the accesses since the operation that gave the sign was queued:
// a system-wide fence, an atomic or volatile access to memory that the host sees, a callback, a stream's wait for or
// write of a value, and a host that reads one address again from the same instruction, or would have (`polls.ts`).
//
// `watcher.ts` decides which pages to protect so that accesses are seen, and `window.ts` judges them. Where protection
// could do harm, `samples.ts` and `targets.ts` stand in for it. What kernels touch comes from the `streams` check's
// footprints. Where watching would cost too much it stops, and the run says so.
import type { Machine } from "../../machine/machine.ts";
import type { Process } from "../../machine/process.ts";
import type { Check } from "../check.ts";
import { Watcher } from "./watcher.ts";

function listen({ events }: Machine): void {
  const watchers = new Map<Process, Watcher>();

  events.on("submitted", (operation) => {
    const { process } = operation.stream;
    const { hostView } = process.space;
    if (hostView && !watchers.has(process)) watchers.set(process, new Watcher(process, hostView));
    for (const watcher of watchers.values()) watcher.submitted(operation);
  });
  events.on("returning", (call, isQueued) => watchers.get(call.thread.process)?.returning(call, isQueued));
  events.on("hostAccessed", (call, access) => watchers.get(call.thread.process)?.accessed(call, access));
  events.on("hostMemoryReached", (operation) => {
    for (const watcher of watchers.values()) watcher.mayTellHost(operation);
  });
  events.on("kernelEvent", (event, launch) => {
    if (event.type !== "footprints") return;
    for (const watcher of watchers.values()) watcher.touched(launch.operation, event);
  });
  events.on("finished", (operation) => {
    for (const watcher of watchers.values()) watcher.finished(operation);
  });
  events.on("observed", (operations, call) => {
    for (const watcher of watchers.values()) watcher.observed(operations, call);
  });
  events.on("processEnded", (process) => {
    watchers.get(process)?.end();
    watchers.delete(process);
  });
}

export const host = { byDefault: true, listen } satisfies Check;
