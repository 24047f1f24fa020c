// Plays a launch's logs through the model of ../order/model.ts, and so judges their conflicts. The actors are the waves,
// and each group as far as its latest barrier.
import { accessKindOf } from "../../exec/access/site.ts";
import { variantOf } from "../../exec/code-cache.ts";
import { lineAt, type MachineCode } from "../../flow/listing.ts";
import { usesOfLoad } from "../../flow/load-uses.ts";
import { isAtomic, type MemoryStep, Scope } from "../../isa/step.ts";
import type { RunningLaunch } from "../../machine/launches.ts";
import type { Machine } from "../../machine/machine.ts";
import { grainAt, needsFences } from "../../machine/memory/grain.ts";
import { atomicityOf } from "../order/accesses.ts";
import { Clock } from "../order/clock.ts";
import type { DataRace } from "../order/data-race.ts";
import { fencesNeeded, type Needs, type Position, reachOf, View } from "../order/model.ts";
import type { Acquire, Conflict, Entry, Fence, Happening, Moment, WaveLog } from "./events.ts";
import { WAVE_BITS } from "./layout.ts";

const NOTHING = View.after(Clock.ZERO);
const WAVES = 2 ** WAVE_BITS;

const groupOf = ({ actor }: Moment): number => actor >>> WAVE_BITS;
/** In a clock, each group comes before its waves. */
const groupActor = (moment: Moment): number => groupOf(moment) * (WAVES + 1);

function followsPartOfGroup({ ordered }: View, moment: Moment): boolean {
  for (let wave = 0; wave <= WAVES; wave++) if (ordered.timeOf(groupActor(moment) + wave) > 0) return true;
  return false;
}

interface Group {
  barrierTime: number;
  atBarrier: View;
  waves: Map<number, View>;
}

export class Verdicts {
  private readonly code: MachineCode;
  private readonly happenings: Happening[];
  private readonly flagWords = new Set<number>();
  private readonly polls: Set<number>;
  private readonly wavesAreOne: boolean;
  private readonly hasSharedFlags: boolean;
  private readonly groups = new Map<number, Group>();
  /** By word, and for all words together. */
  private readonly carried = new Map<number, View>();
  private allCarried = NOTHING;
  private readonly instructions = new Map<number, { step: MemoryStep; isSelected: boolean; decides: boolean }>();
  private readonly races = new Map<string, { race: DataRace; threads: Set<number> }>();

  constructor(
    private readonly machine: Machine,
    private readonly running: RunningLaunch,
    logs: readonly WaveLog[],
  ) {
    this.code = variantOf(machine.arena, running.launch.image, logs[0].waveSize, false);
    this.happenings = logs.flatMap((log) => log.happenings).sort((a, b) => (a.stamp - b.stamp) | 0);
    this.polls = new Set(logs.flatMap((log) => log.polls));
    this.wavesAreOne = logs.some((log) => log.usesLdsFlags);
    this.hasSharedFlags = this.happenings.some((it) => it.kind === "acquire" && this.isShared(it.block));
    for (const happening of this.happenings) {
      if (happening.kind === "acquire" && happening.isFlag)
        for (const word of happening.words) this.flagWords.add(word);
    }
  }

  find(): DataRace[] {
    for (const happening of this.happenings) {
      const view = this.viewOf(happening);
      if (happening.kind === "release") this.release(happening.words, view.with(this.positionOf(happening)));
      else if (happening.kind === "acquire") this.setView(happening, this.acquire(view, happening));
      else if (happening.kind === "conflict") this.judge(view, happening);
      else this.setView(happening, this.fence(view.with(this.positionOf(happening)), happening));
    }
    return [...this.races.values()].map(({ race, threads }) => ({ ...race, threads: threads.size }));
  }

  private positionOf(moment: Moment): Position {
    const within = groupActor(moment);
    return { actor: this.wavesAreOne ? within : within + 1 + (moment.actor % WAVES), time: moment.time, within };
  }

  private merged({ atBarrier, waves }: Group): View {
    return [...waves.values()].reduce((all, view) => all.meeting(view), atBarrier);
  }

  private viewOf(entry: Entry): View {
    const { barrierTime } = entry;
    let group = this.groups.get(groupOf(entry));
    if (!group || barrierTime > group.barrierTime) {
      const atBarrier = (group ? this.merged(group) : NOTHING).with({ actor: groupActor(entry), time: barrierTime });
      group = { barrierTime, atBarrier, waves: new Map() };
      this.groups.set(groupOf(entry), group);
    }
    return group.waves.get(this.positionOf(entry).actor) ?? group.atBarrier;
  }

  private setView(entry: Entry, view: View): void {
    this.groups.get(groupOf(entry))?.waves.set(this.positionOf(entry).actor, view);
  }

  private release(words: readonly number[], view: View): void {
    for (const word of words) this.carried.set(word, view.reading(this.carried.get(word) ?? NOTHING));
    if (this.hasSharedFlags) this.allCarried = this.allCarried.reading(view);
  }

  private acquire(view: View, { words, stores, block, isInternal }: Acquire): View {
    const flags = words.map((word) => this.carried.get(word) ?? NOTHING);
    // The host or another GPU may have set it, after seeing any of this launch's flags.
    if (this.isShared(block)) flags.push(this.allCarried);
    const after = [...flags, ...stores.map((it) => this.viewAtStore(it))].reduce(
      (all, flag) => all.reading(flag),
      view,
    );
    return isInternal ? View.after(after.ordered) : after;
  }

  private fence(view: View, fence: Fence): View {
    let own = Clock.ZERO;
    for (let actor = groupActor(fence); fence.step.releases && actor <= groupActor(fence) + WAVES; actor++) {
      const time = view.ordered.timeOf(actor);
      if (time > 0) own = own.with(actor, time);
    }
    return view.fenced(fence.step, [own, own]);
  }

  private isShared(id: number): boolean {
    const block = this.machine.memory.block(id);
    const { device } = this.running.operation.stream;
    return !block || block.home !== device || grainAt(block, 0) !== "coarse";
  }

  /** The log does not tell which barriers lay before a plain store, so it carries all that its group had done. */
  private viewAtStore(store: Moment): View {
    const group = this.groups.get(groupOf(store));
    return (group ? this.merged(group) : NOTHING).with({ actor: groupActor(store), time: store.time });
  }

  private instructionAt(offset: number) {
    let known = this.instructions.get(offset);
    if (!known) {
      const [step] = lineAt(this.code, offset)?.accesses ?? [];
      const uses = step.operation === "load" ? usesOfLoad(this.code, offset) : undefined;
      known = { step, isSelected: uses?.onlySelected === true, decides: uses?.compared === true };
      this.instructions.set(offset, known);
    }
    return known;
  }

  private needs(conflict: Conflict, steps: MemoryStep[]): Needs {
    const block = this.machine.memory.block(conflict.block);
    const { model } = this.running.operation.stream.device;
    if (groupOf(conflict) === groupOf(conflict.earlier) || !block || !needsFences(block, conflict.blockOffset, model))
      return {};
    const [first, second] = steps.map((step) => ({
      writes: step.operation !== "load",
      reach: reachOf(step, this.code.target),
    }));
    return fencesNeeded(first, second, Scope.device);
  }

  private judge(view: View, conflict: Conflict): void {
    const { earlier, place } = conflict;
    const offsets = [earlier.stack[0], place.stack[0]];
    const [first, second] = offsets.map((offset) => this.instructionAt(offset));
    const inOneStep = earlier.lane !== undefined;
    if (this.flagWords.has(conflict.word) || offsets.some((offset) => this.polls.has(offset))) {
      if (second.step.operation === "load") this.setView(conflict, view.reading(this.viewAtStore(earlier)));
      return;
    }
    // Compilers move a load out of its `if`, and Triton has all waves read what one of them updates.
    if (first.isSelected || second.isSelected || (conflict.readIsLast && !second.decides)) return;
    if (this.wavesAreOne && groupOf(conflict) === groupOf(earlier) && !inOneStep) return;
    const needs = this.needs(conflict, [first.step, second.step]);
    const judged = inOneStep ? "unordered" : view.judge(this.positionOf(earlier), needs);
    if (judged === "ordered") return;
    // A counter that only its own atomics order is to be read by an atomic, and no fence is the fix.
    const order = isAtomic(first.step) && this.carried.has(conflict.word) ? "unordered" : judged;
    const key = `${order} ${place.stack} ${earlier.stack}`;
    const known = this.races.get(key) ?? {
      threads: new Set(),
      race: {
        type: "data-race",
        place,
        space: "global",
        address: conflict.address,
        access: accessKindOf(second.step),
        threads: 0,
        earlier: { ...earlier, access: accessKindOf(first.step), group: groupOf(earlier), wave: earlier.actor % WAVES },
        order,
        followsEarlierFlag: !isAtomic(first.step) && followsPartOfGroup(view, earlier),
        mayBeAtomic: [first, second].every(({ step }) => isAtomic(step) || atomicityOf(step, this.code.target)),
      },
    };
    this.races.set(key, known);
    for (const lane of conflict.lanes) known.threads.add(64 * conflict.actor + lane);
  }
}
