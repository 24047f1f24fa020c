// A poll for "at least" that came late reads a value that vouches for more than it waited for. Had it come sooner, an earlier
// store would have ended it. If all that the value decides is one comparison, which then has the same result in each lane, the
// wave would have gone on in the same way. So it follows only that store.
import { variantOf } from "../../exec/code-cache.ts";
import type { Workbench } from "../../exec/instrument.ts";
import { onlyComparisonOf } from "../../flow/comparisons.ts";
import { type Line, lineAt } from "../../flow/listing.ts";
import { registersOf } from "../../flow/registers.ts";
import { sgprOffset } from "../../jit/layout.ts";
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

interface Trial {
  comparison: Line;
  triesLeft: number;
}

export class LatePolls {
  /** By site. */
  private readonly trials = new Map<number, Trial | undefined>();

  constructor(
    private readonly bench: Workbench,
    private readonly rehearsals: Rehearsals,
  ) {}

  isWorthTrying({ state, site }: Pick<Stage, "state" | "site">): boolean {
    if (!this.trials.has(site.id)) {
      const load = lineAt(variantOf(this.bench.arena, state.launch.image, state.waveSize, false), site.offset) as Line;
      const comparison = site.step.bytes >= 4 ? onlyComparisonOf(load) : undefined;
      this.trials.set(site.id, comparison && { comparison, triesLeft: TRIES });
    }
    return (this.trials.get(site.id)?.triesLeft ?? 0) > 0;
  }

  /** For a poll that is about to read values up to `most`. Nothing unless a lower one would end it. */
  rangeOf(stage: Stage, most: number): ValueRange | undefined {
    if (!this.isWorthTrying(stage)) return undefined;
    const trial = this.trials.get(stage.site.id) as Trial;
    const actual = this.endingWith(most, stage, trial);
    let least = most;
    while (
      actual !== undefined &&
      least > Math.max(0, most - LONGEST_LAG) &&
      this.endingWith(least - 1, stage, trial) === actual
    )
      least--;
    // A loop that is about to give up ends whatever it reads.
    return least < most && polls(this.rehearsals, stage) ? { least, most } : undefined;
  }

  /** The comparison's mask of lanes, if the poll ends when no value is above the limit. A scalar one has no mask. */
  private endingWith(limit: number, stage: Stage, trial: Trial): string | undefined {
    const { offset, instruction } = trial.comparison;
    const mask = instruction.mnemonic.startsWith("v_") ? registersOf(trial.comparison).writes : [];
    let result: string | undefined;
    const noteResult = (next: number): boolean => {
      if (next === offset + instruction.size)
        result ??= mask.map((register) => this.bench.arena.i32[(stage.wave + sgprOffset(register)) / 4]).join();
      return false;
    };
    trial.triesLeft--;
    const { reread } = this.rehearsals.run(stage, (value) => Math.min(value, limit), 1, noteResult);
    return reread.size === 0 ? result : undefined;
  }
}
