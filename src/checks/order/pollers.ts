// Tells a plain load that polls for another wave's write from one that races with it.
import type { LaunchState } from "../../exec/access/launch-state.ts";
import { callerOf } from "../../exec/access/tallies.ts";
import type { Workbench } from "../../exec/instrument.ts";
import type { Launch } from "../../exec/launch.ts";
import type { Line, Listing } from "../../flow/listing.ts";
import { mayDecide, mayPoll } from "../../flow/polls.ts";
import { LatePolls } from "./late-polls.ts";
import { polls } from "./polling.ts";
import { Rehearsals, type Stage } from "./rehearsal.ts";

export const instructionKey = ({ image }: Launch, offset: number): number => image.codeId * 2 ** 32 + offset;

/** For `LaunchState.own`. The `lds` check learns this, and the `races` check needs it. */
export const ldsFlagUse = (_: LaunchState): { seen: boolean } => ({ seen: false });

export class Pollers {
  readonly late: LatePolls;
  private readonly rehearsals: Rehearsals;
  private readonly candidates = new Set<number>();
  private readonly codeWithCandidates = new Set<number>();
  private readonly confirmed = new Set<number>();
  /** One instruction can poll for one caller and race for another. */
  private readonly verdicts = new Map<string, boolean>();

  constructor(private readonly bench: Workbench) {
    this.rehearsals = new Rehearsals(bench);
    this.late = new LatePolls(bench, this.rehearsals);
  }

  /** Returns whether any of the loads may poll. A loop's first read may stand before it, or in a function that it calls. */
  study(loads: readonly Line[], code: Listing, launch: Launch, isKernel: boolean): boolean {
    const isFlat = ({ accesses }: Line): boolean => accesses[0].space === "flat";
    const near = loads.some((line) => mayPoll(line, code)) ? loads : isKernel ? [] : loads.filter(isFlat);
    const candidates = near.filter(mayDecide);
    for (const { offset } of candidates) this.candidates.add(instructionKey(launch, offset));
    if (candidates.length > 0) this.codeWithCandidates.add(launch.image.codeId);
    return candidates.length > 0;
  }

  anyMayPoll({ image }: Launch): boolean {
    return this.codeWithCandidates.has(image.codeId);
  }

  mayPoll(launch: Launch, offset: number): boolean {
    return this.candidates.has(instructionKey(launch, offset));
  }

  hasPolled(launch: Launch, offset: number): boolean {
    return this.confirmed.has(instructionKey(launch, offset));
  }

  polls(stage: Stage): boolean {
    const { state, site, wave } = stage;
    if (!this.mayPoll(state.launch, site.offset)) return false;
    const instruction = instructionKey(state.launch, site.offset);
    const key = `${instruction} ${callerOf(this.bench.arena.i32, wave)}`;
    let verdict = this.verdicts.get(key);
    if (verdict === undefined) {
      verdict = polls(this.rehearsals, stage);
      this.rehearsals.forget(stage);
      this.verdicts.set(key, verdict);
    }
    if (verdict) this.confirmed.add(instruction);
    return verdict;
  }
}
