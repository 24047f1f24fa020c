// One thread's log of a launch. A wave that polls in vain adds nothing to it.
import type { LaunchState } from "../../exec/access/launch-state.ts";
import type { Workbench } from "../../exec/instrument.ts";
import type { FenceStep } from "../../isa/step.ts";
import { WAVE } from "../../jit/layout.ts";
import { ldsFlagUse } from "../order/pollers.ts";
import { STORE } from "./cell-store.ts";
import type { Acquire, Conflict, Entry, Fence, Happening, WaveLog } from "./events.ts";
import { GROUP_STATE, WAVE_STATE } from "./layout.ts";

/** What a wave has done since it last learnt anything new. */
interface Repeats {
  actor: number;
  releases: number;
  acquires: Set<string>;
  fences: Map<FenceStep, Fence>;
}

export class Journal {
  groupsEnded = 0;
  isIncomplete = false;
  readonly polls = new Set<number>();
  private readonly words: Int32Array;
  private readonly happenings: Happening[] = [];
  /** By the address of a wave, and of a group. */
  private readonly repeats = new Map<number, Repeats>();
  private readonly reads = new Map<number, { conflict: Conflict; wave: number; time: number }[]>();

  constructor(
    bench: Workbench,
    private readonly state: LaunchState,
  ) {
    this.words = bench.arena.i32;
  }

  entryOf(wave: number): Entry {
    const { words } = this;
    const group = words[(wave + WAVE.group) / 4];
    return {
      actor: (words[(wave + WAVE_STATE.actor) / 4] - (this.state.launch.firstActor as number)) >>> 0,
      time: words[(group + GROUP_STATE.time) / 4] >>> 0,
      barrierTime: words[(group + GROUP_STATE.barrierTime) / 4] >>> 0,
      stamp: Atomics.add(words, STORE.stamps / 4, 1),
    };
  }

  /** The entry must be from before any other thread can see the write. */
  release(entry: Entry, words: number[]): void {
    Atomics.add(this.words, STORE.releases / 4, 1);
    this.happenings.push({ ...entry, kind: "release", words });
  }

  /** After the read. */
  acquire(wave: number, read: Omit<Acquire, keyof Entry | "kind">): void {
    const { acquires, fences } = this.repeatsOf(wave);
    const key = `${read.words} ${read.stores.map(({ actor, time }) => `${actor} ${time}`)}`;
    if (acquires.has(key)) return;
    acquires.add(key);
    fences.clear();
    this.happenings.push({ ...this.entryOf(wave), ...read, kind: "acquire" });
  }

  fence(wave: number, step: FenceStep): void {
    const [{ fences }, entry] = [this.repeatsOf(wave), this.entryOf(wave)];
    const last = fences.get(step);
    if (last?.barrierTime === entry.barrierTime) last.time = entry.time;
    else this.happenings.push(fences.set(step, { ...entry, kind: "fence", step }).get(step) as Fence);
  }

  /** `reader` is the wave, if one of this group, that made the read among the two accesses. */
  conflict(conflict: Conflict, reader?: { wave: number; time: number }): void {
    this.state.holdsCause = true;
    this.happenings.push(conflict);
    if (!reader) return;
    const group = this.words[(reader.wave + WAVE.group) / 4];
    if (!this.words[(group + GROUP_STATE.hasConflict) / 4]) this.reads.set(group, []);
    this.words[(group + GROUP_STATE.hasConflict) / 4] = 1;
    this.reads.get(group)?.push({ conflict, ...reader });
  }

  endGroup(group: number): void {
    for (const { conflict, wave, time } of this.reads.get(group) ?? []) {
      conflict.readIsLast = this.words[(wave + WAVE_STATE.lastWrite) / 4] >>> 0 < time;
    }
    this.reads.delete(group);
  }

  take(): WaveLog {
    const { state, groupsEnded, happenings, isIncomplete } = this;
    const [launch, polls, usesLdsFlags] = [state.launch.id, [...this.polls], state.own(ldsFlagUse).seen];
    return {
      type: "wave-log",
      launch,
      waveSize: state.waveSize,
      groupsEnded,
      happenings,
      polls,
      usesLdsFlags,
      isIncomplete,
    };
  }

  private repeatsOf(wave: number): Repeats {
    const [actor, releases] = [this.words[(wave + WAVE_STATE.actor) / 4], Atomics.load(this.words, STORE.releases / 4)];
    let repeats = this.repeats.get(wave);
    if (repeats?.actor !== actor || repeats.releases !== releases) {
      repeats = { actor, releases, acquires: new Set(), fences: new Map() };
      this.repeats.set(wave, repeats);
    }
    return repeats;
  }
}
