// The rules of the `races` check. Two accesses conflict if one writes and they are not both atomic. A word that is
// read as a flag never races, and since its reader may come last, races are held until their launch ends.

import type { AccessServices } from "../../exec/access/contract.ts";
import type { LaunchState } from "../../exec/access/launch-state.ts";
import { getLong, setLong } from "../../exec/access/layout.ts";
import { accessKindOf, type Site } from "../../exec/access/site.ts";
import { Tally } from "../../exec/access/tallies.ts";
import { variantOf } from "../../exec/code-cache.ts";
import { LaneAddress } from "../../exec/lanes/addresses.ts";
import type { LaneAccess } from "../../exec/lanes/lane-access.ts";
import { usesOfLoad } from "../../flow/load-uses.ts";
import { EXEC } from "../../isa/registers.ts";
import { isAtomic } from "../../isa/step.ts";
import { CALL_BYTES, sgprOffset, WAVE } from "../../jit/layout.ts";
import type { Watched } from "../order/rehearsal.ts";
import type { CellStore } from "./cell-store.ts";
import type { DataRace } from "./events.ts";
import { CELL, CELL_INFO, THREAD_STATE, WAVE_BITS } from "./layout.ts";
import { Epoch, Order, type Ordering, SERIALS } from "./order.ts";
import type { Pollers } from "./pollers.ts";

/** No wave has this number in practice, so generated code never replaces a flag's mark. */
const NOBODY = -1;

interface Held {
  tally: Tally<DataRace>;
  sites: Site[];
}

interface LaunchRaces {
  epoch: Epoch;
  /** By the two instructions. */
  held: Map<number, Held>;
}

/** One dword of one lane's access. Either cell is 0 if there is none. */
interface Touch extends Watched {
  address: number;
  bytes: number;
  writes: number;
  reads: number;
}

/** A volatile or atomic load may look at what atomics update. */
const peeksAt = ({ step }: Site, other: Site): boolean =>
  step.operation === "load" && step.coherent === true && isAtomic(other.step);

export class RaceDetector {
  private readonly target: LaneAddress;
  private readonly words: Int32Array;
  private readonly order: Order;
  private readonly launches = new Map<LaunchState, LaunchRaces>();
  /** Starts far from the small numbers that garbage in LDS cells tends to hold. */
  private nextSerial = 0x2545f49;

  // The step under way.
  private state!: LaunchState;
  private launch!: LaunchRaces;
  private site!: Site;
  private wave = 0;
  /** It is coherent and returns a value, and may do so to learn of another wave's progress. */
  private acquires = false;
  /** Its reads of what another wave has written, which race unless it turns out to poll. */
  private readonly suspects: Touch[] = [];

  constructor(
    private readonly services: AccessServices,
    private readonly sites: readonly Site[],
    private readonly cells: CellStore,
    private readonly probe: Pollers,
    releases: number,
  ) {
    this.words = services.arena.i32;
    this.target = new LaneAddress(this.words);
    this.order = new Order(services.arena, releases);
  }

  enter(state: LaunchState): void {
    let launch = this.launches.get(state);
    if (!launch) {
      launch = { epoch: new Epoch(state.launch, this.order.tick(), this.nextSerial), held: new Map() };
      this.nextSerial = (this.nextSerial + launch.epoch.groups) % SERIALS;
      this.launches.set(state, launch);
    }
    this.launch = launch;
    setLong(this.words, THREAD_STATE.startTime, launch.epoch.startTime);
    this.words[THREAD_STATE.firstSerial / 4] = launch.epoch.firstSerial;
  }

  /** For the launch that has been entered. */
  get holdsRaces(): boolean {
    return this.launch.held.size > 0;
  }

  finish(state: LaunchState): void {
    for (const { tally, sites } of this.launches.get(state)?.held.values() ?? []) {
      if (!sites.some((site) => this.isHarmless(state, site))) this.services.emit(tally.event);
    }
    this.launches.delete(state);
  }

  beginStep(state: LaunchState, site: Site, wave: number): void {
    this.state = state;
    this.site = site;
    this.wave = wave;
    this.order.beginStep(this.launch.epoch, wave);
    this.acquires = site.step.coherent === true && site.step.result !== undefined && !this.readsSharedArray();
    if (site.step.coherent && site.step.operation !== "load") this.order.release();
  }

  /** Takes `length` bytes from byte `start` of the lane's access on. */
  access(target: LaneAccess, start: number, length: number): void {
    const { step } = this.site;
    const { region, skew, lane } = target;
    const { acquires } = this;
    const isRemote = region?.remotePid !== undefined;
    if (acquires && (region?.internal || region?.hostVisible || isRemote)) this.order.acquireUnknown(isRemote);
    if (region?.internal || isRemote) return;

    const changes = target.changes(start, length);
    const readsFlag = acquires && (!changes || step.operation === "swap" || step.operation === "cmpswap");
    for (let at = 0; at < skew + length; at += 4) {
      const bytes = (0xf << Math.max(skew - at, 0)) & (0xf >> Math.max(at + 4 - skew - length, 0));
      const touch = this.locate(target, lane, at, bytes);
      touch.address += start + Math.max(at - skew, 0);
      if (readsFlag) this.markFlag(touch);
      const isFlag = this.isFlag(touch);
      if (step.operation !== "load" && !isFlag) this.checkWrite(touch, changes);
      if (acquires || (isFlag && step.operation === "load")) this.acquire(touch);
      if (step.operation !== "load") this.noteWrite(touch, isFlag);
      else if (!isFlag) this.checkRead(touch);
    }
  }

  endStep(): void {
    if (this.suspects.length === 0) return;
    const suspects = this.suspects.splice(0);
    const polls = this.probe.polls({
      state: this.state,
      site: this.site,
      wave: this.wave,
      loaded: true,
      watched: suspects,
    });
    for (const touch of suspects) {
      if (!polls) this.hold(touch, touch.writes, this.conflict(touch, touch.writes));
      else {
        this.markFlag(touch);
        this.acquire(touch);
      }
    }
  }

  /** A load through a volatile pointer into LDS, with an element for each lane, reads data unless it turns out to poll. */
  private readsSharedArray(): boolean {
    const { words, wave, target } = this;
    const { step } = this.site;
    if (step.operation !== "load" || step.space !== "flat") return false;
    let first: number | undefined;
    for (let lane = 0; lane < this.state.waveSize; lane++) {
      if (!((words[(wave + sgprOffset(EXEC + (lane >> 5))) / 4] >>> lane) & 1)) continue;
      target.locate(step, wave, lane, this.state.waveSize);
      if (target.space !== "lds") return false;
      first ??= target.address;
      if (target.address !== first) return true;
    }
    return false;
  }

  /** Compilers move a load of a variable out of its `if`, so that waves read it which the source does not let. */
  private isHarmless(state: LaunchState, site: Site): boolean {
    if (site.step.operation !== "load") return false;
    const variant = variantOf(this.services.arena, state.launch.image, state.waveSize, false);
    return this.probe.has(state.launch.image.codeId, site.offset) || usesOfLoad(variant, site.offset).onlySelected;
  }

  private locate(target: LaneAccess, lane: number, at: number, bytes: number): Touch {
    const { words, cells } = this;
    const { space, address } = target;
    const touch = { lane, space, address, start: address, bytes, writes: 0, reads: 0 };
    if (space === "lds") {
      const lds = words[(this.wave + WAVE.lds) / 4];
      const cell = lds + ((target.dword + at - lds) / 4) * CELL.bytes;
      touch.writes = cell + words[THREAD_STATE.ldsWriteCells / 4];
      touch.reads = cell + words[THREAD_STATE.ldsReadCells / 4];
      return touch;
    }
    const offset = target.dword + at;
    const writes = this.site.step.operation !== "load";
    if (writes && this.site.step.coherent) cells.planesFor(offset, false);
    const planes = cells.planesFor(offset, writes);
    touch.writes = planes.writes && planes.writes + (offset / 4) * CELL.bytes;
    touch.reads = planes.reads && planes.reads + (offset / 4) * CELL.bytes;
    return touch;
  }

  private info(cell: number): number {
    return this.words[(cell + CELL.info) >> 2];
  }

  private isCurrent({ space }: Touch, cell: number): boolean {
    return cell !== 0 && this.order.isCurrent(cell, space === "lds");
  }

  private isFlag(touch: Touch): boolean {
    return this.isCurrent(touch, touch.reads) && (this.info(touch.reads) & CELL_INFO.flag) !== 0;
  }

  private markFlag(touch: Touch): void {
    const { held } = this.launch;
    if (this.isFlag(touch)) return;
    this.stamp(touch.reads, CELL_INFO.bytes | CELL_INFO.flag);
    this.words[(touch.reads + CELL.actor) >> 2] = NOBODY;
    for (const [key, { tally }] of held) {
      const { space, address } = tally.event;
      if (space === touch.space && Math.floor(address / 4) === Math.floor(touch.address / 4)) held.delete(key);
    }
  }

  private acquire(touch: Touch): void {
    if (this.isCurrent(touch, touch.writes)) this.order.acquire(touch.writes, touch.bytes, touch.space === "lds");
    else if (this.cells.lostAt >= this.launch.epoch.startTime) this.order.acquireUnknown(true);
  }

  private conflict(touch: Touch, cell: number): Ordering {
    return cell !== 0 && this.info(cell) & touch.bytes ? this.order.judge(cell, touch.space === "lds") : "ordered";
  }

  private checkRead(touch: Touch): void {
    if (this.conflict(touch, touch.writes) !== "ordered") this.suspects.push(touch);
    // Of two unordered reads the older one stays, as the less likely to be ordered before a later write.
    if (this.order.judge(touch.reads, touch.space === "lds") === "ordered") this.stamp(touch.reads, touch.bytes);
  }

  private checkWrite(touch: Touch, changes: boolean): void {
    const { step } = this.site;
    const withWrite = this.conflict(touch, touch.writes);
    if (withWrite !== "ordered") {
      // Waves that all store the same value, as in `found = true`, may be using atomic stores.
      if (!changes && !isAtomic(step) && !isAtomic(this.siteOf(touch.writes).step)) return;
      if (!step.coherent || !(this.info(touch.writes) & CELL_INFO.atomic)) this.hold(touch, touch.writes, withWrite);
    }
    this.hold(touch, touch.reads, this.conflict(touch, touch.reads));
  }

  /** Atomics do not race with each other, so one must not wipe out what the next, or a plain access, would race with. */
  private noteWrite(touch: Touch, isFlag: boolean): void {
    const { words, order } = this;
    const { writes, reads, space } = touch;
    if (this.site.step.coherent && !isFlag && this.isCurrent(touch, writes)) {
      if (!(this.info(writes) & CELL_INFO.atomic))
        words.copyWithin(reads >> 2, writes >> 2, (writes + CELL.bytes) >> 2);
      else if (order.judge(writes, space === "lds") !== "ordered") return;
    }
    this.stamp(writes, touch.bytes);
  }

  private stamp(cell: number, bits: number): void {
    const { words, order, site } = this;
    const sameStep = getLong(words, cell + CELL.time) === order.now ? this.info(cell) & CELL_INFO.bytes : 0;
    const atomic = site.step.coherent ? CELL_INFO.atomic : 0;
    setLong(words, cell + CELL.time, order.now);
    words[(cell + CELL.actor) >> 2] = order.actor;
    words[(cell + CELL.info) >> 2] = (site.id << CELL_INFO.siteShift) | atomic | sameStep | bits;
  }

  private siteOf(cell: number): Site {
    return this.sites[this.info(cell) >>> CELL_INFO.siteShift];
  }

  private hold(touch: Touch, cell: number, verdict: Ordering): void {
    if (verdict === "ordered") return;
    const { site, wave, launch, services } = this;
    const earlier = this.siteOf(cell);
    if (peeksAt(site, earlier) || peeksAt(earlier, site)) return;
    const key = site.id * 2 ** 26 + earlier.id;
    let held = launch.held.get(key);
    if (!held) {
      const actor = this.words[(cell + CELL.actor) >> 2];
      const caller = this.order.callerOf(cell);
      const tally = new Tally<DataRace>(services.arena, {
        type: "data-race",
        place: services.placeOf(wave, site.offset, touch.lane),
        space: touch.space === "lds" ? "lds" : "global",
        address: touch.address,
        access: accessKindOf(site.step),
        threads: 0,
        earlier: {
          stack: caller === undefined ? [earlier.offset] : [earlier.offset, caller - CALL_BYTES],
          access: accessKindOf(earlier.step),
          group: launch.epoch.groupOf(actor),
          wave: actor & (2 ** WAVE_BITS - 1),
        },
        unfenced: verdict === "unfenced",
      });
      held = { tally, sites: [site, earlier] };
      launch.held.set(key, held);
    }
    held.tally.count(wave, touch.lane);
  }
}
