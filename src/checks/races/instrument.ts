// Joins the check's parts to the engine's hooks.
import type { LaunchState } from "../../exec/access/launch-state.ts";
import { setLong } from "../../exec/access/layout.ts";
import { type Site, spreadAddress } from "../../exec/access/site.ts";
import { groupCount } from "../../exec/grid.ts";
import type { Instrument, Workbench } from "../../exec/instrument.ts";
import type { LaneAccess } from "../../exec/lanes/lane-access.ts";
import { activeLanes } from "../../exec/lanes/lane-data.ts";
import { LaneTarget } from "../../exec/lanes/lane-target.ts";
import type { Launch } from "../../exec/launch.ts";
import { isNonzero, type RoutineBuilder, type RoutineHooks, type Shape } from "../../exec/routines/shape.ts";
import type { Line, Listing } from "../../flow/listing.ts";
import { mayBeGlobal, maySignal } from "../../flow/signals.ts";
import { type FenceStep, type MemoryStep, Scope } from "../../isa/step.ts";
import type { HookSite } from "../../jit/hooks.ts";
import { GROUP, WAVE } from "../../jit/layout.ts";
import { execAt } from "../../jit/leaves.ts";
import { type Code, I32, when } from "../../wasm/code.ts";
import type { FunctionBuilder } from "../../wasm/module.ts";
import { f64, i32, i64 } from "../../wasm/ops.ts";
import { instructionKey, ldsFlagUse, Pollers } from "../order/pollers.ts";
import { CellChecks } from "./cell-checks.ts";
import { CellStore, STORE } from "./cell-store.ts";
import { Detector } from "./detector.ts";
import { Journal } from "./journal.ts";
import { CELL_INFO, CHUNK_BYTES, GROUP_STATE, SITE_STATE, THREAD_STATE, WAVE_BITS, WAVE_STATE } from "./layout.ts";

const readsFlag = ({ coherent, result }: MemoryStep): boolean => coherent === true && result !== undefined;

const increment = (address: Code, field: number): Code =>
  i32.store(address, field, i32.add(i32.load(address, field), i32.const(1)));

export class RaceInstrument implements Instrument {
  readonly windowBytes = CHUNK_BYTES;
  private readonly words: Int32Array;
  private readonly cells: CellStore;
  private readonly pollers: Pollers;
  private readonly detector: Detector;
  private readonly target: LaneTarget;
  private readonly fences: FenceStep[] = [];
  /** The writes that may set a flag which their kernel reads, and the kernels that take tickets in LDS. */
  private readonly logged = new Set<number>();
  private readonly ticketed = new Set<number>();
  /** The one whose code is being compiled or run. */
  private launch!: Launch;
  private state!: LaunchState;
  private journal!: Journal;

  constructor(private readonly bench: Workbench) {
    this.words = bench.arena.i32;
    this.cells = new CellStore(bench.arena);
    this.pollers = new Pollers(bench);
    this.target = new LaneTarget(bench.arena, bench.primitives);
    this.detector = new Detector(bench, this.cells, this.pollers, this.isLogged);
  }

  study(code: Listing, launch: Launch, isKernel: boolean): boolean {
    this.launch = launch;
    const lines = code.lines.filter(({ accesses }) => accesses.some(mayBeGlobal));
    const step = ({ accesses }: Line): MemoryStep => accesses[0];
    const loads = lines.filter((line) => step(line).operation === "load" && !step(line).coherent);
    const polls = this.pollers.study(loads, code, launch, isKernel);
    if (polls || !isKernel || code.leaves || lines.some((line) => readsFlag(step(line)))) {
      const sets = (line: Line): boolean => (step(line).coherent ? step(line).result === undefined : maySignal(line));
      for (const { offset } of lines.filter(sets)) this.logged.add(instructionKey(launch, offset));
    }
    if (code.lines.some(({ accesses }) => accesses.some((it) => it.space === "lds" && readsFlag(it)))) {
      this.ticketed.add(instructionKey(launch, launch.descriptor));
    }
    return polls;
  }

  enter(state: LaunchState): void {
    const { words } = this;
    const { launch } = state;
    this.launch = launch;
    this.state = state;
    this.journal = state.own(this.newJournal);
    launch.firstActor ??= this.cells.takeActors(groupCount(launch));
    words[THREAD_STATE.firstActor / 4] = launch.firstActor;
    words[THREAD_STATE.actors / 4] = Math.min(groupCount(launch) * 2 ** WAVE_BITS, 2 ** 31);
    words[THREAD_STATE.groupsEnded / 4] = 0;
  }

  leave(): void {
    this.journal.groupsEnded += this.words[THREAD_STATE.groupsEnded / 4];
  }

  finish(state: LaunchState): void {
    state.own(ldsFlagUse).seen ||= this.ticketed.has(instructionKey(state.launch, state.launch.descriptor));
    this.bench.emit(this.journal.take());
  }

  groupStart(_: FunctionBuilder, group: Code): Code {
    return Object.values(GROUP_STATE).map((field) => i32.store(group, field, i32.const(0)));
  }

  waveStart(_: FunctionBuilder, wave: Code): Code {
    const number = i32.wrap(i64.truncF64S(f64.load(i64.load(wave, WAVE.group), GROUP.number)));
    const own = i32.or(i32.shl(number, i32.const(WAVE_BITS)), i32.load(wave, WAVE.indexInGroup));
    return [
      i32.store(wave, WAVE_STATE.actor, i32.add(own, i32.load(THREAD_STATE.firstActor))),
      i32.store(wave, WAVE_STATE.lastWrite, i32.const(0)),
    ];
  }

  barrierPassed(_: FunctionBuilder, group: Code): Code {
    return [
      increment(group, GROUP_STATE.time),
      i32.store(group, GROUP_STATE.barrierTime, i32.load(group, GROUP_STATE.time)),
    ];
  }

  groupEnd(fn: FunctionBuilder, group: Code): Code {
    const end = fn.module.call(this.endGroup, { params: [I32] }, i32.wrap(group));
    return [increment(i64.const(0), THREAD_STATE.groupsEnded), when(i32.load(group, GROUP_STATE.hasConflict), end)];
  }

  beforeAccess({ id, entry, step, offset }: Site, { fn, wave, waveSize }: HookSite): Code {
    const group = i64.load(wave, WAVE.group);
    if (step.space === "private" || (step.space === "lds" && step.operation === "load")) return [];
    const noteWrite = i32.store(wave, WAVE_STATE.lastWrite, i32.load(group, GROUP_STATE.time));
    const writesLds = step.operation !== "load" && (step.space === "lds" || step.space === "flat");
    const isWritten = writesLds ? when(isNonzero(execAt(wave, waveSize)), noteWrite) : [];
    if (step.space === "lds") return isWritten;
    this.words[(entry + SITE_STATE.info) / 4] = (offset / 4) << CELL_INFO.offsetShift;
    const hasNewPlane = i32.ne(i32.load(STORE.generation), i32.load(THREAD_STATE.generation));
    const release = fn.module.call(this.release, { params: [I32, I32] }, i32.const(id), i32.wrap(wave));
    return [
      increment(group, GROUP_STATE.time),
      isWritten,
      when(hasNewPlane, fn.module.call(this.reopen, { params: [] })),
      step.operation !== "load" && this.isLogged(offset) ? release : [],
    ];
  }

  fence(step: FenceStep, { fn, wave }: HookSite): Code {
    if (step.scope < Scope.device) return [];
    return fn.module.call(
      this.passFence,
      { params: [I32, I32] },
      i32.const(this.fences.push(step) - 1),
      i32.wrap(wave),
    );
  }

  needsLanes({ coherent, returns, space }: Shape): boolean {
    return coherent === true && returns && space !== "lds";
  }

  routine(routine: RoutineBuilder): RoutineHooks {
    return routine.shape.space === "lds" ? {} : new CellChecks(routine);
  }

  freeBytes({ region }: Site): number {
    return region?.internal ? Infinity : 0;
  }

  openWindow({ entry, step, region }: Site, offset: number): void {
    const { cells, launch } = this;
    const writes = step.operation !== "load";
    const isChecked = !region?.internal && (writes || region?.writable);
    const own = isChecked ? cells.use(offset, writes, launch.id) : undefined;
    const other = own && cells.find(offset, !writes, launch.id);
    if (isChecked && !own) this.journal.isIncomplete = true;
    setLong(this.words, entry + SITE_STATE.writeCells, (writes ? own : other) ?? 0);
    setLong(this.words, entry + SITE_STATE.readCells, (writes ? other : own) ?? 0);
  }

  beginStep(access: LaneAccess): void {
    this.detector.beginStep(access, this.journal);
  }

  touch(access: LaneAccess, start: number, bytes: number): void {
    if (access.space !== "private" && !access.astray) this.detector.touch(start, bytes);
  }

  endStep(): void {
    this.detector.endStep();
  }

  private readonly isLogged = (offset: number): boolean => this.logged.has(instructionKey(this.launch, offset));

  private readonly newJournal = (state: LaunchState): Journal => new Journal(this.bench, state);

  private readonly endGroup = (group: number): void => this.journal.endGroup(group);

  private readonly passFence = (fence: number, wave: number): void => this.journal.fence(wave, this.fences[fence]);

  /** Open windows do not know of a plane that has come into use. */
  private readonly reopen = (): void => {
    this.words[THREAD_STATE.generation / 4] = Atomics.load(this.words, STORE.generation / 4);
    this.bench.windows.closeAll();
  };

  private readonly release = (id: number, wave: number): void => {
    const { target, state, words } = this;
    const site = this.bench.sites[id];
    const flags = new Set<number>();
    spreadAddress(words, site, wave, -1, state.waveSize === 64 ? -1 : 0);
    for (const lane of site.step.space === "scalar" ? [0] : activeLanes(words, wave, state.waveSize)) {
      if (target.locate(site.step, wave, lane, state.waveSize) || target.space !== "global") continue;
      if (!target.translate(state, site.step, wave, lane)) continue;
      for (let at = 0; at < target.bytes; at += 4) flags.add(target.dword + at);
    }
    if (flags.size > 0) this.journal.release(this.journal.entryOf(wave), [...flags]);
  };
}
