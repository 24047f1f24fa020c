// Turns a fault that many threads repeat into one event a turn.
import { CALL_STACK_DEPTH, GROUP, WAVE } from "../../jit/layout.ts";
import type { BadAccess, UnwrittenUse } from "../launch.ts";
import type { AccessServices } from "./contract.ts";

type Counted = BadAccess | UnwrittenUse;

/** How many waves a tally remembers, so that a thread that repeats the fault in a loop counts once. */
const REMEMBERED_WAVES = 4096;

export class Tally<Event extends { threads: number }> {
  private readonly lanesByWave = new Map<number, Uint8Array>();
  private wave = -1;
  private lanes: Uint8Array = new Uint8Array(0);

  constructor(readonly event: Event) {}

  count(wave: number, lane: number): void {
    if (wave !== this.wave) {
      if (this.lanesByWave.size >= REMEMBERED_WAVES) this.lanesByWave.clear();
      this.wave = wave;
      this.lanes = this.lanesByWave.get(wave) ?? new Uint8Array(64);
      this.lanesByWave.set(wave, this.lanes);
    }
    this.event.threads += 1 - this.lanes[lane];
    this.lanes[lane] = 1;
  }
}

/** Tells the waves of one launch apart. */
export function waveNumber({ arena }: AccessServices, wave: number): number {
  const group = arena.i32[(wave + WAVE.group) / 4];
  return 32 * arena.view.getFloat64(group + GROUP.number, true) + arena.i32[(wave + WAVE.indexInGroup) / 4];
}

export class Tallies {
  private byPlace: Map<string, Tally<Counted>> | undefined;

  constructor(private readonly services: AccessServices) {}

  /** Counts a thread. `describe` is called for the first one of this `kind` at this instruction and caller. */
  add(kind: string, wave: number, offset: number, lane: number, describe: () => Counted): void {
    const words = this.services.arena.i32;
    const depth = Math.min(words[(wave + WAVE.callDepth) / 4], CALL_STACK_DEPTH);
    const place = `${kind} ${offset} ${depth > 0 ? words[(wave + WAVE.callStack) / 4 + depth - 1] : 0}`;
    this.byPlace ??= new Map();
    let tally = this.byPlace.get(place);
    if (!tally) {
      tally = new Tally(describe());
      this.byPlace.set(place, tally);
    }
    tally.count(waveNumber(this.services, wave), lane);
  }

  flush(): void {
    if (!this.byPlace) return;
    for (const { event } of this.byPlace.values()) {
      if (event.threads > 0) this.services.emit({ ...event });
      event.threads = 0;
    }
  }
}
