import { asBuffer } from "../code/source.ts";
import type {
  CodeImage,
  DevicePlace,
  EngineEvent,
  EngineHost,
  Execution,
  Launch,
  Region,
  WaveStop,
} from "../exec/launch.ts";
import type { Update } from "../exec/remote-updates.ts";
import { SmallMap } from "../exec/small-map.ts";
import type { Site } from "../report/finding.ts";
import { libraryCall } from "../report/library-call.ts";
import { type Call, callSite } from "./call.ts";
import { runConstructors } from "./constructors.ts";
import { HostcallSession } from "./hostcall/hostcall.ts";
import {
  ARGUMENTS_AT,
  GEOMETRY_ARGUMENTS,
  GRID_INFO_AT,
  PACKET_AT,
  QUEUE_AT,
  WAVE_SYNC_AT,
  writeArgument,
  writeGridInfo,
  writePacketAndQueue,
} from "./kernel-arguments.ts";
import { LaunchMemory, type Slot } from "./launch-memory.ts";
import type { LaunchTask } from "./launch-task.ts";
import { Mirrors } from "./memory/host-view/mirrors.ts";
import { momentOf } from "./memory/parts.ts";
import { codeAt } from "./module.ts";
import type { Operation } from "./operation.ts";
import type { Machine } from "./owners.ts";
import type { Process } from "./process.ts";
import { Refusal } from "./refusal.ts";

/** A launch that is under way, as checks see it. */
export class RunningLaunch {
  /** For kernels that can call on the host. */
  hostcall: HostcallSession | undefined;
  /** Counts the launches of its kernel on its device. */
  readonly ordinal: number;

  constructor(
    readonly launch: Launch,
    readonly task: LaunchTask,
    /** Has the call, the stream, the device and the process. */
    readonly operation: Operation,
    readonly slot: Slot,
  ) {
    this.ordinal = ++task.kernel.launches;
  }

  /** Demangled. */
  get kernelName(): string {
    return this.task.kernel.name;
  }

  /** The bytes of the explicit arguments, and where each argument lies among them. */
  get argumentBytes(): Uint8Array {
    return this.task.argumentBytes;
  }

  get argumentLayout(): readonly { offset: number; size: number }[] {
    return this.task.kernel.explicitArguments;
  }

  /** For `Sighting.place`. Whether a line of Python is part of the place shows only once it has been symbolised. */
  placeKey(place: DevicePlace): string {
    const { id, hasPython } = this.operation.call.stack;
    return `${this.launch.image.codeId} ${place.stack.join()} ${hasPython && id}`;
  }

  /** Symbolises. The site's detail names the block and the thread, and then `detail`. */
  siteAt({ stack, group, thread }: DevicePlace, role: string, detail?: string): Site {
    const who = `block (${group.join()}) thread (${thread.join()})`;
    return { role, detail: detail ? `${who}, ${detail}` : who, frames: this.task.kernel.code.framesAt(stack) };
  }

  launchSite(): Site {
    const site = callSite(this.operation.call, "launch", `launched on GPU ${this.operation.stream.context.ordinal}`);
    const entry = libraryCall(site);
    if (entry) site.detail = `by ${entry}`;
    return site;
  }
}

/** Only a kernel with a dynamic stack calls through pointers. */
function imageFor({ kernel: { code, metadata }, argumentBytes }: LaunchTask): CodeImage {
  if (!metadata.usesDynamicStack) return code.image;
  for (let at = 0; at + 8 <= argumentBytes.length; at += 8) {
    const other = codeAt(code.context, Number(asBuffer(argumentBytes).readBigUInt64LE(at)));
    if (other && other !== code) code.guests.add(other);
  }
  return code.guests.image;
}

/** Starts kernels on the engine, and answers for them while they run. */
export class Launches implements EngineHost {
  readonly running = new SmallMap<RunningLaunch>();
  /** The launches of constructors. Every stream waits for them. */
  readonly constructions: Operation[] = [];
  private readonly memories = new WeakMap<Process, LaunchMemory>();
  private readonly mirrors: Mirrors;

  constructor(private readonly machine: Machine) {
    this.mirrors = new Mirrors(machine.arena, (block) => machine.memory.block(block) !== undefined);
    runConstructors(machine, this.constructions);
    machine.events.on("finished", (operation) => {
      const running = operation.task.kind === "launch" && this.withId(operation.id);
      if (!running) return;
      this.running.delete(operation.id);
      this.mirrors.finish(operation.id);
      running.hostcall?.close(operation.stream.process.halted);
      this.memoryOf(operation.stream.process).give(running.slot);
    });
  }

  /** A running launch has the id of its operation. */
  withId(id: number): RunningLaunch | undefined {
    return this.running.get(id);
  }

  memoryOf(process: Process): LaunchMemory {
    let memory = this.memories.get(process);
    if (!memory) {
      memory = new LaunchMemory(process);
      this.memories.set(process, memory);
    }
    return memory;
  }

  start(task: LaunchTask, operation: Operation): Execution | undefined {
    const { process } = operation.stream;
    if (task.kernel.code.unloaded) return this.refuseUnloaded(task, operation.call);
    try {
      const running = this.prepare(task, operation);
      this.machine.events.emit("launching", running);
      return this.machine.engine.start(running.launch);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      process.fault = `${task.kernel.name} could not start: ${error.message}`;
      this.machine.options.onNote?.(process.fault);
      return undefined;
    }
  }

  resolve(launch: Launch, address: number): Region | undefined {
    const operation = this.withId(launch.id)?.operation;
    const region = operation?.stream.process.space.resolve(operation.stream.device, address, momentOf(operation));
    if (operation && region?.hostVisible) this.machine.events.emit("hostMemoryReached", operation);
    const process = region?.remotePid === undefined ? undefined : operation?.stream.process;
    const host = !process?.ended && process?.space.host;
    return host && region ? this.mirrors.mirror(launch, host, region, address) : region;
  }

  refreshShadow(launch: Launch, address: number): void {
    const process = this.machine.processes.get(launch.space);
    if (process) this.machine.events.emit("unwrittenMet", process, address);
  }

  updateRemote(launch: Launch, updates: readonly Update[]): bigint | undefined {
    return this.machine.processes.get(launch.space)?.space.host?.update(updates);
  }

  onEvent(event: EngineEvent): void {
    const running = this.withId("place" in event ? event.place.launch : event.launch);
    if (!running) return;
    const isJump = event.type === "bad-access" && event.access === "execute";
    if (isJump && event.address % 4n === 0n && codeAt(running.operation.stream.context, Number(event.address))) {
      const what =
        "a call into another module is implemented only where an argument of the kernel points into its code";
      this.reportStop({ type: "unsupported", place: event.place, what }, running);
      return;
    }
    this.machine.events.emit("kernelEvent", event, running);
    if (event.type === "interrupt") running.hostcall?.serve();
    if (event.type === "trap" || event.type === "unsupported") this.reportStop(event, running);
  }

  private prepare(task: LaunchTask, operation: Operation): RunningLaunch {
    const { kernel, grid, group, dynamicLds, gridInfo } = task;
    const { metadata } = kernel;
    const { context, process, device } = operation.stream;
    const slot = this.memoryOf(process).take(operation.call, ARGUMENTS_AT + metadata.kernargBytes);
    const launch: Launch = {
      id: operation.id,
      space: process.id,
      device: device.index,
      image: imageFor(task),
      descriptor: metadata.descriptor,
      grid,
      group,
      ldsBytes: metadata.ldsBytes + dynamicLds,
      privateBytes: Math.max(metadata.privateBytes, metadata.usesDynamicStack ? context.stackBytes : 0),
      kernargAddress: slot.address + ARGUMENTS_AT,
      kernargOffset: slot.arenaOffset + ARGUMENTS_AT,
      dispatchPacketAddress: slot.address + PACKET_AT,
      queueAddress: slot.address + QUEUE_AT,
      waveSyncAddress: gridInfo ? slot.address + WAVE_SYNC_AT : 0,
      computeUnits: device.model.computeUnits,
      residentGroups: task.residentGroups,
      schedule: this.machine.scheduler.policy.seedFor?.(operation.stream),
    };
    const running = new RunningLaunch(launch, task, operation, slot);
    this.running.add(launch.id, running);
    writePacketAndQueue(slot.view, launch);
    if (gridInfo) writeGridInfo(slot.view, launch, gridInfo);
    slot.bytes.set(task.argumentBytes, ARGUMENTS_AT);
    for (const argument of kernel.hiddenArguments) {
      const value = GEOMETRY_ARGUMENTS.get(argument.kind)?.(launch, dynamicLds) ?? this.service(argument.kind, running);
      if (value !== 0) writeArgument(slot.view, argument, value);
    }
    return running;
  }

  /** The address of what a hidden argument asks for, or 0 for one that HIP leaves empty. */
  private service(kind: string, running: RunningLaunch): number {
    const { task, slot, operation } = running;
    if (kind === "hidden_multigrid_sync_arg") return task.gridInfo ? slot.address + GRID_INFO_AT : 0;
    if (!HostcallSession.provides(kind)) return 0;
    running.hostcall ??= this.machine.hostcalls.open(operation.call, operation.stream.context, task.residentWaves);
    return running.hostcall.argument(kind, task.kernel.code.object);
  }

  private refuseUnloaded({ kernel }: LaunchTask, call: Call): undefined {
    this.machine.findings.add({
      kind: "use-after-free",
      place: call.stack.id,
      process: call.thread.process,
      describe: () => ({
        message: `${kernel.name} was to run after its module had been unloaded`,
        kernel: kernel.name,
        sites: [callSite(call, "launch")],
        help: "a graph does not keep its kernels' modules loaded. Unload the module after the graph's last launch.",
      }),
    });
  }

  /** A trap is the program's own doing, such as a failed assert, and ends it as it would end on a GPU. */
  private reportStop({ type, place, what }: WaveStop, running: RunningLaunch): void {
    const { process } = running.operation.stream;
    const kernel = running.kernelName;
    const message =
      type === "trap" ? `${running.task.kernel.shortName} trapped: ${running.hostcall?.lastError ?? what}` : what;
    this.machine.findings.add({
      kind: type === "trap" ? "api-error" : "unsupported",
      severity: type === "trap" ? "warning" : "error",
      place: running.placeKey(place),
      process,
      describe: () => ({ message, kernel, sites: [running.siteAt(place, "access"), running.launchSite()] }),
    });
    process.halt(message, type === "trap" && process.abortsAtTrap?.() ? "SIGABRT" : undefined);
  }
}
