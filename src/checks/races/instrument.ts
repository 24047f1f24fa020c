// Joins the check's parts to the engine's hooks.
import type { LaunchState } from "../../exec/access/launch-state.ts";
import { setLong } from "../../exec/access/layout.ts";
import { type Site, spreadAddress } from "../../exec/access/site.ts";
import { groupCount } from "../../exec/grid.ts";
import type { Instrument, Storage, Workbench } from "../../exec/instrument.ts";
import type { LaneAccess } from "../../exec/lanes/lane-access.ts";
import { activeLanes } from "../../exec/lanes/lane-data.ts";
import { LaneTarget } from "../../exec/lanes/lane-target.ts";
import type { Launch, Region } from "../../exec/launch.ts";
import { isNonzero, type RoutineBuilder, type RoutineHooks, type Shape } from "../../exec/routines/shape.ts";
import type { Line, Listing } from "../../flow/listing.ts";
import { mayBeGlobal, maySetNarrowFlag, maySignal } from "../../flow/signals.ts";
import { type FenceStep, type MemoryStep, Scope } from "../../isa/step.ts";
import type { HookSite } from "../../jit/hooks.ts";
import { GROUP, WAVE } from "../../jit/layout.ts";
import { execAt } from "../../jit/leaves.ts";
import { type Code, I32, when } from "../../wasm/code.ts";
import type { FunctionBuilder } from "../../wasm/module.ts";
import { f64, i32, i64 } from "../../wasm/ops.ts";
import { paddingOf } from "../order/accesses.ts";
import { instructionKey, ldsFlagUse, Pollers } from "../order/pollers.ts";
import { CellChecks } from "./cell-checks.ts";
import { CellStore, STORE } from "./cell-store.ts";
import { Detector } from "./detector.ts";
import { Journal } from "./journal.ts";
import { CELL_INFO, CHUNK_BYTES, GROUP_STATE, SITE_STATE, THREAD_STATE, WAVE_BITS, WAVE_STATE } from "./layout.ts";
import { WrittenBlocks } from "./written-blocks.ts";

const readsFlag = ({ coherent, result }: MemoryStep): boolean => coherent === true && result !== undefined;

/** Finding out where a kernel writes costs about as much as a turn for so many of its instructions. */
const INSTRUCTIONS_FOR_EACH_TURN = 200;

/** For `LaunchState.own`. */
const newOutlook = (): { isKnown: boolean; written?: Set<number> } => ({ isKnown: false });

const increment = (address: Code, field: number): Code =>
  i32.store(address, field, i32.add(i32.load(address, field), i32.const(1)));

const noteWrite = (wave: Code): Code =>
  i32.store(wave, WAVE_STATE.lastWrite, i32.load(i64.load(wave, WAVE.group), GROUP_STATE.time));

export class RaceInstrument implements Instrument {
  readonly windowBytes = CHUNK_BYTES;
  private readonly words: Int32Array;
  private readonly cells: CellStore;
  private readonly pollers: Pollers;
  private readonly detector: Detector;
  private readonly target: LaneTarget;
  private readonly writtenBlocks: WrittenBlocks;
  private readonly fences: FenceStep[] = [];
  /** The writes that may set a flag which their kernel reads, and the kernels that take tickets in LDS. */
  private readonly logged = new Set<number>();
  private readonly ticketed = new Set<number>();
  /** By kernel: how many instructions it has, less the worth of the turns that it has had. */
  private readonly studyCosts = new Map<number, number>();
  /** By site, once it has been checked. */
  private readonly paddings: (number | undefined)[] = [];
  /** The one whose code is being compiled or run. */
  private launch!: Launch;
  private state!: LaunchState;
  private journal!: Journal;
  private outlook = newOutlook();

  constructor(private readonly bench: Workbench) {
    this.words = bench.arena.i32;
    this.cells = new CellStore(bench.arena);
    this.pollers = new Pollers(bench);
    this.target = new LaneTarget(bench.arena, bench.primitives);
    this.writtenBlocks = new WrittenBlocks(bench.arena);
    this.detector = new Detector(bench, this.cells, this.pollers, this.isLogged);
  }

  study(code: Listing, launch: Launch, isKernel: boolean): boolean {
    this.launch = launch;
    const lines = code.lines.filter(({ accesses }) => accesses.some(mayBeGlobal));
    const step = ({ accesses }: Line): MemoryStep => accesses[0];
    const loads = lines.filter((line) => step(line).operation === "load" && !step(line).coherent);
    const polls = this.pollers.study(loads, code, launch, isKernel);
    if (polls || !isKernel || code.leaves || lines.some((line) => readsFlag(step(line)))) {
      // A store that is not logged is known only as its dword's last, and a dword may hold several flags.
      const sets = (line: Line): boolean =>
        step(line).coherent ? step(line).result === undefined : maySignal(line) || maySetNarrowFlag(line);
      for (const { offset } of lines.filter(sets)) this.logged.add(instructionKey(launch, offset));
    }
    if (code.lines.some(({ accesses }) => accesses.some((it) => it.space === "lds" && readsFlag(it)))) {
      this.ticketed.add(instructionKey(launch, launch.descriptor));
    }
    if (isKernel) this.studyCosts.set(instructionKey(launch, launch.descriptor), code.lines.length);
    return polls;
  }

  enter(state: LaunchState, _: Storage, usualTurns: number): void {
    const { words } = this;
    const { launch } = state;
    this.launch = launch;
    this.state = state;
    this.journal = state.own(this.newJournal);
    launch.firstActor ??= this.cells.takeActors(groupCount(launch));
    words[THREAD_STATE.firstActor / 4] = launch.firstActor;
    words[THREAD_STATE.actors / 4] = Math.min(groupCount(launch) * 2 ** WAVE_BITS, 2 ** 31);
    words[THREAD_STATE.groupsEnded / 4] = 0;
    this.outlook = state.own(newOutlook);
    if (state.turns > 0 && !this.outlook.isKnown) this.foresee(usualTurns);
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
    if (step.space === "lds") return when(isNonzero(execAt(wave, waveSize)), noteWrite(wave));
    this.paddings[id] = undefined;
    this.words[(entry + SITE_STATE.info) / 4] = (offset / 4) << CELL_INFO.offsetShift;
    const hasNewPlane = i32.ne(i32.load(STORE.generation), i32.load(THREAD_STATE.generation));
    const release = fn.module.call(this.release, { params: [I32, I32] }, i32.const(id), i32.wrap(wave));
    return [
      increment(group, GROUP_STATE.time),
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
    const { space, operation } = routine.shape;
    if (space !== "lds") return new CellChecks(routine);
    // Only now is it known that a flat store goes to LDS, and not to a variable of unoptimised code.
    return operation === "load" ? {} : { begin: () => noteWrite(routine.wave) };
  }

  freeBytes(site: Site): number {
    return this.isChecked(site) ? 0 : Infinity;
  }

  openWindow(site: Site, offset: number): void {
    const { cells, launch } = this;
    const { entry, step } = site;
    const writes = step.operation !== "load";
    if (writes) this.expectWrite(site.region as Region);
    if (!site.region) return;
    const isChecked = this.isChecked(site);
    if (isChecked) this.words[(entry + SITE_STATE.padding) / 4] = this.paddingOf(site);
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
    const { site, space, astray, region } = access;
    if (space === "private" || astray) return;
    if (region && site.step.operation !== "load") this.expectWrite(region);
    const asked = space === "global" ? Math.min(bytes, site.step.bytes - this.paddingOf(site) - start) : bytes;
    if (asked > 0) this.detector.touch(start, asked);
  }

  endStep(): void {
    this.detector.endStep();
  }

  private foresee(usualTurns: number): void {
    const kernel = instructionKey(this.launch, this.launch.descriptor);
    const cost = (this.studyCosts.get(kernel) ?? 0) - INSTRUCTIONS_FOR_EACH_TURN * usualTurns;
    this.studyCosts.set(kernel, cost);
    if (cost > 0) return;
    this.outlook.isKnown = true;
    this.outlook.written = this.writtenBlocks.of(this.state);
    this.bench.windows.closeAll();
  }

  /** An offset can lead from one allocation into another, and then all reads count again. */
  private expectWrite({ block, internal }: Region): void {
    if (internal || this.outlook.written?.has(block) !== false) return;
    this.outlook.written = undefined;
    this.bench.windows.closeAll();
  }

  private isChecked({ step, region }: Site): boolean {
    if (!region || region.internal) return false;
    return step.operation !== "load" || (region.writable && this.outlook.written?.has(region.block) !== false);
  }

  private paddingOf(site: Site): number {
    this.paddings[site.id] ??= paddingOf(this.bench.arena, this.state, site);
    return this.paddings[site.id] as number;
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
