// Loads that a compiler has moved out of their `if` (flow/guards.ts). Only the waves that the source lets read are logged.
import type { LaunchState } from "../../exec/access/launch-state.ts";
import type { Site } from "../../exec/access/site.ts";
import type { Workbench } from "../../exec/instrument.ts";
import type { Launch } from "../../exec/launch.ts";
import { type Guard, guardOfLoad } from "../../flow/guards.ts";
import type { Line } from "../../flow/listing.ts";
import { GROUP, WAVE } from "../../jit/layout.ts";
import { instructionKey } from "../order/pollers.ts";
import { Rehearsals } from "../order/rehearsal.ts";
import { UNASKED } from "./log.ts";

/**
 * Asking is slow, so once a guard has let so many waves pass, and stopped none, its loads are logged as `UNASKED`. Should
 * one of those race, that is no error, and all later waves are asked.
 */
const TRIALS = 256;

export class GuardedLoads {
  private readonly rehearsals: Rehearsals;
  private readonly guards = new Map<number, Guard & { trialsLeft: number }>();

  constructor(private readonly bench: Workbench) {
    this.rehearsals = new Rehearsals(bench);
  }

  /** Returns whether any of the loads has a guard. */
  study(loads: readonly Line[], launch: Launch): boolean {
    for (const load of loads) {
      const guard = guardOfLoad(load);
      if (guard) this.guards.set(instructionKey(launch, load.offset), { ...guard, trialsLeft: TRIALS });
    }
    return loads.some(({ offset }) => this.has(launch, offset));
  }

  has(launch: Launch, offset: number): boolean {
    return this.guards.has(instructionKey(launch, offset));
  }

  askAlways(launch: Launch, offset: number): void {
    const guard = this.guards.get(instructionKey(launch, offset));
    if (guard) guard.trialsLeft = Infinity;
  }

  /** For a wave that is about to load: what to log as its site, or -1 for nothing. */
  siteToLog(state: LaunchState, site: Site, wave: number): number {
    const words = this.bench.arena.i32;
    const guard = this.guards.get(instructionKey(state.launch, site.offset));
    const isAlone = words[(words[(wave + WAVE.group) / 4] + GROUP.waveCount) / 4] === 1;
    if (!guard || isAlone) return site.id;
    if (guard.trialsLeft === 0) return site.id | UNASKED;
    const passes = this.rehearsals.passes({ state, site, wave, loaded: false, watched: [] }, guard);
    guard.trialsLeft = passes ? guard.trialsLeft - 1 : Infinity;
    return passes ? site.id : -1;
  }
}
