// Decides whether a resident group can get anywhere by itself. It steps the waves through a few rounds of their loops.
// If only words that never decide anything differ from round to round, every later round goes the same way.
import { CALL_STACK_DEPTH, Status, WAVE } from "../../jit/layout.ts";
import type { DevicePlace } from "../launch.ts";
import type { Restarts } from "./comparisons.ts";
import { LoopTracer } from "./loop-tracer.ts";
import { EVOLVING, VARYING } from "./marks.ts";
import type { Stepper } from "./stepper.ts";
import type { Outlook, Survey, WaveStanding, WordUse } from "./survey.ts";

const MAX_ROUNDS = 8;
/** For one wave: the steps of a round, and those in which to find the outermost loop. */
const MAX_ROUND_STEPS = 20_000;
const SEARCH_STEPS = 30_000;
/** A remainder takes about this many steps; more is a computation. */
const MAX_DERIVATIONS = 12;

export interface SurveyedGroup {
  words: Int32Array;
  number: number;
  waveSize: number;
  /** Their addresses. */
  waves: number[];
  restarts: Restarts;
  placeOf(wave: number, offset: number, lane?: number): DevicePlace;
  /** Called when every wave is at the barrier or has ended. */
  openBarrier(): void;
}

type Conclusion = Pick<Survey, "verdict" | "waves" | "reads" | "writes">;

export class GroupSurvey {
  constructor(private readonly group: SurveyedGroup) {}

  look(): Conclusion {
    return { verdict: "running", waves: this.standings(), reads: [], writes: [] };
  }

  /** `deep` looks past inner loops too. */
  probe(stepper: Stepper, deep: boolean): Conclusion {
    const { words, waveSize, placeOf, restarts } = this.group;
    const tracer = new LoopTracer(words, stepper, waveSize, placeOf, restarts);
    let verdict = this.judge(tracer, () => this.innermostRound(tracer));
    if (verdict !== "running" || !deep || tracer.hasDistantBound) return this.conclude(verdict, tracer);
    const outer = new LoopTracer(words, stepper, waveSize, placeOf, restarts);
    for (const address of tracer.writes.keys()) outer.writes.set(address, undefined);
    verdict = this.judge(outer, () => this.outermostRound(outer));
    return this.conclude(verdict, outer);
  }

  private judge(tracer: LoopTracer, plan: () => (() => boolean) | undefined): Outlook {
    const round = plan();
    for (let count = 0; round && count < MAX_ROUNDS; count++) {
      tracer.startRound();
      if (!round() || tracer.decided & EVOLVING) break;
      if (!tracer.marks.endRound()) continue;
      if (!(tracer.decided & VARYING)) return "stuck";
      const isSimple = tracer.derivations.size <= MAX_DERIVATIONS;
      return isSimple && tracer.reads.some(({ coherent }) => coherent) ? "counting" : "running";
    }
    return "running";
  }

  /** Each wave goes round to where it stands, or if they all come to a barrier, the group does. */
  private innermostRound(tracer: LoopTracer): (() => boolean) | undefined {
    for (const wave of this.runnable()) {
      if (!this.runTo(tracer, wave, this.whereabouts(wave)) && this.status(wave) !== Status.barrier) return undefined;
    }
    const anchors = this.runnable().map((wave) => [wave, this.whereabouts(wave)] as const);
    if (anchors.length === 0) return this.barrierRound(tracer);
    return () => anchors.every(([wave, anchor]) => this.runTo(tracer, wave, anchor));
  }

  /** Each wave goes round to the place that it visits least. */
  private outermostRound(tracer: LoopTracer): (() => boolean) | undefined {
    const anchors: [number, string][] = [];
    for (const wave of this.runnable()) {
      const visits = new Map<string, number>();
      for (let left = SEARCH_STEPS; left > 0 && this.status(wave) !== Status.barrier; left--) {
        const place = this.whereabouts(wave);
        visits.set(place, (visits.get(place) ?? 0) + 1);
        if (!tracer.step(wave)) return undefined;
      }
      if (this.status(wave) === Status.barrier) continue;
      const [rarest] = [...visits].filter(([, count]) => count > 1).sort((a, b) => a[1] - b[1]);
      if (!rarest || !this.runTo(tracer, wave, rarest[0])) return undefined;
      anchors.push([wave, rarest[0]]);
    }
    if (anchors.length === 0) return this.barrierRound(tracer);
    return () => anchors.every(([wave, anchor]) => this.runTo(tracer, wave, anchor));
  }

  private barrierRound(tracer: LoopTracer): () => boolean {
    const { waves, openBarrier } = this.group;
    const places = (): string => waves.map((wave) => this.whereabouts(wave)).join(" ");
    const anchor = places();
    tracer.ldsIsOrdered = true;
    return () => {
      for (let barriers = 0; barriers < 64; barriers++) {
        openBarrier();
        for (const wave of this.runnable()) {
          this.runTo(tracer, wave, undefined);
          if (this.status(wave) !== Status.barrier) return false;
        }
        if (places() === anchor) return true;
      }
      return false;
    };
  }

  /** Takes at least one step, and stops at a barrier. Returns whether the wave got there. */
  private runTo(tracer: LoopTracer, wave: number, anchor: string | undefined): boolean {
    for (let left = MAX_ROUND_STEPS; left > 0; left--) {
      if (!tracer.step(wave) || this.status(wave) === Status.barrier || tracer.decided & EVOLVING) return false;
      if (this.whereabouts(wave) === anchor) return true;
    }
    return false;
  }

  private field(wave: number, offset: number): number {
    return this.group.words[(wave + offset) / 4];
  }

  private status(wave: number): number {
    return this.field(wave, WAVE.status);
  }

  private runnable(): number[] {
    return this.group.waves.filter(
      (wave) => this.status(wave) !== Status.barrier && this.status(wave) !== Status.ended,
    );
  }

  /** The position, and the calls that led to it. */
  private whereabouts(wave: number): string {
    const first = (wave + WAVE.callStack) / 4;
    const calls = this.group.words.subarray(
      first,
      first + Math.min(this.field(wave, WAVE.callDepth), CALL_STACK_DEPTH),
    );
    return `${this.field(wave, WAVE.position)},${calls.join()}`;
  }

  private standings(tracer?: LoopTracer): WaveStanding[] {
    const live = this.group.waves.filter((wave) => this.status(wave) !== Status.ended);
    return live.map((wave) => {
      const reads = tracer?.reads.filter((read) => read.wave === wave) ?? [];
      const coherent = reads.filter((read) => read.coherent);
      const deciding = coherent.length > 0 ? coherent : reads.filter(({ comparison }) => comparison);
      const polls = deciding.filter((poll, at) => deciding.findIndex((it) => it.address === poll.address) === at);
      const atBarrier = this.status(wave) === Status.barrier && polls.length === 0;
      // A wave at a barrier stands just after it.
      const offset = (this.field(wave, WAVE.position) - Number(atBarrier)) & ~3;
      return { place: polls[0]?.place ?? this.group.placeOf(wave, offset), atBarrier, polls };
    });
  }

  private conclude(verdict: Outlook, tracer: LoopTracer): Conclusion {
    const group = this.group.number;
    const reads = new Map<number, WordUse>();
    for (const { space, address, bytes, value } of tracer.reads) {
      for (let at = 0; space === "global" && at < bytes; at += 4) {
        reads.set(address + at, {
          address: address + at,
          value: Number(BigInt.asIntN(32, value >> BigInt(8 * at))),
          group,
        });
      }
    }
    const writes = [...tracer.writes].map(([address, value]) => ({ address, value, group }));
    return { verdict, waves: this.standings(tracer), reads: [...reads.values()], writes };
  }
}
