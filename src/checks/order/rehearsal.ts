// Runs a wave ahead from a load, as if it had read other values, and then puts it back. A rehearsal loads as usual, but
// stores to private memory alone, and ends at whatever is no part of a wait.
import type { LaunchState } from "../../exec/access/launch-state.ts";
import { STAGED } from "../../exec/access/layout.ts";
import { privateRowsBytes, type Site, wordsOf } from "../../exec/access/site.ts";
import type { Workbench } from "../../exec/instrument.ts";
import { activeLanes, LaneData } from "../../exec/lanes/lane-data.ts";
import { LaneTarget } from "../../exec/lanes/lane-target.ts";
import type { Space } from "../../exec/launch.ts";
import type { Stepper } from "../../exec/survey/stepper.ts";
import type { Guard } from "../../flow/guards.ts";
import { mayShareValue } from "../../flow/polls.ts";
import { EXEC } from "../../isa/registers.ts";
import { isAtomic, type MemoryStep } from "../../isa/step.ts";
import { FIXED, sgprOffset, WAVE } from "../../jit/layout.ts";

export interface Watched {
  lane: number;
  space: Space;
  /** Where the lane's access starts. */
  start: number;
}

/** Changes each word that is read at a watched address. */
export type Guess = (value: number) => number;

/** Sees the wave before each instruction, by its offset. */
type Stop = (offset: number) => boolean;

const MAX_STEPS_BETWEEN_READS = 400;
/** A loop that walks through memory is a search or a sum. */
const MAX_OTHER_ADDRESSES = 8;

export interface Outcome {
  /** It read the watched addresses as often as was asked. */
  keepsReading: boolean;
  /** Those that it read again at all. */
  reread: Set<number>;
  /** Where the same instruction read next. */
  nextAddress: number;
}

/** A wave at a load, which it has carried out if `loaded`. */
export interface Stage {
  state: LaunchState;
  site: Site;
  wave: number;
  loaded: boolean;
  watched: readonly Watched[];
}

export class Rehearsals {
  private readonly words: Int32Array;
  private readonly target: LaneTarget;
  private readonly data: LaneData;
  /** By site and by where its code lies. */
  private readonly steppers = new Map<string, Stepper>();
  /** What a rehearsal may change. The copies are used again, since making them costs more than most rehearsals. */
  private readonly copies: Int32Array[] = [];

  constructor(private readonly bench: Workbench) {
    this.words = bench.arena.i32;
    this.target = new LaneTarget(bench.arena, bench.primitives);
    this.data = new LaneData(this.words, STAGED.data);
  }

  /** Keep the compiled steps only for a site that will be rehearsed often. */
  forget({ state, site }: Stage): void {
    this.steppers.delete(`${site.id} ${state.launch.image.arenaOffset}`);
  }

  /** Runs up to the instruction that joins a load's test with another, to see whether the load counts for any lane. */
  passes(stage: Stage, { offset, mask, countsIfSet }: Guard): boolean {
    const scalar = (register: number): number => this.words[(stage.wave + sgprOffset(register)) / 4];
    const countsIn = (half: number): boolean =>
      (scalar(EXEC + half) & (countsIfSet ? scalar(mask + half) : ~scalar(mask + half))) !== 0;
    let counts = true;
    this.run(
      stage,
      (value) => value,
      1,
      (next) => {
        if (next === offset) counts = countsIn(0) || (stage.state.waveSize === 64 && countsIn(1));
        return next === offset;
      },
    );
    return counts;
  }

  run(stage: Stage, guess: Guess, reads: number, stopsAt?: Stop): Outcome {
    const { words, bench } = this;
    const { state, site, wave } = stage;
    const key = `${site.id} ${state.launch.image.arenaOffset}`;
    const { stepper, waveBytes } = bench.singleStepping();
    if (!this.steppers.has(key)) this.steppers.set(key, stepper);
    const saved = [
      [wave, waveBytes],
      [words[(wave + WAVE.private) / 4], privateRowsBytes(state.launch, state.waveSize)],
      [0, FIXED.laneMasks],
    ].map(([start, bytes], part) => ({ start, copy: this.save(part, words.subarray(start / 4, (start + bytes) / 4)) }));
    const outcome = this.play(stage, guess, reads, this.steppers.get(key) as Stepper, stopsAt);
    for (const { start, copy } of saved) words.set(copy, start / 4);
    return outcome;
  }

  private save(part: number, words: Int32Array): Int32Array {
    if (this.copies[part]?.length !== words.length) this.copies[part] = new Int32Array(words.length);
    this.copies[part].set(words);
    return this.copies[part];
  }

  private play(stage: Stage, guess: Guess, wanted: number, stepper: Stepper, stopsAt?: Stop): Outcome {
    const { words } = this;
    const { site, wave } = stage;
    const outcome = { keepsReading: false, reread: new Set<number>(), nextAddress: Number.NaN };
    words[(wave + WAVE.tracking) / 4] = 0;
    words[(wave + WAVE.position) / 4] = site.after;
    if (!stage.loaded && !this.access(stage, site.step, guess)) return outcome;
    for (const lane of new Set(stage.loaded ? stage.watched.map((it) => it.lane) : [])) {
      this.data.fromRegisters(site.step, site.step.result as number, wave, lane);
      this.deliver(site.step, wave, lane, guess);
    }
    const others = new Set<number>();
    let isLdsStale = false;
    for (let reads = 0, left = MAX_STEPS_BETWEEN_READS; left > 0 && !outcome.keepsReading; left--) {
      const next = stepper.peek(wave);
      if (!next || next.step?.kind === "barrier" || stopsAt?.(next.offset)) break;
      if (next.step?.kind === "memory" && mayShareValue(site.step, next.step)) isLdsStale = true;
      else if (next.step?.kind === "memory") {
        if (isLdsStale && ["lds", "flat"].includes(next.step.space)) break;
        const read = this.access(stage, next.step, guess);
        if (next.after === site.after) outcome.nextAddress ||= this.target.address;
        if (read?.watched.length === 0 && read.other !== undefined) others.add(read.other);
        if (!read || others.size > MAX_OTHER_ADDRESSES) break;
        for (const address of read.watched) outcome.reread.add(address);
        if (read.watched.length > 0) [left, outcome.keepsReading] = [MAX_STEPS_BETWEEN_READS, ++reads >= wanted];
      } else if (next.step?.kind !== "fence") {
        if (stepper.take(wave, next)) continue;
        break;
      }
      words[(wave + WAVE.position) / 4] = next.after;
    }
    return outcome;
  }

  /** The watched addresses that the step reads, and one other. Nothing if it is no part of a wait. */
  private access({ state, wave, watched }: Stage, step: MemoryStep, guess: Guess) {
    const { target, data } = this;
    const loads = step.operation === "load";
    const read = { watched: [] as number[], other: undefined as number | undefined };
    for (const lane of step.space === "scalar" ? [0] : activeLanes(this.words, wave, state.waveSize)) {
      if (isAtomic(step) || target.locate(step, wave, lane, state.waveSize)) return undefined;
      if (!target.translate(state, step, wave, lane) || (!loads && target.space !== "private")) return undefined;
      if (loads) data.clear(wordsOf(step));
      else data.fromRegisters(step, step.data as number, wave, lane);
      if (target.region?.remotePid === undefined) target.copy(loads, data.address, target.bytes);
      if (!loads) continue;
      const isWatched = watched.some(({ space, start }) => space === target.space && start === target.address);
      if (isWatched) read.watched.push(target.address);
      else if (target.space !== "private") read.other ??= target.address;
      this.deliver(step, wave, lane, isWatched ? guess : undefined);
    }
    return read;
  }

  private deliver(step: MemoryStep, wave: number, lane: number, guess: Guess | undefined): void {
    const { data, words } = this;
    for (let word = 0; guess && word < wordsOf(step); word++) words[data.address / 4 + word] = guess(data.value(word));
    data.toRegisters(step, step.result as number, wave, lane);
  }
}
