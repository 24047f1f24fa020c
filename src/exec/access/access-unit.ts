// Carries out the memory accesses of the waves that one thread runs, and calls its instruments. Routines in WebAssembly
// serve whole waves whose accesses are plainly right, and leave the rest, lane by lane, to the slow path.
import type { FenceStep, MemoryStep } from "../../isa/step.ts";
import { targetNamed } from "../../isa/targets.ts";
import type { BranchSite, HookSite, JitHooks, ShadowRules } from "../../jit/hooks.ts";
import { WAVE } from "../../jit/layout.ts";
import type { Code } from "../../wasm/code.ts";
import { memory } from "../../wasm/ops.ts";
import { CACHE_LINE } from "../arena.ts";
import { having, type Instrument, type InstrumentMaker, type Storage, type Workbench } from "../instrument.ts";
import { Primitives } from "../lanes/primitives.ts";
import { SlowPath } from "../lanes/slow-path.ts";
import type { Launch } from "../launch.ts";
import { alignUp } from "../range-allocator.ts";
import { Library } from "../routines/library.ts";
import type { Helpers } from "../routines/shape.ts";
import { SmallMap } from "../small-map.ts";
import type { AccessServices } from "./contract.ts";
import { LaunchState } from "./launch-state.ts";
import { GENERATION, SHARED_BIAS, setLong } from "./layout.ts";
import { privateRowsBytes, Sites, spreadAddress } from "./site.ts";
import { Windows } from "./windows.ts";

/** Each launch calls these, so that asking each instrument whether it has one would show. */
const hooksOf = (instruments: readonly Instrument[]) => ({
  storers: having(instruments, "storage"),
  enterers: having(instruments, "enter"),
  leavers: having(instruments, "leave"),
  finishers: having(instruments, "finish"),
  branchers: having(instruments, "branch"),
});

export class AccessUnit implements JitHooks {
  readonly instruments: Instrument[] = [];
  readonly shadowRules: ShadowRules | undefined;
  private readonly words: Int32Array;
  private readonly sites: Sites;
  private readonly windows: Windows;
  private readonly slowPath: SlowPath;
  private readonly library: Library;
  private readonly states = new SmallMap<LaunchState>();
  private state!: LaunchState;
  private readonly hooks: ReturnType<typeof hooksOf>;
  /** For each that enters, the index of its place in a layout. */
  private readonly placeIndexes: number[];
  private layout: { launch: Launch; places: Storage[] } | undefined;

  constructor(
    private readonly services: AccessServices,
    makers: readonly InstrumentMaker[],
  ) {
    const { arena } = services;
    const { instruments } = this;
    this.words = arena.i32;
    setLong(this.words, SHARED_BIAS, arena.sharedBias);
    this.sites = new Sites(arena);
    this.windows = new Windows(this.words);
    this.library = new Library(arena, instruments, this.helpers());
    const bench: Workbench = {
      ...services,
      sites: this.sites.all,
      primitives: new Primitives(arena.memory),
      windows: this.windows,
      shadowMover: (site, waveSize) => this.library.shadowMover(site, waveSize),
    };
    instruments.push(...makers.map((make) => make(bench)));
    this.windows.showTo(instruments);
    this.hooks = hooksOf(instruments);
    this.placeIndexes = this.hooks.enterers.map(
      (it) => having(instruments.slice(0, instruments.indexOf(it)), "storage").length,
    );
    this.shadowRules = instruments.find(({ shadowRules }) => shadowRules)?.shadowRules;
    this.slowPath = new SlowPath(bench, instruments);
  }

  access(step: MemoryStep, at: HookSite): Code {
    const site = this.sites.add(step, at);
    return [this.instruments.map((it) => it.beforeAccess?.(site, at) ?? []), this.library.emit(site, at)];
  }

  fence(step: FenceStep, at: HookSite): Code {
    return [this.instruments.map((it) => it.fence?.(step, at) ?? []), this.services.threads > 1 ? memory.fence : []];
  }

  branch(at: BranchSite): Code {
    return this.hooks.branchers.map((it) => it.branch(at));
  }

  /** How much of the thread's memory to set aside at `WAVE.lds` for a group, and at `WAVE.private` for a wave. */
  storage(launch: Launch, waveSize: 32 | 64): Storage {
    return this.layOut(launch, waveSize)[this.hooks.storers.length];
  }

  /** Starts a turn, and `leave` ends it. Turns of different launches alternate. */
  enter(launch: Launch, waveSize: 32 | 64, usualTurns: number): void {
    let state = this.states.get(launch.id);
    if (!state) {
      state = new LaunchState(this.services, launch, waveSize);
      this.states.add(launch.id, state);
    }
    if (state !== this.state) this.words[GENERATION / 4] = targetNamed(launch.image.target)?.generation ?? 9;
    this.state = state;
    this.windows.serve(state);
    const places = this.layOut(launch, waveSize);
    const { enterers } = this.hooks;
    for (let at = 0; at < enterers.length; at++) enterers[at].enter(state, places[this.placeIndexes[at]], usualTurns);
  }

  leave(isLast: boolean): void {
    for (const instrument of this.hooks.leavers) instrument.leave(this.state, isLast);
    this.state.endTurn();
    this.slowPath.endTurn();
  }

  /** Without waiting for the end of the turn. */
  reportFaults(): void {
    this.state.faults.flush();
  }

  stopRecordingReads(): void {
    if (this.state.recordsReads) this.windows.closeAll();
    this.state.recordsReads = false;
  }

  /** This thread will run no more of the launch that it has just left. */
  finish(): void {
    const { state } = this;
    this.states.delete(state.launch.id);
    this.windows.serve(undefined);
    for (const tally of state.overhangs.values()) if (tally) this.services.emit(tally.event);
    for (const instrument of this.hooks.finishers) instrument.finish(state);
    state.symptoms.flush();
  }

  /** Regions resolved so far may no longer hold. Called while no generated code is running. */
  invalidate(): void {
    this.windows.closeAll();
    for (const state of this.states.values()) state.forgetRegions();
  }

  /** Where each instrument's storage starts, and then where the last ends. */
  private layOut(launch: Launch, waveSize: 32 | 64): Storage[] {
    if (this.layout?.launch === launch) return this.layout.places;
    let at = { lds: alignUp(launch.ldsBytes, CACHE_LINE), private: privateRowsBytes(launch, waveSize) };
    const places = [at];
    for (const instrument of this.hooks.storers) {
      const bytes = instrument.storage(launch, waveSize);
      at = { lds: at.lds + alignUp(bytes.lds, CACHE_LINE), private: at.private + alignUp(bytes.private, CACHE_LINE) };
      places.push(at);
    }
    this.layout = { launch, places };
    return places;
  }

  private helpers(): Helpers {
    const { all } = this.sites;
    return {
      slow: (site, wave, low, high) => {
        spreadAddress(this.words, all[site], wave, low, high);
        this.slowPath.run(this.state, all[site], wave, low, high);
        return this.words[(wave + WAVE.tracking) / 4];
      },
      aim: (site, low, high) => Number(this.windows.aim(all[site], high * 2 ** 32 + (low >>> 0))),
    };
  }
}
