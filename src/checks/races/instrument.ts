// Joins the check's parts to the engine's hooks.
import type { LaunchState } from "../../exec/access/launch-state.ts";
import { setLong } from "../../exec/access/layout.ts";
import type { Site } from "../../exec/access/site.ts";
import type { Instrument, Storage, Workbench } from "../../exec/instrument.ts";
import type { LaneAccess } from "../../exec/lanes/lane-access.ts";
import type { Launch } from "../../exec/launch.ts";
import { long, plus, type RoutineBuilder, type RoutineHooks, type Shape } from "../../exec/routines/shape.ts";
import type { FenceStep } from "../../isa/step.ts";
import type { HookSite } from "../../jit/hooks.ts";
import { GROUP, WAVE } from "../../jit/layout.ts";
import type { Code } from "../../wasm/code.ts";
import type { FunctionBuilder } from "../../wasm/module.ts";
import { f64, i32, i64 } from "../../wasm/ops.ts";
import { CellChecks, releasesOf, serialOf } from "./cell-checks.ts";
import { CELL_CHUNK_BYTES, CellStore } from "./cell-store.ts";
import { RaceDetector } from "./detector.ts";
import { CALLERS, CELL, GROUP_STATE, RELEASES, SITE_STATE, THREAD_STATE, WAVE_BITS, WAVE_STATE } from "./layout.ts";
import { Pollers } from "./pollers.ts";

const ldsCellBytes = ({ ldsBytes }: Launch): number => Math.ceil(ldsBytes / 4) * CELL.bytes;

const markBarrierTime = (group: Code): Code => [
  i64.store(THREAD_STATE.clock, 0, plus(i64.load(THREAD_STATE.clock), 1)),
  i64.store(group, GROUP_STATE.barrierTime, i64.load(THREAD_STATE.clock)),
];

export class RaceInstrument implements Instrument {
  /** To tell a polling loop, it runs a wave ahead. */
  readonly readsRegisters = true;
  readonly windowBytes = CELL_CHUNK_BYTES;
  private readonly words: Int32Array;
  private readonly releases: number;
  private readonly cells: CellStore;
  private readonly detector: RaceDetector;

  constructor(bench: Workbench) {
    const { arena, sites, windows } = bench;
    this.words = arena.i32;
    // Nothing has used this memory yet, so it holds zeros.
    this.releases = arena.requireLocal(CALLERS.start + CALLERS.entries * CALLERS.bytes);
    this.cells = new CellStore(arena, () => windows.closeAll());
    this.detector = new RaceDetector(bench, sites, this.cells, new Pollers(bench), this.releases);
  }

  storage(launch: Launch): Storage {
    return { lds: 2 * ldsCellBytes(launch), private: 0 };
  }

  enter(state: LaunchState, storageAt: Storage): void {
    setLong(this.words, THREAD_STATE.ldsWriteCells, storageAt.lds);
    setLong(this.words, THREAD_STATE.ldsReadCells, storageAt.lds + ldsCellBytes(state.launch));
    this.detector.enter(state);
  }

  /** A missing barrier shows first as a read of unwritten LDS, but the race is the better account of it. */
  leave(state: LaunchState): void {
    state.holdsCause = this.detector.holdsRaces;
  }

  finish(state: LaunchState): void {
    this.detector.finish(state);
  }

  groupStart(_: FunctionBuilder, group: Code): Code {
    const horizons = [GROUP_STATE.horizon, GROUP_STATE.nextHorizon].map((field) => i64.store(group, field, long(0)));
    return [markBarrierTime(group), horizons];
  }

  waveStart(_: FunctionBuilder, wave: Code): Code {
    const number = i32.wrap(i64.truncF64S(f64.load(i64.load(wave, WAVE.group), GROUP.number)));
    const serial = i32.add(number, i32.load(THREAD_STATE.firstSerial));
    const actor = i32.or(i32.shl(serial, i32.const(WAVE_BITS)), i32.load(wave, WAVE.indexInGroup));
    const horizons = [WAVE_STATE.horizon, WAVE_STATE.groupHorizon].map((field) => i64.store(wave, field, long(0)));
    return [i32.store(wave, WAVE_STATE.actor, actor), horizons];
  }

  barrierPassed(_: FunctionBuilder, group: Code): Code {
    return [markBarrierTime(group), i64.store(group, GROUP_STATE.horizon, i64.load(group, GROUP_STATE.nextHorizon))];
  }

  fence(_: FenceStep, { wave }: HookSite): Code {
    const group = releasesOf(this.releases, serialOf(i32.load(wave, WAVE_STATE.actor)));
    return i64.store(group, RELEASES.fence, i64.load(THREAD_STATE.clock));
  }

  /** Only TypeScript follows what a wave learns from flags. */
  needsLanes({ coherent, returns }: Shape): boolean {
    return coherent === true && returns;
  }

  routine(routine: RoutineBuilder): RoutineHooks {
    return new CellChecks(routine, this.releases);
  }

  freeLds(): Code {
    return long(0);
  }

  freeBytes({ region }: Site): number {
    return region?.internal ? Infinity : 0;
  }

  openWindow({ entry, step, region }: Site, offset: number): void {
    const planes = region?.internal ? undefined : this.cells.planesFor(offset, step.operation !== "load");
    setLong(this.words, entry + SITE_STATE.writeCells, planes?.writes ?? 0);
    setLong(this.words, entry + SITE_STATE.readCells, planes?.reads ?? 0);
  }

  beginStep({ state, site, wave }: LaneAccess): void {
    this.detector.beginStep(state, site, wave);
  }

  touch(access: LaneAccess, start: number, bytes: number): void {
    if (access.space !== "private" && !access.astray) this.detector.access(access, start, bytes);
  }

  endStep(): void {
    this.detector.endStep();
  }
}
