// Goes through a block's log. All of a block's atomics in LDS count as one flag, which can only hide a race. A word that is
// read as a flag never races. A word that is only tested may be a flag too, which only the source can tell, so a race says
// if such a word would order it.
import { lowestBit } from "../../base/byte-set.ts";
import type { LaunchState } from "../../exec/access/launch-state.ts";
import { accessKindOf, type Site } from "../../exec/access/site.ts";
import { Tally } from "../../exec/access/tallies.ts";
import { variantOf } from "../../exec/code-cache.ts";
import type { Workbench } from "../../exec/instrument.ts";
import { taken } from "../../exec/lanes/lane-data.ts";
import { type Line, lineAt, type MachineCode } from "../../flow/listing.ts";
import { mayOnlyDecide } from "../../flow/polls.ts";
import { isWordSized } from "../../flow/signals.ts";
import { isAtomic, type MemoryStep } from "../../isa/step.ts";
import { CALL_BYTES, GROUP, ROW, WAVE } from "../../jit/layout.ts";
import { Clock } from "../order/clock.ts";
import type { DataRace } from "../order/data-race.ts";
import { View } from "../order/model.ts";
import { ldsFlagUse, type Pollers } from "../order/pollers.ts";
import { CELL, Cells } from "./cells.ts";
import type { GuardedLoads } from "./guarded-loads.ts";
import { DOUBT, heldRacesOf } from "./held-races.ts";
import { addressBytes, ENTRY, type EntryShape, entryBytes, LOG, UNASKED } from "./log.ts";
import { SignalChains } from "./signal-chains.ts";

/** A maker is the number of an instruction with its caller, and then so many bits for a wave's place in its group. */
const WAVE_BITS = 5;
const WAVE_MASK = 2 ** WAVE_BITS - 1;

const exchanges = ({ operation }: MemoryStep): boolean => operation === "swap" || operation === "cmpswap";

const NOTHING = View.after(Clock.ZERO);

interface Interval {
  cells: Cells;
  /** By wave, what flags have told it, and the time of its latest step. */
  views: (View | undefined)[];
  times: number[];
  /** What atomics carry. */
  released: View;
  chains: SignalChains;
  /** By wave, what it would know if the words that it has tested were flags, and the last such load with its write. */
  hunches: ({ view: View; stacks: number[][] } | undefined)[];
}

/** An instruction with its caller. */
interface Origin {
  site: Site;
  stack: number[];
  isUnasked: boolean;
  /** Its lanes have had different addresses. */
  isSpread: boolean;
  mayOnlyDecide?: boolean;
}

export class Judge {
  private readonly words: Int32Array;
  private readonly origins: Origin[] = [];
  private readonly originNumbers = new Map<number, number>();
  /** By group, those that have been read in part. */
  private readonly open = new Map<number, Interval>();
  private readonly spare: Cells[] = [];
  private state!: LaunchState;

  // The log that is being read, and its entry.
  private interval!: Interval;
  /** Its addresses alone show that it has no race. */
  private isFree = true;
  private site!: Site;
  private wave = 0;
  private maker = 0;
  private lane = 0;
  /** Steps come in many shapes, which makes their fields slow to read for each lane. */
  private action: "load" | "store" | "exchange" | "atomic" = "load";
  private readonly addresses = new Int32Array(64);
  /** Loads that met another wave's write, which race unless they turn out to poll. */
  private readonly suspects: { lane: number; address: number; cell: number; field: number }[] = [];

  constructor(
    private readonly bench: Workbench,
    private readonly shapes: readonly EntryShape[],
    private readonly pollers: Pollers,
    private readonly guarded: GuardedLoads,
  ) {
    this.words = bench.arena.i32;
  }

  enter(state: LaunchState): void {
    this.state = state;
  }

  finish(): void {
    if (!this.state.holdsCause) return;
    for (const race of heldRacesOf(this.state).verdicts(this.code, this.pollers)) this.bench.emit(race);
  }

  /** With `isAtLast`, the wave of the last entry is about to make that step. */
  readPart(group: number, isAtLast: boolean): void {
    const { words } = this;
    if (!words[(group + LOG.isPart) / 4]) this.open.set(group, this.newInterval());
    words[(group + LOG.isPart) / 4] = 1;
    this.read(group, this.open.get(group) as Interval, isAtLast);
  }

  /** Returns whether any log with the same addresses is free of races. */
  readRest(group: number): boolean {
    const interval = (this.words[(group + LOG.isPart) / 4] && this.open.get(group)) || this.newInterval();
    this.isFree = true;
    this.read(group, interval, false);
    if (this.open.size > 0) this.open.delete(group);
    this.spare.push(interval.cells);
    return this.isFree;
  }

  private get code(): MachineCode {
    return variantOf(this.bench.arena, this.state.launch.image, this.state.waveSize, false);
  }

  private newInterval(): Interval {
    const cells = this.spare.pop() ?? new Cells();
    cells.clear(this.state.launch.ldsBytes);
    return { cells, views: [], times: [], released: NOTHING, chains: new SignalChains(cells), hunches: [] };
  }

  private read(group: number, interval: Interval, isAtLast: boolean): void {
    const { words } = this;
    const [start, end] = [words[(group + LOG.start) / 4], words[(group + LOG.end) / 4]];
    this.interval = interval;
    for (let entry = start; entry < end; ) {
      const id = words[(entry + ENTRY.site) / 4] & ~UNASKED;
      this.wave = words[(entry + ENTRY.wave) / 4];
      const index = words[(this.wave + WAVE.indexInGroup) / 4];
      interval.times[index] = ++interval.cells.now;
      const next = entry + (id < 0 ? ENTRY.addresses : entryBytes(this.shapes[id]));
      if (id < 0) this.learnAll(index);
      else this.readEntry(entry, this.bench.sites[id], index, isAtLast && next === end);
      entry = next;
    }
    words[(group + LOG.end) / 4] = start;
  }

  private readEntry(entry: number, site: Site, index: number, isAtStep: boolean): void {
    const { words, addresses, interval } = this;
    const { step, stride = 0 } = site;
    const shape = this.shapes[site.id];
    const hasRows = shape.address === "rows";
    const data = (entry + ENTRY.addresses + addressBytes(shape)) / 4;
    const { operation, bytes, offset, half: part } = step;
    const [last, stores, piece] = [this.state.launch.ldsBytes - bytes, operation === "store", { bytes, half: part }];
    this.action = operation === "load" || operation === "store" ? operation : exchanges(step) ? "exchange" : "atomic";
    this.site = site;
    const isUnasked = (words[(entry + ENTRY.site) / 4] & UNASKED) !== 0;
    this.maker = (this.originOf(site, hasRows ? 0 : words[(entry + ENTRY.caller) / 4], isUnasked) << WAVE_BITS) | index;
    const [low, high] = [words[(entry + ENTRY.lanes) / 4], words[(entry + ENTRY.lanes) / 4 + 1]];
    const mayStoreFlag =
      stores && bytes === 4 && (low === 0 || high === 0) && ((low | high) & ((low | high) - 1)) === 0;
    let [first, isUniform] = [-1, true];
    for (let half = 0; half < 2; half++) {
      for (let rest = words[(entry + ENTRY.lanes) / 4 + half]; rest !== 0; rest &= rest - 1) {
        const lane = 32 * half + lowestBit(rest);
        const base = hasRows
          ? words[(entry + ENTRY.rows) / 4 + Math.floor(lane / ROW)] + stride * (lane % ROW)
          : words[(entry + ENTRY.addresses) / 4 + lane];
        const address = (base + offset) >>> 0;
        if (address > last) continue;
        addresses[lane] = address;
        if (first < 0) first = address;
        else if (address !== first) isUniform = false;
        else if (!stores) continue;
        this.lane = lane;
        if (mayStoreFlag && this.pollers.anyMayPoll(this.state.launch))
          interval.chains.link(address, words[data + lane], index);
        for (let at = 0; at < bytes; at += 4) {
          const value = stores ? taken(piece, words[data + (at >> 2) * shape.waveSize + lane]) : 0;
          this.touch(address + at, Math.min(bytes, 4), value);
        }
      }
    }
    if (first < 0) return;
    if (!isUniform) this.origins[this.maker >>> WAVE_BITS].isSpread = true;
    // A volatile load with an address for each lane reads data, unless it polls.
    const readsFlag = step.operation === "load" ? step.coherent === true && isUniform : exchanges(step);
    if (this.suspects.length > 0) this.settleSuspects(readsFlag, isAtStep);
    if (readsFlag && isUniform) this.markFlag(first);
    if (!isAtomic(step)) return;
    if (step.result !== undefined) this.learn(interval.released);
    interval.released = interval.released.reading(this.viewAt(index, interval.cells.now));
  }

  private touch(address: number, bytes: number, value: number): void {
    const { cells } = this.interval;
    const dword = cells.ofDword(address);
    if (bytes === 4 && (address & 3) === 0 && !cells.isSplit(dword)) this.touchCell(dword, address, value);
    else
      for (let at = 0; at < bytes; at++)
        this.touchCell(cells.ofByte(address + at), address + at, (value >>> (8 * at)) & 0xff);
  }

  private touchCell(cell: number, address: number, value: number): void {
    const { words, now } = this.interval.cells;
    const { lane, action } = this;
    if (action === "load") {
      if (this.isUnordered(cell + CELL.write)) this.suspects.push({ lane, address, cell, field: CELL.write });
      if (this.isUnordered(cell + CELL.atomic)) this.suspects.push({ lane, address, cell, field: CELL.atomic });
      this.stamp(cell + (this.isUnordered(cell + CELL.read) ? CELL.otherRead : CELL.read));
      return;
    }
    const stores = action === "store";
    const meetsLane = stores && words[cell + CELL.write] === now;
    if (action === "exchange") {
      if (this.isUnordered(cell + CELL.write)) this.suspects.push({ lane, address, cell, field: CELL.write });
    } else if (meetsLane || this.isUnordered(cell + CELL.write)) {
      this.isFree = false;
      // Waves that all store the same value, as in `found = true`, may be using atomic stores.
      if (stores && words[cell + CELL.value] === value) {
        this.stamp(cell + CELL.write);
        return;
      }
      this.hold(address, cell + CELL.write, meetsLane ? words[cell + CELL.lane] : undefined);
    }
    if (this.isUnordered(cell + CELL.read)) this.hold(address, cell + CELL.read);
    else if (this.isUnordered(cell + CELL.otherRead)) this.hold(address, cell + CELL.otherRead);
    if (stores && this.isUnordered(cell + CELL.atomic)) this.hold(address, cell + CELL.atomic);
    // Of unordered atomics the first is kept, as the less likely to be ordered before a later access.
    if (!stores && this.isUnordered(cell + CELL.atomic)) return;
    this.stamp(cell + (stores ? CELL.write : CELL.atomic));
    words[cell + CELL.value] = value;
    words[cell + CELL.lane] = lane;
  }

  private stamp(field: number): void {
    const { words, now } = this.interval.cells;
    words[field] = now;
    words[field + 1] = this.maker;
  }

  /** Whether a field holds another wave's access that no flag has put before this one. */
  private isUnordered(field: number): boolean {
    const { cells, views } = this.interval;
    const time = cells.words[field];
    if (time < cells.start) return false;
    const [actor, own] = [cells.words[field + 1] & WAVE_MASK, this.maker & WAVE_MASK];
    return actor !== own && views[own]?.judge({ actor, time }) !== "ordered";
  }

  private isFlag(address: number): boolean {
    const { cells } = this.interval;
    return cells.words[cells.ofDword(address) + CELL.flag] >= cells.start;
  }

  private markFlag(address: number): void {
    const { cells } = this.interval;
    if (this.isFlag(address)) return;
    cells.words[cells.ofDword(address) + CELL.flag] = cells.now;
    if (this.state.holdsCause) heldRacesOf(this.state).forgetWord(address);
  }

  private settleSuspects(readsFlag: boolean, isAtStep: boolean): void {
    const { state, site, wave, interval } = this;
    const suspects = this.suspects.splice(0);
    const watched = suspects.map(({ lane }) => ({ lane, space: "lds" as const, start: this.addresses[lane] }));
    const stage = { state, site, wave, loaded: false, watched };
    const polls = readsFlag || (isAtStep && this.pollers.polls(stage));
    const earlierTime = polls && isAtStep ? interval.chains.earlierTime(stage, this.pollers.late) : undefined;
    for (const { lane, address, cell, field } of suspects) {
      this.lane = lane;
      if (polls) this.markFlag(address);
      const [written, writer] = [interval.cells.words[cell + field], interval.cells.words[cell + field + 1]];
      const time = (field === CELL.write && earlierTime) || written;
      const carried = (): View => (field === CELL.atomic ? interval.released : this.viewAt(writer & WAVE_MASK, time));
      if (this.isFlag(address)) {
        this.learn(carried());
        continue;
      }
      this.hold(address, cell + field);
      const sides = [this.maker, writer].map((it) => this.origins[it >>> WAVE_BITS]);
      if (!this.mayBeAtomic(sides)) continue;
      const own = this.maker & WAVE_MASK;
      const view = (interval.hunches[own]?.view ?? NOTHING).reading(carried());
      interval.hunches[own] = { view, stacks: sides.map(({ stack }) => stack) };
    }
  }

  /** Atomic loads and stores are plain instructions in LDS. A load is taken for one only if it is used as a flag's is. */
  private mayBeAtomic(sides: Origin[]): boolean {
    const load = sides.find(({ site }) => site.step.operation === "load");
    if (!sides.every(({ site: { step } }) => isWordSized(step) && (load || step.operation === "store"))) return false;
    if (!load || load.isSpread) return !load;
    load.mayOnlyDecide ??= mayOnlyDecide(lineAt(this.code, load.site.offset) as Line);
    return load.mayOnlyDecide;
  }

  private viewAt(actor: number, time: number): View {
    return (this.interval.views[actor] ?? NOTHING).with({ actor, time });
  }

  private learn(view: View): void {
    const [{ views }, own] = [this.interval, this.maker & WAVE_MASK];
    views[own] = (views[own] ?? NOTHING).reading(view);
    if (isAtomic(this.site.step)) return;
    this.state.own(ldsFlagUse).seen = true;
    this.isFree = false;
  }

  /** A flag in global memory may have come from any wave. */
  private learnAll(own: number): void {
    const { views, times } = this.interval;
    times.forEach((time, actor) => {
      views[own] = (views[own] ?? NOTHING).with({ actor, time });
    });
  }

  private originOf(site: Site, caller: number, isUnasked: boolean): number {
    const key = (2 * site.id + Number(isUnasked)) * 2 ** 30 + caller / 4;
    let number = this.originNumbers.get(key);
    if (number === undefined) {
      const stack = caller ? [site.offset, caller - CALL_BYTES] : [site.offset];
      number = this.origins.push({ site, stack, isUnasked, isSpread: false }) - 1;
      this.originNumbers.set(key, number);
    }
    return number;
  }

  private hold(address: number, field: number, lane?: number): void {
    const { bench, state, site, wave } = this;
    const maker = this.interval.cells.words[field + 1];
    const [own, earlier] = [this.maker, maker].map((it) => this.origins[it >>> WAVE_BITS]);
    // A volatile or atomic load may look at what atomics update.
    const steps = [site.step, earlier.site.step];
    if (this.isFlag(address) || (steps.some(isAtomic) && steps.every(({ coherent }) => coherent))) return;
    // Waves may also make atomic stores to one word.
    if (steps.every(({ coherent, operation }) => coherent && operation === "store") && lane === undefined) return;
    this.isFree = false;
    // A missing barrier shows first as a read of unwritten LDS, but the race is the better account of it.
    state.holdsCause = true;
    const unasked = own.isUnasked ? own : earlier.isUnasked ? earlier : undefined;
    if (unasked) this.guarded.askAlways(state.launch, unasked.site.offset);
    const hunch = this.interval.hunches[this.maker & WAVE_MASK];
    const position = { actor: maker & WAVE_MASK, time: this.interval.cells.words[field] };
    const flag = hunch?.view.judge(position) === "ordered" ? hunch : undefined;
    const doubt = unasked ? DOUBT.guard : flag ? DOUBT.flag : DOUBT.none;
    const describe = (): Tally<DataRace> => {
      const group = bench.arena.view.getFloat64(this.words[(wave + WAVE.group) / 4] + GROUP.number, true);
      return new Tally<DataRace>(bench.arena, {
        type: "data-race",
        place: { ...bench.placeOf(wave, site.offset, this.lane), stack: own.stack },
        space: "lds",
        address,
        access: accessKindOf(site.step),
        threads: 0,
        earlier: {
          stack: earlier.stack,
          access: accessKindOf(earlier.site.step),
          group,
          wave: maker & WAVE_MASK,
          lane,
        },
        order: "unordered",
        mayBeAtomic: this.mayBeAtomic([own, earlier]),
        possibleFlag: flag?.stacks,
        mayBeGuarded: unasked !== undefined,
      });
    };
    heldRacesOf(state).tallyOf([site, earlier.site], doubt, describe).count(wave, this.lane);
  }
}
