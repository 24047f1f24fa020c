// What kernels tell the main thread.
import type { DevicePlace, Space } from "../../exec/launch.ts";

export const ORIGINS_FOR_EACH_LOAD = 1 + 64 * 4;

/** A load has brought bits that nobody wrote into registers, which is no error yet. */
export interface UnwrittenLoad {
  type: "unwritten-load";
  place: DevicePlace;
  /** For a shuffle "lanes", and then an address is a lane's number. */
  space: Space | "lanes";
  /**
   * `origin - n` names the byte at `addresses[n]`, so that where origins merge the lowest lane's wins. The last of its
   * `ORIGINS_FOR_EACH_LOAD` stands for what the instruction loads from this block later on.
   */
  origin: number;
  addresses: number[];
}

/** Unwritten bits have decided something, or a result computed from them was stored where the host can read it. */
export interface UnwrittenUse {
  type: "unwritten-use";
  place: DevicePlace;
  use: "address" | "branch" | "host-visible";
  origin: number;
  threads: number;
}

declare module "../../exec/launch.ts" {
  interface EngineEvents {
    unwrittenLoad: UnwrittenLoad;
    unwrittenUse: UnwrittenUse;
  }
}
