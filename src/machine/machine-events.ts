import type { DevicePlace, EngineEvent, Launch } from "../exec/launch.ts";
import type { Site } from "../report/finding.ts";
import type { Call } from "./call.ts";
import type { Misuse } from "./memory/misuse.ts";
import type { Operation, Touch } from "./operation.ts";
import type { Context, Process } from "./process.ts";

/** A launch that is under way, as checks see it. */
export interface RunningLaunch {
  readonly launch: Launch;
  /** Has the call, the stream, the device and the process. */
  readonly operation: Operation;
  /** Demangled. */
  readonly kernelName: string;
  /** The bytes of the explicit arguments, and where each argument lies among them. */
  readonly argumentBytes: Uint8Array;
  readonly argumentLayout: readonly { offset: number; size: number }[];
  /** For `Sighting.place`. */
  placeKey(place: DevicePlace): string;
  /** Symbolises. The site's detail names the block and the thread, and then `detail`. */
  siteAt(place: DevicePlace, role: string, detail?: string): Site;
  /** "launched on GPU 1", with the host's stack. */
  launchSite(): Site;
}

/** What checks subscribe to, with `machine.events.on`. */
export interface MachineEvents {
  processStarted: [process: Process];
  /** Its work has ended or been abandoned; its memory is released after this. */
  processEnded: [process: Process];
  /** The context's work is done and its streams are destroyed; what it holds must be released. */
  contextReset: [context: Context, call: Call];
  /** A kernel has trapped, which real runtimes treat as fatal. */
  trapped: [process: Process];
  submitted: [operation: Operation];
  started: [operation: Operation];
  /** Comes while `touches`, `execution` and `after` are still set. */
  finished: [operation: Operation];
  /** A host thread has learnt that these, and so all that precedes them, are done. */
  observed: [operations: readonly Operation[], call: Call];
  /** The host has touched memory outside any stream; `what` is a noun such as "free" or "unmap". */
  hostTouched: [call: Call, what: string, touches: readonly Touch[]];
  /** Regions that have been resolved may no longer hold. */
  regionsChanged: [];
  memoryMisuse: [call: Call, misuse: Misuse];
  kernelEvent: [event: EngineEvent, launch: RunningLaunch];
}
