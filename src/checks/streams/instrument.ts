// Records each launch's footprint in global memory.
import type { LaunchState } from "../../exec/access/launch-state.ts";
import { getLong, setLong } from "../../exec/access/layout.ts";
import type { Site } from "../../exec/access/site.ts";
import type { Instrument, Workbench } from "../../exec/instrument.ts";
import type { LaneAccess } from "../../exec/lanes/lane-access.ts";
import type { Launch, Region } from "../../exec/launch.ts";
import type { RoutineBuilder, RoutineHooks } from "../../exec/routines/shape.ts";
import type { Listing } from "../../flow/listing.ts";
import type { Target } from "../../isa/instruction.ts";
import { type FenceStep, isAtomic, Scope } from "../../isa/step.ts";
import { targetNamed } from "../../isa/targets.ts";
import type { HookSite } from "../../jit/hooks.ts";
import { type Code, I32 } from "../../wasm/code.ts";
import { i32 } from "../../wasm/ops.ts";
import { paddingOf } from "../order/accesses.ts";
import { Board, Field } from "./board.ts";
import { FootprintCode, RUN } from "./footprint-code.ts";
import { CHUNK_BYTES, type Recorder } from "./footprints.ts";
import { Phases } from "./phases.ts";
import { Polls } from "./polls.ts";
import { Roles } from "./roles.ts";

/** A run that ends here holds everything. */
const FAR = 2 ** 52;

export class FootprintInstrument implements Instrument {
  readonly windowBytes = CHUNK_BYTES;
  private readonly words: Int32Array;
  private readonly board: Board;
  private readonly roles = new Roles();
  private readonly polls: Polls;
  /** The one whose code is being compiled or run. */
  private launch!: Launch;
  private state!: LaunchState;
  private phases!: Phases;
  /** By site: what it does, and its recorder while its window is open. */
  private readonly ways: ReturnType<Roles["of"]>[] = [];
  private readonly recorders: (Recorder | undefined)[] = [];
  /** By site, once it has been recorded: the bytes at the end of its access that the source does not ask for. */
  private readonly paddings: (number | undefined)[] = [];
  private readonly fences: FenceStep[] = [];

  constructor(private readonly bench: Workbench) {
    this.words = bench.arena.i32;
    this.board = new Board(bench.arena);
    this.polls = new Polls(bench);
  }

  study(code: Listing, launch: Launch, isKernel: boolean): boolean {
    this.launch = launch;
    return this.roles.study(code, launch, isKernel);
  }

  enter(state: LaunchState): void {
    this.launch = state.launch;
    this.state = state;
    this.phases = state.own(this.newPhases);
    this.phases.beginTurn();
  }

  leave(_: LaunchState, isLast: boolean): void {
    if (!isLast) this.phases.endTurn();
  }

  finish(): void {
    this.phases.finish();
  }

  beforeAccess(site: Site, { fn, wave }: HookSite): Code {
    const { launch, roles } = this;
    this.ways[site.id] = roles.of(launch, site, targetNamed(launch.image.target) as Target);
    this.recorders[site.id] = undefined;
    this.paddings[site.id] = undefined;
    if (!roles.mayPoll(launch, site)) return [];
    return fn.module.call(this.beforePoll, { params: [I32, I32] }, i32.const(site.id), i32.wrap(wave));
  }

  fence(step: FenceStep, { fn }: HookSite): Code {
    if (step.scope < Scope.device || !this.board.read(Field.followsFences)) return [];
    return fn.module.call(this.passFence, { params: [I32] }, i32.const(this.fences.push(step) - 1));
  }

  routine(routine: RoutineBuilder): RoutineHooks {
    return routine.shape.space === "lds" ? {} : new FootprintCode(routine);
  }

  openWindow(site: Site, offset: number): void {
    const { words } = this;
    const { id, entry } = site;
    const recorder = this.recorderFor(site, site.region as Region, offset);
    if (!site.region) return;
    this.recorders[id] = recorder;
    setLong(words, entry + RUN.low, recorder ? offset : 0);
    setLong(words, entry + RUN.high, recorder ? offset : FAR);
    const bitmap = recorder?.bitmapFor(site.offset, offset);
    setLong(words, entry + RUN.bitmap, bitmap?.address ?? 0);
    words[(entry + RUN.bitmapLow) >> 2] = bitmap?.low ?? 0;
    words[(entry + RUN.bitmapBytes) >> 2] = bitmap?.bytes ?? 0;
  }

  freeBytes({ id }: Site): number {
    return this.recorders[id] ? 0 : FAR;
  }

  closeWindow({ id, entry, offset }: Site): void {
    const recorder = this.recorders[id];
    if (!recorder) return;
    const [low, high] = [getLong(this.words, entry + RUN.low), getLong(this.words, entry + RUN.high)];
    if (high > low) recorder.add(low, high - (this.paddings[id] ?? 0), offset);
    this.recorders[id] = undefined;
  }

  /** An atomic is touched after it has been done, but must be told of before another thread can see it. */
  beginLane({ site, space, address, state }: LaneAccess): void {
    const region = isAtomic(site.step) && space === "global" ? state.regionAt(address) : undefined;
    if (region) this.recorderFor(site, region, region.offset + address - region.low);
  }

  touch({ region, site, dword, skew }: LaneAccess, start: number, bytes: number): void {
    const low = dword + skew;
    const recorder = region && this.recorderFor(site, region, low);
    const padding = this.paddings[site.id];
    const asked = padding ? Math.min(bytes, site.step.bytes - padding - start) : bytes;
    if (asked > 0) recorder?.add(low, low + asked, site.offset);
  }

  private recorderFor(site: Site, region: Region, offset: number): Recorder | undefined {
    if (region.internal) return undefined;
    const known = this.ways[site.id];
    if (known.way.kind === "flag" && !known.way.polled && this.polls.isPoll(site))
      known.way = { ...known.way, polled: true };
    const { way, role } = known;
    if (way.kind === "read" && !this.state.recordsReads) return undefined;
    this.paddings[site.id] ??= paddingOf(this.bench.arena, this.state, site);
    return this.phases.recorderFor(region, offset, way, role);
  }

  private readonly beforePoll = (site: number, wave: number): void =>
    this.polls.beforeLoad(this.state, this.phases, this.bench.sites[site], wave);

  private readonly passFence = (fence: number): void => this.phases.fence(this.fences[fence]);

  private readonly newPhases = (state: LaunchState): Phases => new Phases(this.bench, this.board, state, this.roles);
}
