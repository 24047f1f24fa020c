// What an executor, which runs waves on one thread, does for the access unit and its instruments.
import type { Arena } from "../arena.ts";
import type { DevicePlace, EngineEvent, Region } from "../launch.ts";
import type { Update } from "../remote-updates.ts";
import type { Stepper } from "../survey/stepper.ts";

export interface AccessServices {
  arena: Arena;
  /** How many threads may run kernels at once. */
  threads: number;
  /** For the launch that has been entered. On a worker this waits for the main thread, so keep the answers. */
  resolve(address: number): Region | undefined;
  /** Calls `EngineHost.refreshShadow`, and on a worker waits for it. */
  refreshShadow(address: number): void;
  /** The same for `EngineHost.updateRemote`. */
  updateRemote(updates: readonly Update[]): bigint | undefined;
  /** Reaches `EngineHost.onEvent`, in order, before the launch ends. */
  emit(event: EngineEvent): void;
  /** Ends this turn at the next place where a wave can stop, so that other launches get theirs. */
  giveWay(): void;
  placeOf(wave: number, offset: number, lane: number): DevicePlace;
  /** Gives a wave register shadow, all written, unless it has that already. */
  startTracking(wave: number): void;
  /** The means to run a wave of the entered launch step by step, and the size of its state. */
  singleStepping(): { stepper: Stepper; waveBytes: number };
}
