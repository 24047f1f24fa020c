// Moves a site that keeps meeting unwritten bits from the slow path to the routine in routines/carry.ts.

import { isAtomic } from "../../isa/step.ts";
import { WAVE } from "../../jit/layout.ts";
import type { Carrier, Library } from "../routines/library.ts";
import type { AccessServices } from "./contract.ts";
import { CARRY, GROUP_STATE, setLong } from "./layout.ts";
import type { Site } from "./site.ts";
import { SHARED_WORD } from "./tables.ts";

/** Compiling a carrier costs about as much as this many dwords do in the slow path. */
const DWORDS_BEFORE_COMPILING = 2048;

/** Where the slow path has last met unwritten bits for a site. */
export interface Permit {
  /** Arena offsets that have a shadow, and for a load, that the host is known not to have stored to. */
  low: number;
  high: number;
  /** What later loads here share, or 0 while each gets origins of its own. */
  origin: number;
}

export class Carriers {
  /** They last for one turn, as does what is known of the host's stores. */
  private readonly permits = new Map<Site, Permit>();
  private readonly dwordsSeen: number[] = [];
  private readonly compiled = new Map<Site, Carrier>();
  private busy = false;

  constructor(
    private readonly services: AccessServices,
    private readonly library: Library,
  ) {}

  /** After the slow path has moved unwritten bits in so many dwords. */
  permit(site: Site, permit: Permit, dwords: number): void {
    const { step, id } = site;
    if (step.bytes % 4 !== 0 || step.coherent || isAtomic(step) || step.space === "scalar") return;
    this.dwordsSeen[id] = (this.dwordsSeen[id] ?? 0) + dwords;
    if (this.dwordsSeen[id] >= DWORDS_BEFORE_COMPILING) this.permits.set(site, permit);
  }

  endTurn(): void {
    if (this.permits.size > 0) this.permits.clear();
  }

  /** False if the lanes are the slow path's, as are those that a carrier hands back. */
  serve(site: Site, wave: number, waveSize: 32 | 64, lanesLow: number, lanesHigh: number): boolean {
    const permit = this.busy ? undefined : this.permits.get(site);
    if (!permit) return false;
    const words = this.services.arena.i32;
    const carrier = this.compiled.get(site) ?? this.library.carrier(site, waveSize);
    this.compiled.set(site, carrier);
    setLong(words, CARRY.low, permit.low);
    setLong(words, CARRY.high, permit.high);
    words[CARRY.origin / 4] = permit.origin;
    if (site.step.operation === "store") {
      if (!words[(wave + WAVE.tracking) / 4]) return false;
      if (permit.low === 0) words[(words[(wave + WAVE.group) / 4] + GROUP_STATE.ldsWritten) / 4] = 0;
      else Atomics.add(words, SHARED_WORD.unwrittenEpoch / 4, 1);
    }
    this.services.startTracking(wave);
    this.busy = true;
    carrier(wave, lanesLow, lanesHigh);
    this.busy = false;
    return true;
  }
}
