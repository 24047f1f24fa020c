// A poll for "at least" that came late reads a value that vouches for more than it waited for. Had it come sooner, an earlier
// store would have ended it, and the wave would have gone on in the same way. So it follows only that store.
import { variantOf } from "../../exec/code-cache.ts";
import type { Workbench } from "../../exec/instrument.ts";
import { isComparedOnce } from "../../flow/load-uses.ts";
import { polls } from "./polling.ts";
import type { Rehearsals, Stage } from "./rehearsal.ts";

/** How far back a poll is tried, in values, and so in stores. */
const LONGEST_LAG = 32;
/** Trying lower values is slow, so an instruction gets only so many tries. */
const TRIES = 2048;

/** Any of these would have ended a poll. */
export interface ValueRange {
  least: number;
  most: number;
}

/** The stores before a flag's last, oldest first. All are from one writer, and each raised the value of the one before. */
export type Chain<Store> = readonly { value: number; store: Store }[];

export const extended = <Store>(chain: Chain<Store> | undefined, value: number, store: Store): Chain<Store> => [
  ...(chain?.slice(1 - LONGEST_LAG) ?? []),
  { value, store },
];

export const earliestIn = <Store>(chain: Chain<Store> | undefined, { least, most }: ValueRange): Store | undefined =>
  chain?.find(({ value }) => value >= least && value <= most)?.store;

export class LatePolls {
  /** By site. */
  private readonly triesLeft = new Map<number, number>();

  constructor(
    private readonly bench: Workbench,
    private readonly rehearsals: Rehearsals,
  ) {}

  isWorthTrying({ state, site }: Pick<Stage, "state" | "site">): boolean {
    if (!this.triesLeft.has(site.id)) {
      const code = variantOf(this.bench.arena, state.launch.image, state.waveSize, false);
      this.triesLeft.set(site.id, site.step.bytes >= 4 && isComparedOnce(code, site.offset) ? TRIES : 0);
    }
    return (this.triesLeft.get(site.id) as number) > 0;
  }

  /** For a poll that is about to read values up to `most`. Nothing unless a lower one would end it. */
  rangeOf(stage: Stage, most: number): ValueRange | undefined {
    if (!this.isWorthTrying(stage)) return undefined;
    const endsWith = (limit: number): boolean =>
      this.rehearsals.run(stage, (value) => Math.min(value, limit), 1).reread.size === 0;
    let least = most + 1;
    while (least > Math.max(0, most - LONGEST_LAG) && endsWith(least - 1)) least--;
    this.triesLeft.set(stage.site.id, (this.triesLeft.get(stage.site.id) as number) - (most + 2 - least));
    // A loop that is about to give up ends whatever it reads.
    return least < most && polls(this.rehearsals, stage) ? { least, most } : undefined;
  }
}
