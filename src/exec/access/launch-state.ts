import { threadCount } from "../grid.ts";
import type { BadAccess, Launch, Region } from "../launch.ts";
import type { AccessServices } from "./contract.ts";
import { Recorders } from "./footprints.ts";
import type { Site } from "./site.ts";
import { Tallies, type Tally } from "./tallies.ts";

const FEW_REGIONS = 16;
const BUCKET_BYTES = 2 ** 16;

const holds = (region: Region, address: number): boolean => address >= region.low && address < region.high;

/** What one thread's access unit keeps for a launch, from its first turn to its end. */
export class LaunchState {
  readonly recorders: Recorders;
  readonly badAccesses: Tallies;
  readonly unwrittenUses: Tallies;
  /** Loads of a last, partial dword, by address. They are bad unless an atomic has updated it, which leaves no tally. */
  readonly overhangs = new Map<number, Tally<BadAccess> | undefined>();
  recordsReads = true;
  excusedOrigins: Set<number> | undefined;
  refusedSite: Site | undefined;
  private first: Region[] = [];
  private others: Map<number, Region[]> | undefined;
  /** Addresses with no region, so that a worker does not ask twice in a turn. */
  private misses: Set<number> | undefined;

  constructor(
    private readonly services: AccessServices,
    readonly launch: Launch,
    readonly waveSize: 32 | 64,
  ) {
    this.recorders = new Recorders(services.arena, threadCount(launch));
    this.badAccesses = new Tallies(services);
    this.unwrittenUses = new Tallies(services);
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
    this.badAccesses.flush();
  }

  forgetRegions(): void {
    this.first = [];
    this.others = undefined;
  }
}
