// Finds out which coherent loads poll, and tells of the polls that only one value ends, and of those that came late.
import type { LaunchState } from "../../exec/access/launch-state.ts";
import { STAGED } from "../../exec/access/layout.ts";
import type { Site } from "../../exec/access/site.ts";
import { callerOf } from "../../exec/access/tallies.ts";
import type { Workbench } from "../../exec/instrument.ts";
import { activeLanes, LaneData } from "../../exec/lanes/lane-data.ts";
import { LaneTarget } from "../../exec/lanes/lane-target.ts";
import type { Region } from "../../exec/launch.ts";
import { LatePolls } from "../order/late-polls.ts";
import { needsExactValue, polls, UNCHANGED } from "../order/polling.ts";
import { Rehearsals, type Stage, type Watched } from "../order/rehearsal.ts";
import type { Phases } from "./phases.ts";

/** Enough to tell a wave that goes on from one that goes round. */
const FEW_READS = 3;

interface Reading extends Watched {
  region: Region;
  low: number;
  high: number;
}

export class Polls {
  private readonly rehearsals: Rehearsals;
  private readonly latePolls: LatePolls;
  private readonly target: LaneTarget;
  private readonly data: LaneData;
  /** By site: those that have been seen to poll, and by caller too, whether only one value will do. */
  private readonly confirmed = new Set<number>();
  private readonly exact = new Map<number, boolean>();
  /** By wave, a hash of what it last read in vain. */
  private readonly inVain = new Map<number, number>();

  constructor(private readonly bench: Workbench) {
    this.rehearsals = new Rehearsals(bench);
    this.latePolls = new LatePolls(bench, this.rehearsals);
    this.target = new LaneTarget(bench.arena, bench.primitives);
    this.data = new LaneData(bench.arena.i32, STAGED.data);
  }

  isPoll({ id }: Site): boolean {
    return this.confirmed.has(id);
  }

  beforeLoad(state: LaunchState, phases: Phases, site: Site, wave: number): void {
    const key = site.id * 2 ** 30 + callerOf(this.bench.arena.i32, wave) / 4;
    phases.endLatePoll();
    if (this.isSettled(key, { state, site })) return;
    const watched = this.readings(state, phases, site, wave);
    let hash = key | 0;
    for (const { start, low, high } of watched) hash = Math.imul(Math.imul(hash ^ start, 31) ^ low, 65599) ^ high;
    if (watched.length === 0 || this.inVain.get(wave) === hash) return;

    const stage = { state, site, wave, loaded: false, watched };
    const { reread, keepsReading } = this.rehearsals.run(stage, UNCHANGED, FEW_READS);
    const ended = watched.filter(({ start }) => !reread.has(start));
    if (keepsReading) this.inVain.set(wave, hash);
    else this.inVain.delete(wave);
    if (!this.isPoll(site) && !this.exact.has(key) && polls(this.rehearsals, stage)) {
      this.confirmed.add(site.id);
      this.bench.windows.closeAll();
    }
    if (!this.isPoll(site)) this.exact.set(key, false);
    else if (ended.length > 0 && !this.exact.has(key)) {
      this.exact.set(key, needsExactValue(this.rehearsals, { ...stage, watched: ended }));
    }
    if (this.exact.get(key) === false) this.tellIfLate(phases, stage, watched);
    if (this.isSettled(key, stage)) this.rehearsals.forget(stage);
    if (!this.exact.get(key)) return;
    for (const { lane, start, region, low, high } of ended) {
      const [place, { bytes }] = [this.bench.placeOf(wave, site.offset, lane), site.step];
      const offset = region.offset - region.blockOffset + start - region.low;
      const value = (BigInt(high >>> 0) << 32n) | BigInt(low >>> 0);
      phases.waited(region, { place, address: start, bytes, value, block: region.block, offset });
    }
  }

  private isSettled(key: number, stage: Pick<Stage, "state" | "site">): boolean {
    return this.exact.get(key) === false && !this.latePolls.isWorthTrying(stage);
  }

  private tellIfLate(phases: Phases, stage: Stage, readings: readonly Reading[]): void {
    const isCount = ({ low, high }: Reading): boolean => low >= 0 && high === 0;
    const most = readings.every(isCount) ? Math.max(...readings.map(({ low }) => low)) : 0;
    const range = this.latePolls.rangeOf(stage, most);
    if (range) phases.polledLate(readings[0].region, { instruction: stage.site.offset, ...range });
  }

  /** One for each word that is about to be read, unless the launch keeps it to itself. */
  private readings(state: LaunchState, phases: Phases, { step }: Site, wave: number): Reading[] {
    const { target, data } = this;
    const readings: Reading[] = [];
    for (const lane of step.space === "scalar" ? [0] : activeLanes(this.bench.arena.i32, wave, state.waveSize)) {
      if (target.locate(step, wave, lane, state.waveSize) || target.space !== "global") continue;
      if (target.address === readings.at(-1)?.start || !target.translate(state, step, wave, lane)) continue;
      const region = target.region as Region;
      if (region.internal || region.remotePid !== undefined) break;
      if (!region.hostVisible && phases.owns(region)) break;
      data.clear(2);
      target.copy(true, data.address, target.bytes);
      readings.push({ lane, space: "global", start: target.address, region, low: data.value(0), high: data.value(1) });
    }
    return readings;
  }
}
