// Logs a step's flags, and its conflicts: it and an access in a cell touch the same bytes, one writes, they are not both
// atomic, and neither program order nor a barrier orders them. Whether a flag does is for verdicts.ts to say.
import { spreadAddress } from "../../exec/access/site.ts";
import { callerOf } from "../../exec/access/tallies.ts";
import type { Workbench } from "../../exec/instrument.ts";
import { LaneAddress } from "../../exec/lanes/addresses.ts";
import type { LaneAccess } from "../../exec/lanes/lane-access.ts";
import { activeLanes, registerAt, taken } from "../../exec/lanes/lane-data.ts";
import type { Region } from "../../exec/launch.ts";
import { isAtomic } from "../../isa/step.ts";
import { CALL_BYTES, WAVE } from "../../jit/layout.ts";
import { ldsFlagUse, type Pollers } from "../order/pollers.ts";
import type { Watched } from "../order/rehearsal.ts";
import type { CellStore } from "./cell-store.ts";
import type { Conflict, Entry, Moment } from "./events.ts";
import type { Journal } from "./journal.ts";
import {
  CELL,
  CELL_INFO,
  CHUNK_BYTES,
  GROUP_STATE,
  LINE_BYTES,
  LINE_CELLS,
  THREAD_STATE,
  WAVE_BITS,
  WAVE_STATE,
} from "./layout.ts";

/** A cell's content, if it is of this launch. */
interface Mark extends Moment {
  info: number;
  caller: number;
}

/** One dword of one lane's access. */
interface Touch extends Watched {
  address: number;
  word: number;
  bytes: number;
  region: Region;
}

const dwordCell = (plane: number, offset: number): number => plane + ((offset % CHUNK_BYTES) / 4) * CELL.bytes;
const lineCell = (plane: number, offset: number): number =>
  plane + LINE_CELLS + Math.floor((offset % CHUNK_BYTES) / LINE_BYTES) * CELL.bytes;

const offsetOf = ({ info }: Mark): number => 4 * (info >>> CELL_INFO.offsetShift);

export class Detector {
  private readonly words: Int32Array;
  private readonly other: LaneAddress;

  // The step under way.
  private access!: LaneAccess;
  private journal!: Journal;
  private self!: Omit<Entry, "stamp">;
  private entry: Entry | undefined;
  private lanesCompared = false;
  private flags: Touch[] = [];
  private stores: Moment[] = [];
  private released: number[] = [];
  private isFlag = false;
  /** Its plain reads of what another wave has written, which conflict unless it turns out to poll. */
  private suspects: { touch: Touch; write: Mark }[] = [];
  private readonly conflicts = new Map<string, Conflict>();

  constructor(
    private readonly bench: Workbench,
    private readonly cells: CellStore,
    private readonly pollers: Pollers,
    /** Whether an instruction's writes are logged as releases. */
    private readonly isLogged: (offset: number) => boolean,
  ) {
    this.words = bench.arena.i32;
    this.other = new LaneAddress(this.words);
  }

  beginStep(access: LaneAccess, journal: Journal): void {
    const { words } = this;
    const { wave, site } = access;
    const group = words[(wave + WAVE.group) / 4];
    this.access = access;
    this.journal = journal;
    this.self = {
      actor: (words[(wave + WAVE_STATE.actor) / 4] - words[THREAD_STATE.firstActor / 4]) >>> 0,
      time: words[(group + GROUP_STATE.time) / 4] >>> 0,
      barrierTime: words[(group + GROUP_STATE.barrierTime) / 4] >>> 0,
    };
    this.entry = isAtomic(site.step) && site.step.result !== undefined ? journal.entryOf(wave) : undefined;
    this.lanesCompared = this.isFlag = false;
  }

  /** Takes `length` bytes from byte `start` of the lane's access on. */
  touch(start: number, length: number): void {
    const { access } = this;
    const { region, skew, lane, space, state, wave } = access;
    const { step } = access.site;
    const acquires = step.coherent === true && step.result !== undefined;
    if (space === "lds" && acquires) state.own(ldsFlagUse).seen = true;
    if (step.operation !== "load") this.words[(wave + WAVE_STATE.lastWrite) / 4] = this.self.time;
    if (!region || region.remotePid !== undefined) return;
    const changes = access.changes(start, length);
    this.isFlag ||= acquires && (!changes || step.operation === "swap" || step.operation === "cmpswap");
    for (let at = 0; at < skew + length; at += 4) {
      const bytes = (0xf << Math.max(skew - at, 0)) & (0xf >> Math.max(at + 4 - skew - length, 0));
      const address = access.address + start + Math.max(at - skew, 0);
      const touch = { lane, space, start: access.address, address, word: access.dword + at, bytes, region };
      const write = region.internal ? undefined : this.markAt(touch, true);
      if (acquires) this.readFlag(touch, write);
      if (acquires && changes) this.released.push(touch.word);
      if (region.internal) continue;
      if (step.operation !== "load") this.write(touch, write, changes);
      else if (!acquires) this.read(touch, write);
    }
  }

  endStep(): void {
    const { access, journal, suspects } = this;
    const { state, site, wave } = access;
    if (suspects.length > 0) {
      const polls = this.pollers.polls({
        state,
        site,
        wave,
        loaded: true,
        watched: suspects.map(({ touch }) => touch),
      });
      for (const { touch, write } of suspects.splice(0)) {
        if (polls) this.readFlag(touch, write);
        else this.conflict(touch, write);
      }
      if (polls) journal.polls.add(site.offset);
      this.isFlag ||= polls;
    }
    if (this.conflicts.size > 0) this.conflicts.clear();
    if (this.released.length > 0) journal.release(this.entry as Entry, this.released.splice(0));
    if (this.flags.length === 0) return;
    const { block, internal = false } = this.flags[0].region;
    const words = [...new Set(this.flags.splice(0).map(({ word }) => word))];
    journal.acquire(wave, { words, stores: this.stores.splice(0), isFlag: this.isFlag, block, isInternal: internal });
  }

  private readFlag(touch: Touch, write: Mark | undefined): void {
    this.flags.push(touch);
    if (!write || !this.isConcurrent(write) || write.info & CELL_INFO.atomic || this.isLogged(offsetOf(write))) return;
    this.stores.push({ actor: write.actor, time: write.time });
  }

  private read(touch: Touch, write: Mark | undefined): void {
    if (write && this.meets(touch, write)) this.suspects.push({ touch, write });
    // Of two unordered reads the older one stays, as the less likely to be ordered before a later write.
    const read = this.markAt(touch, false);
    if (!read || !this.isConcurrent(read)) this.stamp(touch, false, this.ownMark(touch, read));
  }

  private write(touch: Touch, write: Mark | undefined, changes: boolean): void {
    const { step } = this.access.site;
    const wasAtomic = write !== undefined && (write.info & CELL_INFO.atomic) !== 0;
    if (write && this.meets(touch, write) && !(step.coherent && wasAtomic)) {
      // Waves that all store the same value, as in `found = true`, may be using atomic stores.
      if (changes || isAtomic(step) || wasAtomic) this.conflict(touch, write);
      else {
        this.stamp(touch, true, this.ownMark(touch, write));
        return;
      }
    }
    if (write && this.isThisStep(write) && write.info & touch.bytes && !step.coherent) this.compareLanes(touch, write);
    const read = this.markAt(touch, false);
    if (read && this.meets(touch, read)) {
      this.conflict(touch, read);
      // What follows this write follows the read too, or races with the write.
      if (!step.coherent) this.stamp(touch, false, { ...read, info: read.info & ~touch.bytes, actor: this.self.actor });
    }
    // Atomics do not race with each other, so one must not wipe out what the next, or a plain access, would race with.
    if (write && step.coherent && !wasAtomic) this.stamp(touch, false, write);
    if (write && step.coherent && wasAtomic && this.isConcurrent(write)) return;
    this.stamp(touch, true, this.ownMark(touch, write));
  }

  /** Finds two lanes that store different values at one address. */
  private compareLanes(touch: Touch, write: Mark): void {
    const { words, other } = this;
    const { site, wave, state } = this.access;
    const { step } = site;
    if (this.lanesCompared || step.space === "scalar") return;
    this.lanesCompared = true;
    spreadAddress(words, site, wave, -1, state.waveSize === 64 ? -1 : 0);
    const value = (lane: number, at: number): number =>
      taken(step, words[(wave + registerAt(step, (step.data as number) + at / 4, lane)) / 4]);
    const lanesByAddress = new Map<number, number>();
    for (const lane of activeLanes(words, wave, state.waveSize)) {
      if (other.locate(step, wave, lane, state.waveSize) || other.space !== "global" || other.bytes === 0) continue;
      const [earlier, { address }] = [lanesByAddress.get(other.address) ?? lane, other];
      lanesByAddress.set(address, earlier);
      for (let at = 0; at < other.bytes; at += 4) {
        if (value(lane, at) !== value(earlier, at)) this.conflict({ ...touch, lane, address }, write, earlier);
      }
    }
  }

  private markAt({ word }: Touch, writes: boolean): Mark | undefined {
    const plane = this.cells.find(word, writes, this.access.state.launch.id);
    if (plane === undefined) return undefined;
    const line = this.markIn(lineCell(plane, word));
    return line && line.info & CELL_INFO.split ? this.markIn(dwordCell(plane, word)) : line;
  }

  private markIn(address: number): Mark | undefined {
    const cell = this.cells.get(address);
    const actor = (cell[CELL.actor / 4] - this.words[THREAD_STATE.firstActor / 4]) >>> 0;
    if (actor >= this.words[THREAD_STATE.actors / 4] >>> 0) return undefined;
    return { actor, time: cell[CELL.time / 4] >>> 0, info: cell[CELL.info / 4], caller: cell[CELL.caller / 4] };
  }

  private ownMark({ bytes }: Touch, old: Mark | undefined): Mark {
    const { site, wave } = this.access;
    const kept = old && this.isThisStep(old) ? old.info & CELL_INFO.bytes : 0;
    const info =
      ((site.offset / 4) << CELL_INFO.offsetShift) | (site.step.coherent ? CELL_INFO.atomic : 0) | kept | bytes;
    return { actor: this.self.actor, time: this.self.time, info, caller: callerOf(this.words, wave) };
  }

  private stamp({ word }: Touch, writes: boolean, mark: Mark): void {
    const plane = this.cells.use(word, writes, this.access.state.launch.id);
    if (plane === undefined) {
      this.journal.isIncomplete = true;
      return;
    }
    const line = this.markIn(lineCell(plane, word));
    if (!line || !(line.info & CELL_INFO.split)) {
      for (let at = 0; line && at < LINE_BYTES; at += 4)
        this.put(dwordCell(plane, word - (word % LINE_BYTES) + at), line);
      this.put(lineCell(plane, word), { ...mark, info: CELL_INFO.split });
    }
    this.put(dwordCell(plane, word), mark);
  }

  private put(cell: number, { time, actor, info, caller }: Mark): void {
    this.cells.put(cell, [time, actor + this.words[THREAD_STATE.firstActor / 4], info, caller]);
  }

  private isThisStep({ actor, time }: Mark): boolean {
    return actor === this.self.actor && time === this.self.time;
  }

  private isConcurrent({ actor, time }: Mark): boolean {
    const { self } = this;
    return actor !== self.actor && (actor >>> WAVE_BITS !== self.actor >>> WAVE_BITS || time > self.barrierTime);
  }

  private meets({ bytes }: Touch, mark: Mark): boolean {
    return (mark.info & bytes) !== 0 && this.isConcurrent(mark);
  }

  private conflict({ lane, address, word, region }: Touch, mark: Mark, sameStepLane?: number): void {
    const { site, wave } = this.access;
    const { actor, time, caller } = mark;
    const key = `${actor} ${offsetOf(mark)}`;
    const known = this.conflicts.get(key);
    if (known) {
      known.earlier.time = Math.max(known.earlier.time, time);
      if (known.lanes.at(-1) !== lane) known.lanes.push(lane);
      return;
    }
    this.entry ??= this.journal.entryOf(wave);
    const stack = caller ? [offsetOf(mark), caller - CALL_BYTES] : [offsetOf(mark)];
    const conflict: Conflict = {
      ...this.entry,
      kind: "conflict",
      place: this.bench.placeOf(wave, site.offset, lane),
      lanes: [lane],
      address,
      word,
      block: region.block,
      blockOffset: word - region.blockOffset,
      earlier: { actor, time, stack, lane: sameStepLane },
    };
    this.conflicts.set(key, conflict);
    this.journal.conflict(conflict, site.step.operation === "load" ? { wave, time: this.self.time } : undefined);
  }
}
