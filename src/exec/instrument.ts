// All that a check can do inside kernels. Each thread makes its own instruments, and every hook is optional.
//
// A memory step first goes to a routine in WebAssembly, which serves the lanes that are plainly right. The other lanes go
// one by one to the slow path in TypeScript. So a check states its rule in the hooks for lanes, and uses the hooks for
// routines to let through what is certainly fine and to send the rest there.
import type { Listing } from "../flow/listing.ts";
import type { FenceStep } from "../isa/step.ts";
import type { BranchSite, HookSite, ShadowRules } from "../jit/hooks.ts";
import type { Code } from "../wasm/code.ts";
import type { FunctionBuilder } from "../wasm/module.ts";
import type { AccessServices } from "./access/contract.ts";
import type { LaunchState } from "./access/launch-state.ts";
import type { Site } from "./access/site.ts";
import type { LaneAccess } from "./lanes/lane-access.ts";
import type { Primitives } from "./lanes/primitives.ts";
import type { Launch, Region } from "./launch.ts";
import type { RoutineBuilder, RoutineHooks, Shape, SiteRoutine } from "./routines/shape.ts";

/** Bytes beside each group's LDS and each wave's private memory, or how far after those they lie. */
export interface Storage {
  lds: number;
  private: number;
}

export interface Instrument {
  /**
   * Sees a kernel's code before any of it is compiled, and then each function that is reached from there. True if it will
   * look at any of a wave's registers in the middle of a step, so that none can be kept as rows.
   */
  study?(code: Listing, launch: Launch, isKernel: boolean): boolean;

  // Launches. Those under way take turns, and all later hooks are called for the one that was entered last.
  /** What it needs holds whatever the last user left. */
  storage?(launch: Launch, waveSize: 32 | 64): Storage;
  /** Starts a turn that is as long as `usualTurns` usual ones. */
  enter?(state: LaunchState, storageAt: Storage, usualTurns: number): void;
  /** If it `isLast`, `finish` follows at once. */
  leave?(state: LaunchState, isLast: boolean): void;
  /** This thread will run no more of the launch. What it emits now precedes the launch's end. */
  finish?(state: LaunchState): void;

  // Code for all kernels. `group`, `lds` and `wave` are i64 addresses.
  groupStart?(fn: FunctionBuilder, group: Code, lds: Code): Code;
  waveStart?(fn: FunctionBuilder, wave: Code): Code;
  /** All of a group's waves have reached a barrier or ended, and `GROUP.barriers` has been counted up. */
  barrierPassed?(fn: FunctionBuilder, group: Code): Code;
  groupEnd?(fn: FunctionBuilder, group: Code): Code;

  // Code for one instruction.
  beforeAccess?(site: Site, at: HookSite): Code;
  fence?(step: FenceStep, at: HookSite): Code;
  branch?(at: BranchSite): Code;
  /** For the one instrument that may call `startTracking`. */
  readonly shadowRules?: ShadowRules;

  /**
   * Refuses a site a region that its launch may use. With no `access` that only keeps a window shut, and the slow path asks
   * again for each lane, whose access a refusal makes a bad one.
   */
  forbids?(site: Site, region: Region, access?: LaneAccess): boolean;

  // Routines.
  /** Whether all lanes of such a step must take the slow path. */
  needsLanes?(shape: Shape): boolean;
  routine?(routine: RoutineBuilder): RoutineHooks;
  /** How many of the first bytes of a group's LDS (an i64), and of a site's window, `admit` need not see. By default, all. */
  freeLds?(wave: Code): Code;
  freeBytes?(site: Site): number;
  /** No window may cross a multiple of this many bytes of the arena. */
  readonly windowBytes?: number;
  /** The site's window has been put round an arena offset: in the region that it was in before, unless `moved`. */
  openWindow?(site: Site, offset: number, moved: boolean): void;
  closeWindow?(site: Site): void;

  // The slow path.
  /** True if it has had these lanes served in another way. */
  takeStep?(site: Site, wave: number, lanesLow: number, lanesHigh: number): boolean;
  beginStep?(access: LaneAccess): void;
  /** The lane's address has been worked out, but not checked. */
  beginLane?(access: LaneAccess): void;
  /** The lane may touch `bytes` bytes, from byte `start` of its access on. It comes before a store, and after all else. */
  touch?(access: LaneAccess, start: number, bytes: number): void;
  endLane?(access: LaneAccess): void;
  endStep?(access: LaneAccess): void;
}

/** What an instrument may ask of its thread. */
export interface Workbench extends AccessServices {
  /** By id. */
  readonly sites: readonly Site[];
  readonly primitives: Primitives;
  readonly windows: {
    readonly open: readonly Site[];
    /** Asks for the site's `freeBytes` again. */
    review(site: Site): void;
    closeAll(): void;
  };
  /** For a tracking wave: a routine that leaves it to `RoutineHooks.commit` to move the registers' shadow. */
  shadowMover(site: Site, waveSize: 32 | 64): SiteRoutine;
}

export type InstrumentMaker = (bench: Workbench) => Instrument;

export interface EngineOptions {
  /** The main thread counts as one; the others start when a launch is long enough to share. */
  threads: number;
  /** By the names under which workers find them. */
  instruments: Map<string, InstrumentMaker>;
}

type Having<Hook extends keyof Instrument> = Instrument & Required<Pick<Instrument, Hook>>;

export const having = <Hook extends keyof Instrument>(instruments: readonly Instrument[], hook: Hook): Having<Hook>[] =>
  instruments.filter((instrument): instrument is Having<Hook> => instrument[hook] !== undefined);
