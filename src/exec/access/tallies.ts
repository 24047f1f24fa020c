// Turns a fault that many threads repeat into one event a turn.
import { CALL_STACK_DEPTH, GROUP, WAVE } from "../../jit/layout.ts";
import type { Arena } from "../arena.ts";
import type { EngineEvent } from "../launch.ts";
import type { AccessServices } from "./contract.ts";

export type CountedEvent = Extract<EngineEvent, { threads: number }>;

/** How many waves a tally remembers, so that a thread that repeats the fault in a loop counts once. */
const REMEMBERED_WAVES = 4096;

/** Tells the waves of one launch apart. */
function waveNumber({ i32: words, view }: Arena, wave: number): number {
  const group = words[(wave + WAVE.group) / 4];
  return 32 * view.getFloat64(group + GROUP.number, true) + words[(wave + WAVE.indexInGroup) / 4];
}

/** Where the wave's innermost call returns to, or 0. */
export function callerOf(words: Int32Array, wave: number): number {
  const depth = Math.min(words[(wave + WAVE.callDepth) / 4], CALL_STACK_DEPTH);
  return depth > 0 ? words[(wave + WAVE.callStack) / 4 + depth - 1] : 0;
}

export class Tally<Event extends { threads: number }> {
  private readonly lanesByWave = new Map<number, [low: number, high: number]>();
  private number = -1;
  private lanes = [0, 0];

  constructor(
    private readonly arena: Arena,
    readonly event: Event,
  ) {}

  count(wave: number, lane: number): void {
    const number = waveNumber(this.arena, wave);
    if (number !== this.number) {
      if (this.lanesByWave.size >= REMEMBERED_WAVES) this.lanesByWave.clear();
      const lanes = this.lanesByWave.get(number) ?? [0, 0];
      this.lanesByWave.set(number, lanes);
      this.lanes = lanes;
      this.number = number;
    }
    this.event.threads += ((this.lanes[lane >> 5] >>> lane) & 1) ^ 1;
    this.lanes[lane >> 5] |= 1 << lane;
  }
}

export class Tallies {
  /** In the order met. */
  private readonly all: Tally<CountedEvent>[] = [];
  private varieties: Map<string, Map<number, Tally<CountedEvent>>> | undefined;

  constructor(private readonly services: AccessServices) {}

  /** The tally for this instruction and caller. `describe` is called if it is new. */
  at(wave: number, offset: number, variety: string, describe: () => CountedEvent): Tally<CountedEvent> {
    const place = callerOf(this.services.arena.i32, wave) * 2 ** 26 + offset;
    let tally = this.varieties?.get(variety)?.get(place);
    if (!tally) {
      tally = new Tally(this.services.arena, describe());
      this.varieties ??= new Map();
      this.varieties.set(variety, (this.varieties.get(variety) ?? new Map()).set(place, tally));
      this.all.push(tally);
    }
    return tally;
  }

  flush(): void {
    for (const { event } of this.all) {
      if (event.threads > 0) this.services.emit({ ...event });
      event.threads = 0;
    }
  }
}
