import type { EngineEvent } from "../exec/launch.ts";
import type { Call } from "./call.ts";
import type { RunningLaunch } from "./launches.ts";
import type { Allocation, Block } from "./memory/allocation.ts";
import type { HostAccess } from "./memory/host-view/program.ts";
import type { Misuse } from "./memory/misuse.ts";
import type { Run } from "./memory/transfer.ts";
import type { LoadedCode } from "./module.ts";
import type { Operation, Touch } from "./operation.ts";
import type { Context, Process } from "./process.ts";

/** What checks subscribe to, with `machine.events.on`. */
export interface MachineEvents {
  /** Its work has ended or been abandoned; its memory is released after this. */
  processEnded: [process: Process];
  /** The context's work is done and its streams are destroyed; what it holds must be released. */
  contextReset: [context: Context, call: Call];
  /** A kernel is about to treat bytes as unwritten, which the host may have stored to directly. */
  unwrittenMet: [process: Process, address: number];
  codeLoaded: [code: LoadedCode, call: Call];
  /** Its launches may still be queued. */
  codeUnloading: [code: LoadedCode, call: Call];
  /** A copy, or a fill, has stored a run of bytes. */
  copied: [call: Call, to: Run, from: Run, bytes: number];
  filled: [to: Run];
  /** Code and variables have been loaded into the whole of a block. */
  loaded: [block: Block];
  /** Bytes of a block pass to a new owner, and hold what the last one left. */
  handedOver: [block: Block, offset: number, bytes: number];
  /** One view of a block is about to end, and others go on. */
  viewEnding: [view: Allocation];
  submitted: [operation: Operation];
  started: [operation: Operation];
  /** A kernel is about to go to the engine. A check may add to its `launch` what its instrument needs. */
  launching: [launch: RunningLaunch];
  /** It is about to have a turn. */
  continued: [operation: Operation];
  /** Comes while `touches`, `execution` and `after` are still set. */
  finished: [operation: Operation];
  /** A host thread has learnt that these, and so all that precedes them, are done. */
  observed: [operations: readonly Operation[], call: Call];
  /** A host thread has asked whether work is done, and it is not. */
  polled: [];
  /** The streams that have work have had a turn. */
  turned: [];
  /** The host has touched memory outside any stream; `what` is a noun such as "free" or "unmap". */
  hostTouched: [call: Call, what: string, touches: readonly Touch[]];
  /** A call is about to return to the program; if it was queued, it has done so already. */
  returning: [call: Call, isQueued: boolean];
  hostAccessed: [call: Call, access: HostAccess];
  /** A launch has been let at memory that the host sees, and has not touched it yet. */
  hostMemoryReached: [launch: Operation];
  /** Regions that have been resolved may no longer hold. */
  regionsChanged: [];
  /** A module has been asked for a kernel or a variable. */
  nameSought: [call: Call, name: string, wasFound: boolean];
  memoryMisuse: [call: Call, misuse: Misuse];
  kernelEvent: [event: EngineEvent, launch: RunningLaunch];
}
