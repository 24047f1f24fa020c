// One thread's means of running waves: its compiled code, its access unit, and the runner that drives both.

import { EXEC, MODE, STATIC_MODE_MASK } from "../isa/registers.ts";
import { CALL_BYTES, CALL_STACK_DEPTH, FIXED, GROUP, Status, sgprOffset, WAVE } from "../jit/layout.ts";
import { placeAt } from "../jit/region.ts";
import { TURN } from "../jit/turn.ts";
import { AccessUnit } from "./access/access-unit.ts";
import type { AccessServices } from "./access/contract.ts";
import type { Arena } from "./arena.ts";
import { CodeCache, type Program, variantOf } from "./code-cache.ts";
import { EntryTable } from "./entry-table.ts";
import { coordinatesIn, shapeOf } from "./grid.ts";
import { GroupSlots, waveBytesOf } from "./group-slots.ts";
import type { EngineOptions } from "./instrument.ts";
import { type KernelDescriptor, readKernelDescriptor } from "./kernel-descriptor.ts";
import type { DevicePlace, Dim3, EngineEvent, EngineHost, Launch } from "./launch.ts";
import { RowKernel, RowVariants } from "./row-variants.ts";
import { createRunner, type Runner } from "./runner.ts";
import { Studies } from "./studies.ts";
import { Stepper } from "./survey/stepper.ts";
import { THRESHOLDS } from "./thresholds.ts";
import { WaveStarter } from "./wave-start.ts";

export interface CompiledKernel extends KernelDescriptor {
  program: Program;
  firstEntry: number;
  rows: RowKernel | undefined;
  /** How many it reaches without an indirect jump, or 0 if not known; and how many this thread's waves have run. */
  instructions: number;
  spent: number;
}

export class Executor {
  readonly access: AccessUnit;
  readonly slots: GroupSlots;
  readonly starter: WaveStarter;
  readonly runner: Runner;
  readonly code: CodeCache;
  readonly rowVariants: RowVariants;
  /** Of this turn's budget, what has been given up and not spent. */
  forgone = 0;
  private readonly studies: Studies;
  private readonly entries: EntryTable;
  private readonly kernels = new Map<number, CompiledKernel>();
  private launch!: Launch;
  private kernel!: CompiledKernel;

  constructor(
    readonly arena: Arena,
    /** A worker's calls wait for the main thread. */
    private readonly main: EngineHost,
    private readonly options: EngineOptions,
  ) {
    this.slots = new GroupSlots(arena);
    this.starter = new WaveStarter(arena);
    this.entries = new EntryTable(arena);
    const services: AccessServices = {
      arena,
      threads: options.threads,
      resolve: (address) => main.resolve(this.launch, address),
      updateRemote: (updates) => main.updateRemote(this.launch, updates),
      refreshShadow: (address) => main.refreshShadow(this.launch, address),
      emit: (event) => main.onEvent(event),
      giveWay: () => this.giveWay(),
      placeOf: (wave, offset, lane) => this.placeOf(wave, offset, lane),
      startTracking: (wave) => this.slots.startTracking(wave, this.kernel),
      singleStepping: () => ({
        stepper: new Stepper(arena, this.code.environment, this.launch.image, this.kernel.waveSize),
        waveBytes: waveBytesOf(this.kernel),
      }),
    };
    this.access = new AccessUnit(services, [...options.instruments.values()]);
    this.studies = new Studies(arena, this.access.instruments);
    this.code = new CodeCache(arena, this.access, () => this.launch.image);
    this.rowVariants = new RowVariants(arena, this.code);
    this.runner = createRunner(arena, this.access.instruments, this.code.table, this.entries);
  }

  /** Itself, or if it has had its part of the compilations, one that starts afresh. No launch may be under way on it. */
  renewed(threadsSharing: number): Executor {
    if (this.code.compilations <= THRESHOLDS.compilations / threadsSharing) return this;
    this.arena.resetLocal();
    return new Executor(this.arena, this.main, this.options);
  }

  kernelOf(launch: Launch): CompiledKernel {
    const { image, descriptor } = launch;
    const key = image.codeId * 2 ** 32 + descriptor;
    let kernel = this.kernels.get(key);
    if (!kernel) {
      const { code, target } = variantOf(this.arena, image, 64, false);
      const read = readKernelDescriptor(code, descriptor, target);
      const start = placeAt(read.entry, read.mode);
      const isPlain = this.studies.ofKernel(launch, read.waveSize, read.entry, read.mode);
      const kernelCode = isPlain ? undefined : this.code.kernelCode(image, read.waveSize, start);
      const rows = kernelCode && new RowKernel(this.rowVariants, this.arena, read, kernelCode);
      const firstEntry = this.code.entry(image, read.waveSize, false, start);
      const program = this.code.program(image, read.waveSize);
      kernel = { ...read, program, firstEntry, rows, instructions: kernelCode?.warmth.instructions ?? 0, spent: 0 };
      this.kernels.set(key, kernel);
    }
    return kernel;
  }

  /** Starts a turn of a launch; `access.leave` ends it. */
  enter(launch: Launch, kernel: CompiledKernel, groupCounts: Dim3, usualTurns: number): void {
    if (launch !== this.launch) {
      this.launch = launch;
      this.kernel = kernel;
      this.starter.setLaunch(launch, kernel, groupCounts, kernel.program.id);
    }
    if (launch.schedule === undefined) this.starter.catchUpClock();
    this.forgone = 0;
    this.access.enter(launch, kernel.waveSize, usualTurns);
  }

  private giveWay(): void {
    for (const field of [TURN.budget, FIXED.fuel]) {
      const left = Math.max(0, this.arena.i32[field / 4]);
      this.arena.i32[field / 4] -= left;
      this.forgone += left;
    }
  }

  emit(event: EngineEvent): void {
    this.main.onEvent(event);
  }

  /** Does what a wave has asked for. False if it cannot go on. */
  help(wave: number): boolean {
    const words = this.arena.i32;
    const status = words[(wave + WAVE.status) / 4];
    const position = words[(wave + WAVE.position) / 4];
    words[(wave + WAVE.status) / 4] = Status.ready;
    if (status === Status.needsCode) this.findCode(wave, position);
    else if (status === Status.interrupt) this.interrupt();
    else this.reportStop(wave, status, position);
    return status === Status.needsCode || status === Status.interrupt;
  }

  /** For the launch that was entered last. The lane is the first active one unless given. */
  placeOf(wave: number, offset: number, lane = this.firstActiveLane(wave)): DevicePlace {
    const field = (address: number) => this.arena.i32[address / 4];
    const stack = [offset];
    for (let depth = Math.min(field(wave + WAVE.callDepth), CALL_STACK_DEPTH) - 1; depth >= 0; depth--) {
      stack.push(field(wave + WAVE.callStack + 4 * depth) - CALL_BYTES);
    }
    const group = [GROUP.x, GROUP.y, GROUP.z].map((axis) => field(field(wave + WAVE.group) + axis) >>> 0) as Dim3;
    const thread = coordinatesIn(
      shapeOf(this.launch, group),
      field(wave + WAVE.indexInGroup) * this.kernel.waveSize + lane,
    );
    return { launch: this.launch.id, stack, group, thread };
  }

  /** The host may be asked to free memory, so it first hears of the bad accesses made while that was live. */
  private interrupt(): void {
    this.access.reportFaults();
    this.emit({ type: "interrupt", launch: this.launch.id });
  }

  private firstActiveLane(wave: number): number {
    const exec = this.arena.view.getBigUint64(wave + sgprOffset(EXEC), true);
    return (exec & -exec).toString(2).length - 1;
  }

  private findCode(wave: number, position: number): void {
    const words = this.arena.i32;
    const tracking = words[(wave + WAVE.tracking) / 4];
    const mode = words[(wave + sgprOffset(MODE)) / 4] & STATIC_MODE_MASK;
    this.studies.reach(this.launch, this.kernel.waveSize, position, mode);
    const entry = this.code.entry(this.launch.image, this.kernel.waveSize, tracking !== 0, placeAt(position, mode));
    this.entries.remember(this.kernel.program.id, tracking, mode, position, entry);
    words[(wave + WAVE.entry) / 4] = entry;
  }

  private reportStop(wave: number, status: number, position: number): void {
    // A bad load of a function pointer comes before the jump that it spoils.
    this.access.reportFaults();
    const place = this.placeOf(wave, position);
    const stop = status === Status.stopped ? this.kernel.program.stops.get(position) : undefined;
    if (stop) {
      this.emit({ type: stop.kind, place, what: stop.kind === "trap" ? `s_trap ${stop.code}` : stop.what });
      return;
    }
    const address = this.arena.view.getBigUint64(FIXED.jumpTarget, true);
    this.emit({
      type: "bad-access",
      place,
      space: "global",
      access: "execute",
      address,
      bytes: 4,
      threads: 1,
      hints: [],
    });
  }
}
