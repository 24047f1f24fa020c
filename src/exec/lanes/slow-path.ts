// Carries out any memory step, one lane at a time, and explains what is wrong with it. The routines in routines/ send
// here the lanes that they cannot handle.

import { lowestBit } from "../../base/byte-set.ts";
import { type AtomicOperation, isAtomic } from "../../isa/step.ts";
import { COMPUTED, sgprOffset, WAVE } from "../../jit/layout.ts";
import type { Carriers } from "../access/carriers.ts";
import type { AccessServices } from "../access/contract.ts";
import type { InitTracker } from "../access/init-tracker.ts";
import type { LaunchState } from "../access/launch-state.ts";
import { CARRY, GROUP_STATE, STAGED, setLong } from "../access/layout.ts";
import type { RaceDetector } from "../access/races/detector.ts";
import type { Shadow } from "../access/shadow.ts";
import { DETAIL, LOCAL_DETAIL_ENTRIES, ShadowWords } from "../access/shadow-words.ts";
import { type Site, touchKindOf, wordsOf } from "../access/site.ts";
import { locked, SHARED_WORD } from "../access/tables.ts";
import { Tally } from "../access/tallies.ts";
import { SHARED_START } from "../arena.ts";
import { type BadAccess, HOST_WRITE_WINDOW, type Region } from "../launch.ts";
import type { Primitives } from "../routines/primitives.ts";
import { LaneData, laterOrigin } from "./lane-data.ts";
import { LaneTarget } from "./lane-target.ts";
import { RemoteMemory } from "./remote.ts";

/** Stand for LDS and private memory where a block's number is wanted. */
const LOCAL_BLOCK = { lds: -1, private: -2, global: 0 } as const;

export class SlowPath {
  private readonly words: Int32Array;
  private readonly localShadow: ShadowWords;
  private readonly remote = new RemoteMemory();
  private readonly target: LaneTarget;
  private readonly data: LaneData;
  private readonly compare: LaneData;
  private readonly old: LaneData;

  // The access under way.
  private state!: LaunchState;
  private site!: Site;
  private wave = 0;
  private lane = 0;
  /** An address made of unwritten bits is reported, and whatever it leads to would only repeat that. */
  private astray = false;
  /** How many of an atomic's bytes lie past the end of its memory. */
  private overhang = 0;
  /** How many dwords have had unwritten bits in global memory or LDS, and where the last of them did. */
  private carried = 0;
  private carriedIn: Region | undefined;
  private carriedAt = 0;

  constructor(
    private readonly services: AccessServices,
    private readonly shadow: Shadow,
    private readonly primitives: Primitives,
    private readonly init: InitTracker,
    private readonly carriers: Carriers,
    private readonly races: RaceDetector | undefined,
  ) {
    const { arena } = services;
    this.words = arena.i32;
    const details = arena.requireLocal(DETAIL.bytes * LOCAL_DETAIL_ENTRIES);
    setLong(arena.i32, CARRY.localDetails, details);
    this.localShadow = new ShadowWords(arena.u8, arena.i32, details, LOCAL_DETAIL_ENTRIES, false);
    this.target = new LaneTarget(arena, primitives);
    this.data = new LaneData(arena.i32, STAGED.data);
    this.compare = new LaneData(arena.i32, STAGED.compare);
    this.old = new LaneData(arena.i32, STAGED.old);
  }

  run(state: LaunchState, site: Site, wave: number, lanesLow: number, lanesHigh: number): void {
    if (this.carriers.serve(site, wave, state.waveSize, lanesLow, lanesHigh)) return;
    this.carried = 0;
    this.state = state;
    this.site = site;
    this.wave = wave;
    this.races?.beginStep(state, site, wave);
    for (let rest = lanesLow; rest !== 0; rest &= rest - 1) this.runLane(lowestBit(rest));
    for (let rest = lanesHigh; rest !== 0; rest &= rest - 1) this.runLane(32 + lowestBit(rest));
    this.remote.settle();
    if (this.carried > 0) this.permitCarrier();
    this.init.endLoad();
    this.races?.endStep();
  }

  endTurn(): void {
    this.remote.close();
    this.carriers.endTurn();
  }

  private noteCarried(): void {
    if (this.target.space === "private") return;
    this.carried++;
    this.carriedIn = this.target.region;
    this.carriedAt = this.target.address;
  }

  private permitCarrier(): void {
    const { carriedIn: region, carriedAt, site } = this;
    const permit = { low: 0, high: SHARED_START, origin: this.init.sharedOrigin(region?.block ?? LOCAL_BLOCK.lds) };
    if (region) {
      const window = carriedAt - (carriedAt % HOST_WRITE_WINDOW);
      const loads = site.step.operation === "load";
      permit.low = region.offset + (loads ? Math.max(window - region.low, 0) : 0);
      permit.high =
        region.offset + (loads ? Math.min(window + HOST_WRITE_WINDOW, region.high) : region.high) - region.low;
    }
    this.carriers.permit(site, permit, this.carried);
  }

  private runLane(lane: number): void {
    const { wave, site, state, target, data, old } = this;
    const { step } = site;
    this.lane = lane;
    this.overhang = 0;
    const tracking = this.words[(wave + WAVE.tracking) / 4] !== 0;
    this.astray = tracking && this.init.checkAddress(state, site, wave, lane);
    if (step.data !== undefined) data.fromRegisters(step, step.data, wave, lane);
    if (step.compare !== undefined) this.compare.fromRegisters(step, step.compare, wave, lane);
    const result = step.operation === "load" ? data : old;
    result.clear(wordsOf(step));

    const unsupported = target.locate(step, wave, lane, state.waveSize);
    if (unsupported) this.refuse(unsupported);
    else if (target.bytes > 0) {
      const done = (target.translate(state, step, wave, lane) || this.admitLastDword()) && this.transfer();
      if (!done && !this.astray) this.reportBadAccess();
    }

    if (step.result === undefined) return;
    if (this.astray) result.unwritten.fill(0);
    if (!tracking && result.hasUnwritten(wordsOf(step))) this.services.startTracking(wave);
    result.toRegisters(step, step.result, wave, lane);
  }

  /**
   * Compilers build atomics on 8 and 16 bits from a load and an atomic of the dword around them, which may overhang the
   * end. So such an atomic is good if it leaves the rest alone, and the load is judged by whether one follows.
   */
  private admitLastDword(): boolean {
    const { state, target, wave, lane } = this;
    const { step } = this.site;
    const { address, space } = target;
    if (step.bytes !== 4 || address % 4 !== 0 || space === "private" || this.astray) return false;
    const inside = (space === "lds" ? state.launch.ldsBytes : (state.regionAt(address)?.high ?? 0)) - address;
    if (inside <= 0 || inside >= 4) return false;
    if (step.operation === "load") {
      if (!state.overhangs.has(address)) state.overhangs.set(address, new Tally(this.services.arena, this.badAccess()));
      state.overhangs.get(address)?.count(wave, lane);
    } else if (this.data.changedBits(step.operation, this.compare) >>> (8 * inside) !== 0) return false;
    else state.overhangs.set(address, undefined);
    target.bytes = inside;
    const found = target.translate(state, step, wave, lane);
    if (step.operation !== "load") target.bytes = step.bytes;
    this.overhang = 4 - inside;
    return found;
  }

  private transfer(): boolean {
    const { target } = this;
    const { region } = target;
    const { operation } = this.site.step;
    if (operation !== "load" && operation !== "store") return this.update(operation);
    const first = region ? Math.min(target.bytes, region.high - target.address) : target.bytes;
    if (!this.move(0, first)) return false;
    const next = region && first < target.bytes ? this.state.regionAt(region.high) : undefined;
    if (!next) return true;
    target.aimAt(next, next.low);
    return this.move(first, target.bytes - first);
  }

  /** Loads or stores `bytes` bytes of the lane's data, from byte `start` of it on. */
  private move(start: number, bytes: number): boolean {
    const { data, target } = this;
    const loads = this.site.step.operation === "load";
    const pid = target.region?.remotePid;
    this.record(start, bytes, data.address + start);
    // Shadow is written before its data and read after it, so that no thread sees new data as unwritten.
    if (!loads) this.storeShadow(start, bytes);
    if (pid !== undefined) {
      const view = this.services.arena.u8.subarray(data.address + start, data.address + start + bytes);
      if (loads) return this.remote.read(pid, target.address + start, view);
      this.remote.write(pid, target.address + start, view);
      return true;
    }
    target.copy(loads, data.address + start, bytes);
    if (loads) this.loadShadow(data, start, bytes);
    return true;
  }

  private update(operation: AtomicOperation): boolean {
    const { data, old, target } = this;
    const { step } = this.site;
    if (target.bytes < step.bytes) return true;
    if (target.address % step.bytes !== 0 || target.skew !== 0 || (target.stride !== 4 && step.bytes > 4)) {
      this.refuse(`an atomic of ${step.bytes} bytes that is misaligned or in private memory`);
      return true;
    }
    const bytes = step.bytes - this.overhang;
    const apply = this.primitives.atomic(operation, step.bytes);
    if (target.region?.remotePid !== undefined) {
      if (!this.updateRemote(target.region.remotePid, apply)) return false;
    } else {
      this.loadShadow(old, 0, bytes);
      apply(target.dword);
    }
    this.record(0, bytes, old.address);
    if (operation === "cmpswap") this.excuseRetry();
    data.combineShadow(operation, wordsOf(step), old, this.compare);
    this.storeShadow(0, bytes);
    return true;
  }

  /** Compilers build atomics on floats, and on part of a word, from a loop that expects whatever it last read. */
  private excuseRetry(): void {
    const { old, compare } = this;
    for (let word = 0; word < wordsOf(this.site.step); word++) {
      if (old.unwritten[word] === 0 || compare.unwritten[word] === 0) continue;
      for (const { origins } of [old, compare]) this.init.excuse(this.state, origins[word]);
    }
  }

  /** Atomic among kernels. Nothing can make it so against the program's own threads. */
  private updateRemote(pid: number, apply: (offset: number) => void): boolean {
    const { address, bytes } = this.target;
    const view = this.services.arena.u8.subarray(STAGED.remote, STAGED.remote + bytes);
    return locked(this.words, SHARED_WORD.remoteAtomicLock, () => {
      if (!this.remote.read(pid, address, view)) return false;
      const before = view.slice();
      apply(STAGED.remote);
      if (before.some((byte, i) => byte !== view[i])) this.remote.write(pid, address, view);
      this.remote.settle();
      return true;
    });
  }

  /** For the checks for races. A write changes nothing if memory holds the bytes at `staged`. */
  private record(start: number, bytes: number, staged: number): void {
    const { target, site } = this;
    const { region } = target;
    if (target.space !== "private" && !this.astray) this.races?.access(target, this.lane, start, bytes, staged);
    if (!region || region.internal || !this.services.options.footprints) return;
    const low = region.remotePid === undefined ? target.dword + target.skew : target.address + start;
    this.state.recorders.of(region, touchKindOf(site.step)).add(low, low + bytes, site.offset);
  }

  private get shadowWords(): ShadowWords | undefined {
    const { region } = this.target;
    if (!this.services.options.init || (region && !region.tracksInit)) return undefined;
    return region ? this.shadow.words : this.localShadow;
  }

  private loadShadow(into: LaneData, start: number, bytes: number): void {
    const { shadowWords, target } = this;
    const { region } = target;
    if (!shadowWords) return;
    for (let done = 0, length = 0; done < bytes; done += length) {
      const inMemory = target.skew + done;
      const inData = start + done;
      length = Math.min(4 - (inMemory % 4), 4 - (inData % 4), bytes - done);
      const index = target.shadowIndex + ((inMemory >>> 2) * target.stride) / 4;
      const mask = (-1 >>> (32 - 8 * length)) << (8 * (inMemory % 4));
      let bits = shadowWords.read(index) & mask;
      if (bits !== 0 && region && this.init.adoptHostWrites(target.address + inData)) {
        bits = shadowWords.read(index) & mask;
      }
      if (bits === 0) continue;
      bits = (bits >>> (8 * (inMemory % 4))) << (8 * (inData % 4));
      const word = inData >>> 2;
      let origin = laterOrigin(shadowWords.origin, into.origins[word]);
      if ((origin & ~COMPUTED) === 0) {
        const address = target.address + 4 * word + (lowestBit(bits) >>> 3);
        const block = region?.block ?? LOCAL_BLOCK[target.space];
        origin |= this.init.newOrigin(this.state, this.site, this.wave, this.lane, target.space, block, address);
      }
      this.noteCarried();
      into.unwritten[word] |= bits;
      into.origins[word] = origin;
    }
  }

  private storeShadow(start: number, bytes: number): void {
    const { shadowWords, data, target, words } = this;
    for (let done = 0, length = 0; done < bytes; done += length) {
      const inMemory = target.skew + done;
      const inData = start + done;
      length = Math.min(4 - (inMemory % 4), 4 - (inData % 4), bytes - done);
      const mask = (-1 >>> (32 - 8 * length)) << (8 * (inMemory % 4));
      const bits = ((data.unwritten[inData >>> 2] >>> (8 * (inData % 4))) << (8 * (inMemory % 4))) & mask;
      const origin = data.origins[inData >>> 2];
      shadowWords?.write(target.shadowIndex + ((inMemory >>> 2) * target.stride) / 4, mask, bits, origin);
      if (bits === 0) continue;
      if (shadowWords) this.noteCarried();
      if (target.space === "lds" && shadowWords) {
        const written = (words[(this.wave + WAVE.group) / 4] + GROUP_STATE.ldsWritten) / 4;
        words[written] = Math.min(words[written], target.address & ~3);
      }
      if (origin & COMPUTED && target.region?.hostVisible) {
        this.init.report(this.state, "host-visible", this.wave, this.site.offset, this.lane, origin);
      }
    }
  }

  private reportBadAccess(): void {
    const { state, site, wave, target } = this;
    state.badAccesses.at(wave, site.offset, -LOCAL_BLOCK[target.space], () => this.badAccess()).count(wave, this.lane);
  }

  private badAccess(): BadAccess {
    const { wave, lane, target, services } = this;
    const { step, offset, region } = this.site;
    const hints: bigint[] = [];
    if (step.scalarBase !== undefined) {
      hints.push(services.arena.view.getBigUint64(wave + sgprOffset(step.scalarBase), true));
    }
    if (region && target.space === "global") hints.push(BigInt(region.low));
    return {
      type: "bad-access",
      place: services.placeOf(wave, offset, lane),
      space: target.space,
      access: isAtomic(step) ? "atomic" : step.operation === "load" ? "read" : "write",
      address: target.exact(step, wave, lane),
      bytes: target.bytes,
      threads: 0,
      hints,
    };
  }

  private refuse(what: string): void {
    const { state, site } = this;
    if (state.refusedSite === site) return;
    state.refusedSite = site;
    this.services.emit({ type: "unsupported", place: this.services.placeOf(this.wave, site.offset, this.lane), what });
  }
}
