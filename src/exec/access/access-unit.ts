// Carries out and checks the memory accesses of the waves that one thread runs. Routines in WebAssembly (routines/) serve
// whole waves whose accesses are plainly right, and leave the rest, lane by lane, to the slow path.
import type { MemoryStep } from "../../isa/step.ts";
import { targetNamed } from "../../isa/targets.ts";
import type { HookSite } from "../../jit/hooks.ts";
import { WAVE } from "../../jit/layout.ts";
import type { Code } from "../../wasm/code.ts";
import type { FunctionBuilder } from "../../wasm/module.ts";
import { DESCRIPTOR, RANGE } from "../lanes/addresses.ts";
import { SlowPath } from "../lanes/slow-path.ts";
import type { Launch } from "../launch.ts";
import { alignUp } from "../range-allocator.ts";
import { Library } from "../routines/library.ts";
import { barrierPassed, fence, groupStart, SHADOW_LINE, waveStart } from "../routines/milestones.ts";
import { Primitives } from "../routines/primitives.ts";
import type { Helpers } from "../routines/shape.ts";
import { SmallSet } from "../small-set.ts";
import { Carriers } from "./carriers.ts";
import type { AccessServices, AccessUnit } from "./contract.ts";
import { InitTracker } from "./init-tracker.ts";
import { LaunchState } from "./launch-state.ts";
import { CALLERS, CELL, ENTERED, SHARED_BIAS, setLong } from "./layout.ts";
import { CellStore } from "./races/cell-store.ts";
import { RaceDetector } from "./races/detector.ts";
import { PollingProbe } from "./races/polling.ts";
import { Shadow } from "./shadow.ts";
import { Sites, spreadAddress } from "./site.ts";
import { Windows } from "./windows.ts";

const inLines = (bytes: number): number => alignUp(bytes, SHADOW_LINE);

class Unit implements AccessUnit {
  private readonly words: Int32Array;
  private readonly sites: Sites;
  private readonly windows: Windows;
  private readonly init: InitTracker;
  private readonly races: RaceDetector | undefined;
  private readonly slowPath: SlowPath;
  private readonly library: Library;
  private readonly states = new SmallSet<LaunchState>();
  private state!: LaunchState;

  constructor(private readonly services: AccessServices) {
    const { arena, options } = services;
    const shadow = new Shadow(arena);
    const primitives = new Primitives(arena.memory);
    const cells = options.races ? new CellStore(arena, () => this.windows.closeAll()) : undefined;
    // Nothing has used this memory yet, so it holds zeros.
    const releases = options.races ? arena.requireLocal(CALLERS.start + CALLERS.entries * CALLERS.bytes) : 0;
    this.words = arena.i32;
    setLong(this.words, SHARED_BIAS, arena.sharedBias);
    this.sites = new Sites(arena);
    this.windows = new Windows(services, shadow, cells);
    this.init = new InitTracker(services);
    this.races =
      cells && new RaceDetector(services, this.sites.all, cells, new PollingProbe(services, primitives), releases);
    this.library = new Library(arena, options, this.helpers(), releases);
    const carriers = new Carriers(services, this.library);
    this.slowPath = new SlowPath(services, shadow, primitives, this.init, carriers, this.races);
  }

  access(step: MemoryStep, hook: HookSite): Code {
    return this.library.emit(this.sites.add(step, hook), hook);
  }

  fence({ wave }: HookSite): Code {
    return fence(this.services.options, this.library.releases, wave);
  }

  undefinedBranch(wave: number, offset: number, origin: number, low: number, high: number): void {
    for (let lane = 0; lane < 64; lane++) {
      if (((lane < 32 ? low : high) >>> lane) & 1) this.init.report(this.state, "branch", wave, offset, lane, origin);
    }
  }

  ldsStorage({ ldsBytes }: Launch): number {
    return inLines(ldsBytes) + this.ldsShadowBytes(ldsBytes) + 2 * this.ldsCellBytes(ldsBytes);
  }

  privateStorage({ privateBytes }: Launch, waveSize: 32 | 64): number {
    const bytes = alignUp(privateBytes, 4) * waveSize;
    return bytes + (this.services.options.init ? inLines(bytes / 4) : 0);
  }

  groupStart(fn: FunctionBuilder, group: Code, lds: Code): Code {
    return groupStart(this.services.options, fn, group, lds);
  }

  waveStart(fn: FunctionBuilder, wave: Code): Code {
    return waveStart(this.services.options, fn, wave);
  }

  barrierPassed(fn: FunctionBuilder, group: Code): Code {
    return barrierPassed(this.services.options, fn, group);
  }

  enter(launch: Launch, waveSize: 32 | 64): void {
    let state = this.stateOf(launch);
    if (!state) {
      state = new LaunchState(this.services, launch, waveSize);
      this.states.add(state);
    }
    if (state !== this.state) this.describe(state);
    this.state = state;
    this.windows.serve(state);
    this.windows.noticeUnwriting();
    // A missing barrier shows first as a read of unwritten LDS, but the race is the better account of it.
    if (this.races?.holdsRaces === false) state.unwrittenUses.flush();
  }

  leave(): void {
    if (!this.races) this.state.unwrittenUses.flush();
    this.state.endTurn();
    this.init.endTurn();
    this.slowPath.endTurn();
  }

  reportBadAccesses(): void {
    this.state.badAccesses.flush();
  }

  stopRecordingReads(): void {
    if (this.state.recordsReads) this.windows.closeAll();
    this.state.recordsReads = false;
  }

  finish(launch: Launch): void {
    const state = this.stateOf(launch);
    if (!state) return;
    this.states.delete(state);
    this.windows.serve(undefined);
    for (const tally of state.overhangs.values()) if (tally) this.services.emit(tally.event);
    this.races?.finish(state);
    state.unwrittenUses.flush();
    if (!this.services.options.footprints) return;
    this.services.emit({ type: "footprints", launch: launch.id, footprints: state.recorders.take() });
  }

  invalidate(): void {
    this.windows.closeAll();
    for (const state of this.states) state.forgetRegions();
  }

  private stateOf({ id }: Launch): LaunchState | undefined {
    return this.states.find(({ launch }) => launch.id === id);
  }

  private ldsShadowBytes(ldsBytes: number): number {
    return this.services.options.init && ldsBytes > 0 ? inLines(ldsBytes / 4 + 16) : 0;
  }

  private ldsCellBytes(ldsBytes: number): number {
    return this.races ? (inLines(ldsBytes) / 4) * CELL.bytes : 0;
  }

  private describe(state: LaunchState): void {
    const { words } = this;
    const { ldsBytes, privateBytes, image } = state.launch;
    const cells = inLines(ldsBytes) + this.ldsShadowBytes(ldsBytes);
    const privateData = alignUp(privateBytes, 4) * state.waveSize;
    const generation = targetNamed(image.target)?.generation ?? 9;
    setLong(words, ENTERED.ldsShadow, inLines(ldsBytes));
    setLong(words, ENTERED.ldsShadowBytes, this.ldsShadowBytes(ldsBytes));
    setLong(words, ENTERED.ldsWriteCells, cells);
    setLong(words, ENTERED.ldsReadCells, cells + this.ldsCellBytes(ldsBytes));
    setLong(words, ENTERED.privateShadow, privateData);
    setLong(words, ENTERED.privateShadowBytes, this.privateStorage(state.launch, state.waveSize) - privateData);
    words[ENTERED.rawBufferBits / 4] = generation >= 10 ? RANGE.raw << DESCRIPTOR.rangeShift : 0;
    words[ENTERED.swizzleBits / 4] = generation >= 11 ? DESCRIPTOR.swizzleBit >> 1 : DESCRIPTOR.swizzleBit;
    this.races?.enter(state);
  }

  private helpers(): Helpers {
    const { all } = this.sites;
    return {
      slow: (site, wave, low, high) => {
        spreadAddress(this.words, all[site], wave, low, high);
        this.slowPath.run(this.state, all[site], wave, low, high);
        this.windows.noticeUnwriting();
        return this.words[(wave + WAVE.tracking) / 4];
      },
      aim: (site, low, high) => Number(this.windows.aim(all[site], high * 2 ** 32 + (low >>> 0))),
      scanShadow: (site) => this.windows.scanShadow(all[site]),
    };
  }
}

export const createAccessUnit = (services: AccessServices): AccessUnit => new Unit(services);
