// What kernels tell the main thread.
import type { AccessKind, DevicePlace } from "../../exec/launch.ts";

/** Two waves of a launch have touched the same bytes, and nothing orders them. */
export interface DataRace {
  type: "data-race";
  place: DevicePlace;
  space: "global" | "lds";
  /** For LDS, an offset in the segment. */
  address: number;
  access: AccessKind;
  threads: number;
  /** `stack` has at most one caller, and `group` counts x fastest. */
  earlier: { stack: number[]; access: AccessKind; group: number; wave: number };
  /** A flag leads from the earlier access to this one, but neither group has executed a fence in between. */
  unfenced: boolean;
}

declare module "../../exec/launch.ts" {
  interface EngineEvents {
    dataRace: DataRace;
  }
}
