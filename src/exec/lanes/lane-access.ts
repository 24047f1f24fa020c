import { sgprOffset } from "../../jit/layout.ts";
import type { AccessServices } from "../access/contract.ts";
import type { LaunchState } from "../access/launch-state.ts";
import { STAGED } from "../access/layout.ts";
import { accessKindOf, type Site } from "../access/site.ts";
import type { CountedEvent } from "../access/tallies.ts";
import type { BadAccess, DevicePlace } from "../launch.ts";
import { LaneData } from "./lane-data.ts";
import { LaneTarget } from "./lane-target.ts";
import type { Primitives } from "./primitives.ts";

/** The step that the slow path is carrying out, at one of its lanes. There is one such object, which keeps changing. */
export class LaneAccess extends LaneTarget {
  state!: LaunchState;
  site!: Site;
  wave = 0;
  lane = 0;
  /** An instrument has reported the address itself, and whatever it leads to would only repeat that. */
  astray = false;
  /** What is loaded or stored, or an atomic's operand; its second operand; and what it found in memory. */
  readonly data: LaneData;
  readonly compare: LaneData;
  readonly old: LaneData;

  constructor(
    private readonly services: AccessServices,
    primitives: Primitives,
  ) {
    super(services.arena, primitives);
    this.data = new LaneData(services.arena.i32, STAGED.data);
    this.compare = new LaneData(services.arena.i32, STAGED.compare);
    this.old = new LaneData(services.arena.i32, STAGED.old);
  }

  place(): DevicePlace {
    return this.services.placeOf(this.wave, this.site.offset, this.lane);
  }

  readonly asBad = (): BadAccess => {
    const { wave, lane, space, bytes } = this;
    const { step, region } = this.site;
    const hints: bigint[] = [];
    if (step.scalarBase !== undefined) {
      hints.push(this.services.arena.view.getBigUint64(wave + sgprOffset(step.scalarBase), true));
    }
    if (region && space === "global") hints.push(BigInt(region.low));
    const address = this.exact(step, wave, lane);
    const place = this.place();
    return { type: "bad-access", place, space, access: accessKindOf(step), address, bytes, threads: 0, hints };
  };

  /** Counts the lane's thread in this instruction's event of one variety. `describe` makes that, with no threads. */
  report(variety: string, describe: () => CountedEvent): void {
    this.state.faults.at(this.wave, this.site.offset, variety, describe).count(this.wave, this.lane);
  }

  /** For `Instrument.touch`: whether the step leaves other bytes there than it found. */
  changes(start: number, bytes: number): boolean {
    const { operation } = this.site.step;
    return operation !== "load" && !this.holds((operation === "store" ? this.data : this.old).address + start, bytes);
  }
}
