// Moves a site that keeps meeting unwritten bits from the slow path to a routine that moves them: see mover-code.ts.
import { setLong } from "../../exec/access/layout.ts";
import type { Site } from "../../exec/access/site.ts";
import type { Workbench } from "../../exec/instrument.ts";
import type { SiteRoutine } from "../../exec/routines/shape.ts";
import { isAtomic } from "../../isa/step.ts";
import { WAVE } from "../../jit/layout.ts";
import { SHARED_WORD } from "../tables.ts";
import { MOVER, WRITTEN_LDS } from "./layout.ts";

/** Compiling a mover costs about as much as this many dwords do in the slow path. */
const DWORDS_BEFORE_COMPILING = 2048;

/** Where the slow path has last met unwritten bits for a site. */
export interface MoverRange {
  /** Arena offsets that have a shadow, and for a load, that the host is known not to have stored to. */
  low: number;
  high: number;
  /** What later loads here share, or 0 while each gets origins of its own. */
  origin: number;
}

export class Movers {
  /** They last for one turn, as does what is known of the host's stores. */
  private readonly ranges = new Map<Site, MoverRange>();
  private readonly dwordsSeen: number[] = [];
  private readonly compiled = new Map<Site, SiteRoutine>();
  private busy = false;

  constructor(private readonly bench: Workbench) {}

  /** After the slow path has moved unwritten bits in so many dwords. */
  allow(site: Site, range: MoverRange, dwords: number): void {
    const { step, id } = site;
    if (step.bytes % 4 !== 0 || step.coherent || isAtomic(step) || step.space === "scalar") return;
    this.dwordsSeen[id] = (this.dwordsSeen[id] ?? 0) + dwords;
    if (this.dwordsSeen[id] >= DWORDS_BEFORE_COMPILING) this.ranges.set(site, range);
  }

  endTurn(): void {
    if (this.ranges.size > 0) this.ranges.clear();
  }

  /** False if the lanes are the slow path's, as are those that a mover hands back. */
  serve(site: Site, wave: number, waveSize: 32 | 64, lanesLow: number, lanesHigh: number): boolean {
    const range = this.busy ? undefined : this.ranges.get(site);
    if (!range) return false;
    const words = this.bench.arena.i32;
    const mover = this.compiled.get(site) ?? this.bench.shadowMover(site, waveSize);
    this.compiled.set(site, mover);
    setLong(words, MOVER.low, range.low);
    setLong(words, MOVER.high, range.high);
    words[MOVER.origin / 4] = range.origin;
    if (site.step.operation === "store") {
      if (!words[(wave + WAVE.tracking) / 4]) return false;
      if (range.low === 0) words[(words[(wave + WAVE.group) / 4] + WRITTEN_LDS) / 4] = 0;
      else Atomics.add(words, SHARED_WORD.unwrittenEpoch / 4, 1);
    }
    this.bench.startTracking(wave);
    this.busy = true;
    mover(wave, lanesLow, lanesHigh);
    this.busy = false;
    return true;
  }
}
