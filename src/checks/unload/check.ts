// Unloading a module does not wait for its launches, and has made them fault (sgl-project/sglang, pull request 36581).
// In ROCm 6.4.3 and 7.2.4 a launch from a graph loses its code at once, while any other keeps it until it ends, which
// rocFFT and CuPy rely on. So such another launch is reported only if it is held up, and so certainly still queued.
//
// The host is taken to know of all that was done when any thread last waited or was told that work is done, or when a
// callback last began. That is more than it can know, so no program that waits is reported.
import { type Call, callSite } from "../../machine/call.ts";
import { LaunchTask } from "../../machine/launch-task.ts";
import type { Machine } from "../../machine/machine.ts";
import type { LoadedCode } from "../../machine/module.ts";
import type { Operation } from "../../machine/operation.ts";
import type { Stream } from "../../machine/stream.ts";
import type { Check } from "../check.ts";

function isHeldUp(launch: Operation): boolean {
  for (let ahead = launch.stream.head; ahead && ahead.id < launch.id; ahead = ahead.next) {
    if (ahead.task.kind === "wait" || ahead.task.kind === "callback") return true;
  }
  return false;
}

function listen({ events, findings }: Machine): void {
  /** The latest launch of each module on each stream, until the host knows of its end. */
  const unconfirmed = new Map<LoadedCode, Map<Stream, Operation>>();

  function confirm(): void {
    for (const launches of unconfirmed.values()) {
      for (const [stream, { done }] of launches) if (done) launches.delete(stream);
    }
  }

  function report(call: Call, launch: Operation): void {
    const kernel = launch.task.describe();
    findings.add({
      kind: "use-after-free",
      place: call.stack.id,
      process: call.thread.process,
      describe: () => ({
        message: `${call.name} took away the code of ${kernel}, and nothing had waited for its launch on ${launch.stream.name}`,
        kernel,
        sites: [callSite(call, "free", "unloaded"), callSite(launch.call, "launch")],
        help: `${call.name} does not wait. Synchronise the streams that the module's kernels were launched on first.`,
      }),
    });
  }

  events
    .on("submitted", (operation) => {
      const code = operation.task instanceof LaunchTask && operation.task.kernel.code;
      // Constructors and destructors run on a stream that their call makes.
      if (!code || code.module.unloadingWaits || operation.stream.creation === operation.call) return;
      const launches = unconfirmed.get(code);
      if (launches) launches.set(operation.stream, operation);
      else unconfirmed.set(code, new Map([[operation.stream, operation]]));
    })
    .on("observed", confirm)
    .on("started", ({ task }) => task.kind === "callback" && confirm())
    .on("codeUnloading", (code, call) => {
      const launch = [...(unconfirmed.get(code)?.values() ?? [])].find((it) => it.stream.inGraph || isHeldUp(it));
      unconfirmed.delete(code);
      if (launch && !code.module.unloadingWaits) report(call, launch);
    });
}

export const unload = { partOf: "memory", listen } satisfies Check;
