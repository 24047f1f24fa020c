// A word's use as a flag may show only after its race, so races are held until their launch ends.
import type { LaunchState } from "../../exec/access/launch-state.ts";
import type { Site } from "../../exec/access/site.ts";
import type { Tally } from "../../exec/access/tallies.ts";
import type { MachineCode } from "../../flow/listing.ts";
import { mayLeadTo, usesOfLoad } from "../../flow/load-uses.ts";
import type { DataRace } from "../order/data-race.ts";
import type { Pollers } from "../order/pollers.ts";

/** What could make a race none. */
export const DOUBT = { none: 0, guard: 1, flag: 2, count: 3 };

/** A thread may skip one of these when an old value shows that it would change nothing. */
const SKIPPABLE = /^([suf]m(in|ax)|and|or)$/;

type Sites = readonly [Site, Site];

export const heldRacesOf = (state: LaunchState): HeldRaces => state.own(newHeldRaces);
const newHeldRaces = (state: LaunchState): HeldRaces => new HeldRaces(state);

class HeldRaces {
  /** By the two instructions and the doubt. */
  private readonly held = new Map<number, { tally: Tally<DataRace>; sites: Sites }>();

  constructor(private readonly state: LaunchState) {}

  tallyOf(sites: Sites, doubt: number, make: () => Tally<DataRace>): Tally<DataRace> {
    const key = (sites[0].id * 2 ** 26 + sites[1].id) * DOUBT.count + doubt;
    const race = this.held.get(key) ?? { tally: make(), sites };
    this.held.set(key, race);
    return race.tally;
  }

  forgetWord(address: number): void {
    for (const [key, { tally }] of this.held) if (tally.event.address >> 2 === address >> 2) this.held.delete(key);
  }

  /** Those that are to be reported, once the launch has ended. */
  *verdicts(code: MachineCode, pollers: Pollers): Generator<DataRace> {
    for (const [key, { tally, sites }] of this.held) {
      const doubt = key % DOUBT.count;
      if (doubt !== DOUBT.none && this.held.has(key - doubt)) continue;
      const at = sites.findIndex(({ step }) => step.operation === "load");
      const load = at < 0 ? undefined : this.judgeLoad(code, pollers, sites[at], sites[1 - at]);
      if (!load?.isHarmless) yield { ...tally.event, steers: load?.steers ?? false };
    }
  }

  /**
   * Compilers move a load of a variable out of its `if`, so that waves read it which the source does not let. And a relaxed
   * atomic load, which starts a compare-and-swap loop or decides whether an atomic is needed, is a plain instruction in LDS.
   */
  private judgeLoad(code: MachineCode, pollers: Pollers, { offset }: Site, other: Site) {
    const { compared, onlySelected } = usesOfLoad(code, offset);
    const { operation } = other.step;
    const mayPrepare = operation.endsWith("cmpswap") || (compared && SKIPPABLE.test(operation));
    const prepares = mayPrepare && mayLeadTo(code, offset, other.offset);
    return { isHarmless: prepares || onlySelected || pollers.hasPolled(this.state.launch, offset), steers: compared };
  }
}
