import type { BadAccess, Launch, Region } from "../launch.ts";
import type { AccessServices } from "./contract.ts";
import type { Site } from "./site.ts";
import { Tallies, type Tally } from "./tallies.ts";

const FEW_REGIONS = 16;
const BUCKET_BYTES = 2 ** 16;

const holds = (region: Region, address: number): boolean => address >= region.low && address < region.high;

/** What one thread's access unit keeps for a launch, from its first turn to its end. */
export class LaunchState {
  /** Sent at the end of each turn. */
  readonly faults: Tallies;
  /** Likewise, unless `holdsCause`: an instrument holds an event back until `finish` that may be the better account. */
  readonly symptoms: Tallies;
  holdsCause = false;
  /** That have ended. */
  turns = 0;
  /** Loads of a last, partial dword, by address. They are bad unless an atomic has updated it, which leaves no tally. */
  readonly overhangs = new Map<number, Tally<BadAccess> | undefined>();
  recordsReads = true;
  refusedSite: Site | undefined;
  private readonly kept: unknown[] = [];
  private first: Region[] = [];
  private others: Map<number, Region[]> | undefined;
  /** Addresses with no region, so that a worker does not ask twice in a turn. */
  private misses: Set<number> | undefined;

  constructor(
    private readonly services: AccessServices,
    readonly launch: Launch,
    readonly waveSize: 32 | 64,
  ) {
    this.faults = new Tallies(services);
    this.symptoms = new Tallies(services);
  }

  /** What an instrument keeps for the launch, made when first asked for with this function. */
  own<Own>(make: (state: LaunchState) => Own): Own {
    const { kept } = this;
    const at = kept.indexOf(make);
    return kept[at >= 0 ? at + 1 : kept.push(make, make(this)) - 1] as Own;
  }

  regionAt(address: number): Region | undefined {
    for (const region of this.first) if (holds(region, address)) return region;
    const key = Math.floor(address / BUCKET_BYTES);
    const bucket = this.others?.get(key);
    const known = bucket?.find((region) => holds(region, address));
    if (known || address < 0 || !Number.isSafeInteger(address) || this.misses?.has(address)) return known;

    const region = this.services.resolve(address);
    if (!region) {
      this.misses ??= new Set();
      this.misses.add(address);
    } else if (this.first.length < FEW_REGIONS) this.first.push(region);
    else if (bucket) bucket.push(region);
    else {
      this.others ??= new Map();
      this.others.set(key, [region]);
    }
    return region;
  }

  endTurn(): void {
    this.misses = undefined;
    this.turns++;
    this.faults.flush();
    if (!this.holdsCause) this.symptoms.flush();
  }

  forgetRegions(): void {
    this.first = [];
    this.others = undefined;
  }
}
