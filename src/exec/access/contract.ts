// The border between an executor, which runs waves on one thread, and its access unit, which carries out and checks
// their memory accesses. `access-unit.ts` exports `createAccessUnit(services): AccessUnit`.
import type { JitHooks } from "../../jit/hooks.ts";
import type { Code } from "../../wasm/code.ts";
import type { FunctionBuilder } from "../../wasm/module.ts";
import type { Arena } from "../arena.ts";
import type { DevicePlace, EngineEvent, EngineOptions, Launch, Region } from "../launch.ts";
import type { Stepper } from "../survey/stepper.ts";

export interface AccessServices {
  arena: Arena;
  options: EngineOptions;
  /** For the launch that has been entered. On a worker this waits for the main thread, so keep the answers. */
  resolve(address: number): Region | undefined;
  /** Calls `EngineHost.adoptHostWrites`, and on a worker waits for it. */
  adoptHostWrites(address: number): void;
  /** Reaches `EngineHost.onEvent`, in order, before the launch ends. */
  emit(event: EngineEvent): void;
  placeOf(wave: number, offset: number, lane: number): DevicePlace;
  /** Gives a wave register shadow, all written, unless it has that already. */
  startTracking(wave: number): void;
  /** The means to run a wave of the entered launch step by step, and the size of its state. */
  singleStepping(): { stepper: Stepper; waveBytes: number };
}

export interface AccessUnit extends JitHooks {
  /** How much of the thread's memory to set aside, with any shadow, at `WAVE.lds` for a group and `WAVE.private` for a wave. */
  ldsStorage(launch: Launch): number;
  privateStorage(launch: Launch, waveSize: 32 | 64): number;
  /**
   * Code for the runner that all launches share. `group`, `lds` and `wave` are i64 addresses whose fields are filled in;
   * storage holds whatever the last user left.
   */
  groupStart(fn: FunctionBuilder, group: Code, lds: Code): Code;
  waveStart(fn: FunctionBuilder, wave: Code): Code;
  /** All of a group's waves have reached a barrier or ended, and `GROUP.barriers` has been counted up. */
  barrierPassed(fn: FunctionBuilder, group: Code): Code;

  /** Without waiting for the end of the turn. */
  reportBadAccesses(): void;
  /** Brackets each turn of a launch on this thread. Turns of different launches alternate. */
  enter(launch: Launch, waveSize: 32 | 64): void;
  leave(): void;
  /** For the launch that has been entered. */
  stopRecordingReads(): void;
  /** This thread will run no more of the launch. Whatever it emits now, such as footprints, precedes the launch's end. */
  finish(launch: Launch): void;
  /** Regions resolved so far may no longer hold. Called while no generated code is running. */
  invalidate(): void;
}
