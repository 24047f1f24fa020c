// What each thread tells the main thread of its part of a launch.
import type { DevicePlace } from "../../exec/launch.ts";
import type { FenceStep } from "../../isa/step.ts";

/** A wave, counted from the launch's first as `WAVE_STATE.actor` is, and the time on its group's count. */
export interface Moment {
  actor: number;
  time: number;
}

export interface Entry extends Moment {
  /** Orders the entries of all threads. */
  stamp: number;
  barrierTime: number;
}

/** Words are arena offsets. */
export interface Release extends Entry {
  kind: "release";
  words: number[];
}

export interface Acquire extends Entry {
  kind: "acquire";
  words: number[];
  /** The plain stores that it read, which show only now that they were flags. */
  stores: Moment[];
  /** It is no mere counter, so that its words never race. */
  isFlag: boolean;
  block: number;
  /** It is the runtime's, as in a grid's barrier, which promises order whatever fences its code has. */
  isInternal: boolean;
}

export interface Fence extends Entry {
  kind: "fence";
  step: FenceStep;
}

/** One step has met accesses by one instruction of another wave, which no barrier puts before it. */
export interface Conflict extends Entry {
  kind: "conflict";
  place: DevicePlace;
  lanes: number[];
  /** The first lane's. */
  address: number;
  word: number;
  block: number;
  blockOffset: number;
  /** With a lane, it is part of the same step. */
  earlier: Moment & { stack: number[]; lane?: number };
  /** A read is one of the two, and its wave went on to its end without writing anything. */
  readIsLast?: boolean;
}

export type Happening = Release | Acquire | Fence | Conflict;

export interface WaveLog {
  type: "wave-log";
  launch: number;
  waveSize: 32 | 64;
  groupsEnded: number;
  happenings: Happening[];
  /** Plain loads that turned out to poll. */
  polls: number[];
  /** Flags in LDS order a group's waves in ways that the log does not show. */
  usesLdsFlags: boolean;
  /** There were too few planes of cells. */
  isIncomplete: boolean;
}

declare module "../../exec/launch.ts" {
  interface EngineEvents {
    waveLog: WaveLog;
  }
  interface Launch {
    /** Given by the main thread, before any other joins. */
    firstActor?: number;
  }
}
