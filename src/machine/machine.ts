import { EventEmitter } from "node:events";
import { Symbolizer } from "../code/symbolizer.ts";
import type { TargetId } from "../code/target-id.ts";
import { Arena } from "../exec/arena.ts";
import { Engine } from "../exec/engine.ts";
import type { Finding, Site } from "../report/finding.ts";
import { callSite } from "./call.ts";
import { CodeIds } from "./code-ids.ts";
import { Device } from "./device.ts";
import { Findings } from "./findings.ts";
import { Hostcalls } from "./hostcall/hostcall.ts";
import { Launches } from "./launches.ts";
import type { MachineEvents } from "./machine-events.ts";
import { followEvents } from "./memory/follow-events.ts";
import { PhysicalMemory } from "./memory/physical.ts";
import { RamGuard } from "./memory/ram-guard.ts";
import { AddressSpace } from "./memory/space.ts";
import { GPU_MODELS, type GpuModel, modelFor } from "./models.ts";
import { Process, type ProcessIdentity } from "./process.ts";
import { Scheduler } from "./scheduler.ts";
import { SeededPolicy } from "./seeded-policy.ts";

declare module "./owners.ts" {
  interface Owners {
    machine: InstanceType<typeof Machine>;
  }
}

export interface MachineOptions {
  gpus: number;
  /** Left out, the machine takes one that the program has code for. */
  model?: GpuModel;
  checks: ReadonlySet<string>;
  leakCheck: boolean;
  threads: number;
  /** Other than 0, it decides the schedule, and one thread runs the kernels. */
  seed?: number;
  /** Seconds after which a probable deadlock counts as one. */
  deadlockGrace?: number;
  /** Bytes of RAM that GPU and pinned memory may take; what the host has left unless given. */
  memoryLimit?: number;
  /** Called once for each new finding. Its count may grow afterwards. */
  onFinding?(finding: Finding): void;
  /** Hears of an error that is only probable, and then that it no longer stands, with why unless it has been found. */
  suspicions?: { suspect(finding: Finding, outlook: string): void; withdraw(why?: string): void };
  /** Called with what the user should know that is no fault of the program's, such as a limit reached. */
  onNote?(note: string): void;
}

/** The virtual computer that all processes of a run share. It knows nothing of C. */
export class Machine {
  readonly events = new EventEmitter<MachineEvents>();
  readonly scheduler = new Scheduler(this.events);
  readonly arena = new Arena();
  readonly memory: PhysicalMemory = new PhysicalMemory(this);
  readonly hostcalls: Hostcalls = new Hostcalls(this);
  readonly ram: RamGuard;
  readonly findings: Findings;
  readonly devices: readonly Device[];
  /** The live ones, by `Process.id`. */
  readonly processes = new Map<number, Process>();
  readonly launches: Launches = new Launches(this);
  readonly engine: Engine;
  readonly codeIds = new CodeIds();
  readonly symbolizer = new Symbolizer();
  /** The processes from which those of the run descend: the program, or a job's ranks. */
  readonly roots = { pids: new Set<number>(), expectsMore: (): boolean => false };
  /** The user named no model, and the program has code for none: that it cannot run is no fault of its own. */
  lacksModelForProgram = false;
  private chosenModel: GpuModel | undefined;
  private readonly offers: (() => TargetId[][])[] = [];
  private lastId = 0;

  constructor(readonly options: MachineOptions) {
    this.findings = new Findings(options.onFinding);
    this.ram = new RamGuard(this.arena, options, (message) => this.runOutOfRam(message));
    this.events.on("started", () => this.ram.pace()).on("continued", () => this.ram.pace());
    this.devices = Array.from({ length: options.gpus }, (_, index) => new Device(index, this));
    this.chosenModel = options.model;
    const { seed, threads } = options;
    if (seed) this.scheduler.policy = new SeededPolicy(this, seed);
    this.engine = new Engine(this.arena, this.launches, { threads: seed ? 1 : threads, instruments: new Map() });
    this.events.on("regionsChanged", () => this.engine.invalidate());
    followEvents(this.events);
  }

  get model(): GpuModel {
    if (this.chosenModel) return this.chosenModel;
    const bundles = this.offers.flatMap((offer) => offer());
    if (bundles.length > 0) {
      const model = modelFor(bundles);
      this.lacksModelForProgram = !model;
      this.chosenModel = model ?? GPU_MODELS[0];
    }
    return this.chosenModel ?? GPU_MODELS[0];
  }

  /** Tells of a program's code, as one list of targets for each bundle. The first code to be seen settles the model. */
  offerTargets(offer: () => TargetId[][]): void {
    if (!this.chosenModel) this.offers.push(offer);
  }

  /** Positive and never reused. */
  newId(): number {
    return ++this.lastId;
  }

  newSpace(process: Process): AddressSpace {
    return new AddressSpace(process);
  }

  addProcess(identity: ProcessIdentity): Process {
    const process = new Process(this, identity);
    this.processes.set(process.id, process);
    return process;
  }

  /** Abandons the process's work. Keep the scheduler turning until this settles. */
  async endProcess(process: Process): Promise<void> {
    if (process.ended) return;
    process.ended = true;
    for (const operation of this.scheduler.abandon(process)) {
      await new Promise<void>((resolve) => operation.whenDone(resolve));
    }
    this.events.emit("processEnded", process);
    process.space.close();
    this.processes.delete(process.id);
    // The next program of a script or test suite may have been built for another GPU.
    if (this.processes.size > 0) return;
    this.chosenModel = this.options.model;
    this.offers.length = 0;
  }

  /** Stops the workers and gives back all memory. */
  async close(): Promise<void> {
    this.ram.close();
    await this.engine.close();
    this.arena.close();
  }

  private runOutOfRam(message: string): void {
    const running = [...this.scheduler.busy].flatMap(({ head }) => (head?.state === "running" ? head : []));
    const sites = (): Site[] =>
      running.slice(0, 4).map(({ call, task }) => callSite(call, "call", "under way", task.describe()));
    const help =
      "allocating takes no RAM, but each page that is read or written does, and a quarter more for the init check. " +
      "Run a smaller problem, or on a host with more memory.";
    this.findings.add({ kind: "unsupported", place: "ram", describe: () => ({ message, sites: sites(), help }) });
    for (const process of this.processes.values()) process.halt(message, "SIGKILL");
  }
}
