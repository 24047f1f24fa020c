// What the threads that run a launch tell the main thread.
import type { ByteSet } from "../../base/byte-set.ts";
import type { DevicePlace } from "../../exec/launch.ts";
import type { FenceStep, Scope } from "../../isa/step.ts";
import type { ValueRange } from "../order/late-polls.ts";

/** A "flag" is read by a coherent load. An "exchange" is an atomic that returns the old value, and so is a flag too. */
export type TouchKind = "read" | "write" | "flag" | "atomic" | "exchange";

export interface Way {
  kind: TouchKind;
  /** How far it is coherent with no fence. */
  reach: Scope;
  /** For a "write": whether it is an atomic store. Some targets do not show that. */
  atomic?: "certainly" | "possibly";
  /** For a "flag": it has been seen to be read in a polling loop. For a "read": it is non-temporal, and may be. */
  polled?: boolean;
}

/** Bytes of a block that a launch has touched in one way, as offsets in the block. */
export interface Footprint extends Way {
  block: number;
  bytes: ByteSet;
  sources: Source[];
  /** For stores to one flag: its low word before and after them. */
  change?: { from: number; to: number };
}

/** An instruction, by its virtual address in the image, and where it touched a block. */
export interface Source {
  instruction: number;
  /** Starts and ends in turn, in any order. Unless `exact`, one run that holds all that it touched. */
  runs: number[];
  exact: boolean;
}

/** A poll that has ended, and that no other value would have ended. */
export interface ExactWait {
  place: DevicePlace;
  address: number;
  bytes: number;
  value: bigint;
  /** As in a footprint. */
  block: number;
  offset: number;
}

export interface LatePoll extends ValueRange {
  instruction: number;
}

/** What one thread's part of a launch has touched from one time on. Its flags are read first, and then comes the fence. */
export interface Phase {
  type: "footprints";
  launch: number;
  from: number;
  time: number;
  footprints: Footprint[];
  fence?: FenceStep;
  waits?: ExactWait[];
  /** Its instruction ran only once in this phase. */
  late?: LatePoll;
  /** The blocks that it has said it would write to, and the time at which it first did. */
  writing?: { id: number; blocks: number[] };
}

/** A phase is about to write to a block, which the host may be polling. */
export interface FirstWrite {
  type: "first-write";
  launch: number;
  time: number;
  /** The phase's `from`, and its `writing.id`. */
  from: number;
  phase: number;
  block: number;
  signalsHost: boolean;
}

declare module "../../exec/launch.ts" {
  interface EngineEvents {
    footprints: Phase;
    firstWrite: FirstWrite;
  }
}
