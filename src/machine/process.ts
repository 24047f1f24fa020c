import type { Call } from "./call.ts";
import type { CaptureMode, StreamCapture } from "./capture.ts";
import { type Device, type Environment, visibleDevices } from "./device.ts";
import type { OutputStream } from "./hostcall/printer.ts";
import { DEVICE_WINDOW } from "./memory/placement.ts";
import type { Range } from "./memory/range-index.ts";
import type { Operation } from "./operation.ts";
import type { AddressSpace, Machine } from "./owners.ts";
import { Stream, type StreamKind } from "./stream.ts";

declare module "./owners.ts" {
  interface Owners {
    thread: InstanceType<typeof HostThread>;
    context: InstanceType<typeof Context>;
    process: InstanceType<typeof Process>;
  }
}

export interface ProcessIdentity {
  pid: number;
  command: string;
  environment: Environment;
  /** Where kernels print; hipsan's own streams unless given. */
  print?(stream: OutputStream, bytes: Uint8Array): void;
  /** Whether a thread is one of the runtime's own, with nothing to do. */
  isIdleHelper?(tid: number): boolean;
  /** The addresses that it has free for device memory. */
  deviceWindow?: Range;
}

const RANK_VARIABLES = ["OMPI_COMM_WORLD_RANK", "PMI_RANK", "PMIX_RANK", "RANK", "SLURM_PROCID"];

/** One address space, with its own view of the machine's devices. */
export class Process {
  /** Positive and never reused; `Launch.space`. */
  readonly id: number;
  readonly pid: number;
  readonly command: string;
  environment: Environment = {};
  readonly print: (stream: OutputStream, bytes: Uint8Array) => void;
  readonly isIdleHelper: (tid: number) => boolean;
  /** One for each visible device, by ordinal. May be empty. */
  contexts: readonly Context[] = [];
  readonly deviceWindow: Range;
  readonly space: AddressSpace;
  readonly threads = new Set<HostThread>();
  readonly captures = new Set<StreamCapture>();
  /** Why a kernel was stopped. From then on the process's calls fail. */
  fault: string | undefined;
  /** Whether the program's runtime aborts if a kernel traps now. Its first launch sets this. */
  abortsAtTrap: (() => boolean) | undefined;
  /** Other processes may come to use its memory. */
  hasExportedMemory = false;
  ended = false;
  /** It was killed or replaced, and so had no chance to free what it held. */
  cutShort = false;
  /** Set once its program has gone, which is before its queued work has: by a failure, or of its own accord. */
  hostEnd: "failed" | "left" | undefined;
  /** That work has missed the program's memory or functions, so what it does from then on is no finding. */
  isStranded = false;
  streamsCreated = 0;

  constructor(
    readonly machine: Machine,
    { pid, command, environment, print, isIdleHelper = () => false, deviceWindow = DEVICE_WINDOW }: ProcessIdentity,
  ) {
    this.id = machine.newId();
    this.pid = pid;
    this.isIdleHelper = isIdleHelper;
    this.command = command;
    this.deviceWindow = deviceWindow;
    this.print = print ?? ((stream, bytes) => process[stream].write(bytes));
    this.readSettings(environment);
    this.space = machine.newSpace(this);
  }

  /** The runtime reads its variables as it starts. Nothing may have used a context before. */
  readSettings(environment: Environment): void {
    this.environment = environment;
    this.contexts = visibleDevices(this.machine.devices, environment).map(
      (device, at) => new Context(this, device, at),
    );
  }

  /** Its work is no longer carried out. */
  get halted(): boolean {
    return this.ended || this.isStranded || this.fault !== undefined;
  }

  /** Whether kernels may use pageable memory. */
  get xnack(): boolean {
    return this.environment.HSA_XNACK === "1" && this.machine.model.hasXnack;
  }

  /** What a launcher such as mpirun or torchrun calls it. */
  get rank(): string | undefined {
    return RANK_VARIABLES.map((name) => this.environment[name]).find((value) => value !== undefined);
  }

  /** Abandons its work and fails its calls. With a signal, ends the program too, if there is one. */
  halt(reason: string, signal?: NodeJS.Signals): void {
    this.fault ??= reason;
    this.machine.scheduler.abandon(this);
    if (!signal || !this.space.host || this.ended || this.hostEnd) return;
    try {
      process.kill(this.pid, signal);
    } catch {
      // It has ended already.
    }
  }

  addThread(tid: number): HostThread {
    const thread = new HostThread(this, tid);
    this.threads.add(thread);
    return thread;
  }

  contextOf(device: Device): Context | undefined {
    return this.contexts.find((context) => context.device === device);
  }
}

const DEFAULT_STACK_BYTES = 1024;

/** What one process has on one device. */
export class Context {
  readonly nullStream: Stream;
  /** The null stream, live streams, and destroyed ones whose work the host has not waited for. */
  readonly streams = new Set<Stream>();
  /** Blocking streams with work that the null stream has not yet been made to wait for. */
  readonly aheadOfNull = new Set<Stream>();
  stackBytes = DEFAULT_STACK_BYTES;
  flags = 0;

  constructor(
    readonly process: Process,
    readonly device: Device,
    /** The device's number in this process. */
    readonly ordinal: number,
  ) {
    this.nullStream = new Stream(this, "null", 0);
    this.streams.add(this.nullStream);
  }

  createStream(kind: Exclude<StreamKind, "null">, call: Call): Stream {
    const stream = new Stream(this, kind, kind === "graph" ? 0 : ++this.process.streamsCreated, call);
    this.streams.add(stream);
    return stream;
  }

  /** Work that is queued still runs. */
  destroyStream(stream: Stream): void {
    stream.destroyed = true;
    if (!stream.last) this.streams.delete(stream);
  }

  /** What synchronising with the device waits for. */
  outstanding(): Operation[] {
    return [...this.streams].flatMap((stream) => stream.last ?? []);
  }

  resetSettings(): void {
    this.stackBytes = DEFAULT_STACK_BYTES;
    this.flags = 0;
  }
}

export class HostThread {
  /** The current device's ordinal, and the call that chose it, if one did. */
  ordinal = 0;
  selection: Call | undefined;
  /** A hipError_t. */
  lastError = 0;
  captureMode: CaptureMode = "global";
  /** Set while the thread waits for the machine. */
  blocked: { call: Call; operations: readonly Operation[] } | undefined;
  private readonly ownStreams = new Map<Context, Stream>();

  constructor(
    readonly process: Process,
    readonly tid: number,
  ) {}

  /** The current device. The process must have one. */
  get context(): Context {
    return this.process.contexts[this.ordinal];
  }

  /** This thread's default stream on its current device. */
  ownStream(call: Call): Stream {
    let stream = this.ownStreams.get(this.context);
    if (!stream || stream.destroyed) {
      stream = this.context.createStream("blocking", call);
      this.ownStreams.set(this.context, stream);
    }
    return stream;
  }

  end(): void {
    for (const [context, stream] of this.ownStreams) context.destroyStream(stream);
    this.process.threads.delete(this);
  }
}
