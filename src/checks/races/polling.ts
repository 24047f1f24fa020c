// Tells a polling load from a racing one. In LDS, and on some targets everywhere, an atomic load is a plain load
// instruction, and the flag may be set before its first read. So the wave is run ahead on a copy of its state, as if it
// had read other values, to see whether any of them would keep it reading the same word.

import type { AccessServices } from "../../exec/access/contract.ts";
import type { LaunchState } from "../../exec/access/launch-state.ts";
import { STAGED } from "../../exec/access/layout.ts";
import { privateRowsBytes, type Site, wordsOf } from "../../exec/access/site.ts";
import { LaneData } from "../../exec/lanes/lane-data.ts";
import { LaneTarget } from "../../exec/lanes/lane-target.ts";
import type { Primitives } from "../../exec/lanes/primitives.ts";
import type { Space } from "../../exec/launch.ts";
import type { Stepper } from "../../exec/survey/stepper.ts";
import { EXEC } from "../../isa/registers.ts";
import { isAtomic, type MemoryStep } from "../../isa/step.ts";
import { FIXED, sgprOffset, WAVE } from "../../jit/layout.ts";

export interface Watched {
  lane: number;
  space: Space;
  /** Where the lane's access starts. */
  start: number;
}

type Guess = (value: number) => number;

/** Far guesses come first. They show a loop that follows links, which a near one can turn into a cycle. */
const FAR_CHANGE = 2 ** 20;
/** What a flag may have held before it held `value`. */
const GUESSES: Guess[] = [
  ...[FAR_CHANGE, 2 * FAR_CHANGE, -FAR_CHANGE, -1, 1, 0].map((change) => (value: number) => value + change),
  () => 0,
  () => -1,
];
const READS_THAT_MAKE_A_POLL = 64;
const MAX_STEPS_BETWEEN_READS = 400;
/** A loop that walks through memory is a search or a sum. */
const MAX_OTHER_ADDRESSES = 8;
const POLLS = -1;

const keyOf = ({ launch }: LaunchState, { offset }: Site): number => launch.image.codeId * 2 ** 32 + offset;

/** One run ahead, which loads as usual but stores to private memory alone. */
class Rehearsal {
  /** Where the suspected instruction read next. */
  nextAddress = Number.NaN;
  private reads = 0;
  private readonly otherAddresses = new Set<number>();

  constructor(
    private readonly words: Int32Array,
    private readonly target: LaneTarget,
    private readonly data: LaneData,
    private readonly state: LaunchState,
    private readonly wave: number,
    private readonly watched: readonly Watched[],
    private readonly guess: Guess,
  ) {}

  keepsReading({ step, after }: Site, stepper: Stepper): boolean {
    const { words, wave } = this;
    words[(wave + WAVE.tracking) / 4] = 0;
    words[(wave + WAVE.position) / 4] = after;
    for (const lane of new Set(this.watched.map((it) => it.lane))) {
      this.data.fromRegisters(step, step.result as number, wave, lane);
      this.deliver(step, lane, true);
    }
    for (let left = MAX_STEPS_BETWEEN_READS; left > 0 && this.reads < READS_THAT_MAKE_A_POLL; left--) {
      const next = stepper.peek(wave);
      if (!next || next.step?.kind === "barrier") return false;
      if (next.step?.kind !== "memory") {
        if (!stepper.take(wave, next)) return false;
        continue;
      }
      const before = this.reads;
      const goesOn = this.access(next.step);
      if (next.after === after) this.nextAddress ||= this.target.address;
      if (!goesOn) return false;
      words[(wave + WAVE.position) / 4] = next.after;
      if (this.reads > before) left = MAX_STEPS_BETWEEN_READS;
    }
    return this.reads >= READS_THAT_MAKE_A_POLL;
  }

  /** False if the step is no part of a wait. */
  private access(step: MemoryStep): boolean {
    const { words, wave, target, data, state } = this;
    const loads = step.operation === "load";
    let other: number | undefined;
    let readsAgain = false;
    for (let lane = 0; lane < (step.space === "scalar" ? 1 : state.waveSize); lane++) {
      if (step.space !== "scalar" && !((words[(wave + sgprOffset(EXEC + (lane >> 5))) / 4] >>> lane) & 1)) continue;
      if (isAtomic(step) || target.locate(step, wave, lane, state.waveSize)) return false;
      if (!target.translate(state, step, wave, lane) || (!loads && target.space !== "private")) return false;
      if (loads) data.clear(wordsOf(step));
      else data.fromRegisters(step, step.data as number, wave, lane);
      if (target.region?.remotePid === undefined) target.copy(loads, data.address, target.bytes);
      if (!loads) continue;
      const isWatched = this.watched.some(({ space, start }) => space === target.space && start === target.address);
      if (!isWatched && target.space !== "private") other ??= target.address;
      readsAgain ||= isWatched;
      this.deliver(step, lane, isWatched);
    }
    if (readsAgain) this.reads++;
    else if (other !== undefined) this.otherAddresses.add(other);
    return this.otherAddresses.size <= MAX_OTHER_ADDRESSES;
  }

  private deliver(step: MemoryStep, lane: number, guessed: boolean): void {
    const { data, words } = this;
    for (let word = 0; guessed && word < wordsOf(step); word++)
      words[data.address / 4 + word] = this.guess(data.value(word));
    data.toRegisters(step, step.result as number, this.wave, lane);
  }
}

export class PollingProbe {
  /** By code and instruction: `POLLS`, or how often it has been suspected. */
  private readonly verdicts = new Map<number, number>();
  private readonly target: LaneTarget;
  private readonly data: LaneData;

  constructor(
    private readonly services: AccessServices,
    primitives: Primitives,
  ) {
    this.target = new LaneTarget(services.arena, primitives);
    this.data = new LaneData(services.arena.i32, STAGED.data);
  }

  isKnownToPoll(state: LaunchState, site: Site): boolean {
    return this.verdicts.get(keyOf(state, site)) === POLLS;
  }

  /** For a load that the wave has just carried out. */
  polls(state: LaunchState, site: Site, wave: number, watched: readonly Watched[]): boolean {
    const suspicions = this.verdicts.get(keyOf(state, site)) ?? 0;
    if (suspicions === POLLS) return true;
    this.verdicts.set(keyOf(state, site), suspicions + 1);
    // One instruction can poll for one caller and race for another, so it is tried again, ever more seldom.
    if (suspicions > 1 && Math.log2(suspicions) % 3 !== 0) return false;
    const { u8, i32: words } = this.services.arena;
    const { stepper, waveBytes } = this.services.singleStepping();
    const saved = [
      [wave, waveBytes],
      [words[(wave + WAVE.private) / 4], privateRowsBytes(state.launch, state.waveSize)],
      [0, FIXED.laneMasks],
    ].map(([start, bytes]) => ({ start, bytes: u8.slice(start, start + bytes) }));
    let [polls, lastAddress] = [false, Number.NaN];
    for (const guess of GUESSES) {
      const rehearsal = new Rehearsal(words, this.target, this.data, state, wave, watched, guess);
      polls = rehearsal.keepsReading(site, stepper);
      for (const { start, bytes } of saved) u8.set(bytes, start);
      const followsLinks = guess === GUESSES[1] && Math.abs(rehearsal.nextAddress - lastAddress) >= FAR_CHANGE;
      if (polls || followsLinks) break;
      lastAddress = rehearsal.nextAddress;
    }
    if (polls) this.verdicts.set(keyOf(state, site), POLLS);
    return polls;
  }
}
