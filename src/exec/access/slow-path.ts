// Carries out any memory step, one lane at a time, and explains what is wrong with it. The routines in routines/ send
// here the lanes that they cannot handle.
import type { AtomicOperation } from "../../isa/step.ts";
import { COMPUTED, sgprOffset, WAVE } from "../../jit/layout.ts";
import type { Region } from "../launch.ts";
import { LaneAddress } from "./addresses.ts";
import { lowestBit } from "./byte-set.ts";
import type { AccessServices } from "./contract.ts";
import type { InitTracker } from "./init-tracker.ts";
import { LaneData, laterOrigin } from "./lane-data.ts";
import type { LaunchState } from "./launch-state.ts";
import { ENTERED, STAGED } from "./layout.ts";
import { RemoteMemory } from "./remote.ts";
import { Primitives } from "./routines/primitives.ts";
import type { Shadow } from "./shadow.ts";
import { DETAIL_BYTES, ShadowWords } from "./shadow-words.ts";
import { isAtomic, type Site, touchKindOf, wordsOf } from "./site.ts";
import type { Slots } from "./slots.ts";
import { locked, SHARED_WORD } from "./tables.ts";

const LOCAL_DETAIL_ENTRIES = 2 ** 20;
/** Stand for LDS and private memory where a block's number is wanted. */
const LOCAL_BLOCK = { lds: -1, private: -2, global: 0 } as const;

export class SlowPath {
  private readonly words: Int32Array;
  private readonly primitives: Primitives;
  private readonly localShadow: ShadowWords;
  private readonly remote = new RemoteMemory();
  private readonly target: LaneAddress;
  private readonly data: LaneData;
  private readonly compare: LaneData;
  private readonly old: LaneData;

  // The access under way.
  private state!: LaunchState;
  private site!: Site;
  private wave = 0;
  private lane = 0;
  private region: Region | undefined;
  /** Where the lane's first dword and its shadow lie, how far apart later ones are, and its first byte in that dword. */
  private dword = 0;
  private shadowIndex = 0;
  private stride = 0;
  private skew = 0;
  private shadowWords: ShadowWords | undefined;

  constructor(
    private readonly services: AccessServices,
    private readonly shadow: Shadow,
    private readonly slots: Slots,
    private readonly init: InitTracker,
  ) {
    const { arena } = services;
    this.words = arena.i32;
    this.primitives = new Primitives(arena.memory);
    const details = arena.allocateLocal(DETAIL_BYTES * LOCAL_DETAIL_ENTRIES);
    if (details === undefined) throw new Error("a thread has no memory left for its shadow");
    this.localShadow = new ShadowWords(arena.u8, arena.i32, details, LOCAL_DETAIL_ENTRIES, false);
    this.target = new LaneAddress(arena.i32);
    this.data = new LaneData(arena.i32, STAGED.data);
    this.compare = new LaneData(arena.i32, STAGED.compare);
    this.old = new LaneData(arena.i32, STAGED.old);
  }

  run(state: LaunchState, site: Site, wave: number, lanesLow: number, lanesHigh: number): void {
    this.state = state;
    this.site = site;
    this.wave = wave;
    for (let rest = lanesLow; rest !== 0; rest &= rest - 1) this.runLane(lowestBit(rest));
    for (let rest = lanesHigh; rest !== 0; rest &= rest - 1) this.runLane(32 + lowestBit(rest));
    this.remote.settle();
    this.init.endLoad();
    this.slots.noticeUnwriting();
  }

  endTurn(): void {
    this.remote.close();
  }

  private runLane(lane: number): void {
    const { wave, site, state, target, data, old } = this;
    const { step } = site;
    this.lane = lane;
    const tracking = this.words[(wave + WAVE.tracking) / 4] !== 0;
    const unwrittenAddress = tracking && this.init.checkAddress(state, site, wave, lane);
    if (step.data !== undefined) data.fromRegisters(step, step.data, wave, lane);
    if (step.compare !== undefined) this.compare.fromRegisters(step, step.compare, wave, lane);
    const result = step.operation === "load" ? data : old;
    result.clear(wordsOf(step));

    const unsupported = target.locate(step, wave, lane, state.waveSize);
    if (unsupported) this.refuse(unsupported);
    else if (target.bytes > 0 && !(this.translate() && this.transfer()) && !unwrittenAddress) this.reportBadAccess();

    if (step.result === undefined) return;
    // The address has been reported, and whatever it led to would only repeat that.
    if (unwrittenAddress) result.unwritten.fill(0);
    if (!tracking && result.hasUnwritten(wordsOf(step))) this.services.startTracking(wave);
    result.toRegisters(step, step.result, wave, lane);
  }

  /** Finds the lane's bytes, if it may touch them. */
  private translate(): boolean {
    const { words, wave, target, state } = this;
    const { step } = this.site;
    const { address } = target;
    this.region = undefined;
    this.stride = 4;
    if (target.space === "global") {
      const region = state.regionAt(address);
      if (!region || (step.operation !== "load" && !region.writable)) return false;
      if (address + target.bytes > region.high) {
        // Compilers widen scalar loads.
        if (step.space === "scalar" && step.operation === "load") target.bytes = region.high - address;
        else if (!this.continues(region)) return false;
      }
      this.aimAt(region, address);
      return true;
    }
    const inLds = target.space === "lds";
    if (address + target.bytes > (inLds ? state.launch.ldsBytes : state.launch.privateBytes)) return false;
    const storage = words[(wave + (inLds ? WAVE.lds : WAVE.private)) / 4];
    const index = inLds ? address >>> 2 : (address >>> 2) * state.waveSize + this.lane;
    if (!inLds) this.stride = 4 * state.waveSize;
    this.skew = address % 4;
    this.dword = storage + 4 * index;
    this.shadowIndex = storage + words[(inLds ? ENTERED.ldsShadow : ENTERED.privateShadow) / 4] + index;
    this.shadowWords = this.services.options.init ? this.localShadow : undefined;
    return true;
  }

  /** Whether the rest of an access that leaves `region` lies in the next one, as with two mappings side by side. */
  private continues(region: Region): boolean {
    const next = this.state.regionAt(region.high);
    const { step } = this.site;
    if (!next || isAtomic(step) || this.target.address + this.target.bytes > next.high) return false;
    return step.operation === "load" || next.writable;
  }

  private aimAt(region: Region, address: number): void {
    const offset = region.offset + (address - region.low);
    this.region = region;
    this.skew = offset % 4;
    this.dword = offset - this.skew;
    this.shadowIndex = this.dword / 4;
    this.shadowWords = this.services.options.init && region.tracksInit ? this.shadow.words : undefined;
  }

  private transfer(): boolean {
    const { target, region } = this;
    const { operation } = this.site.step;
    if (operation !== "load" && operation !== "store") return this.update(operation);
    const first = region ? Math.min(target.bytes, region.high - target.address) : target.bytes;
    if (!this.move(0, first)) return false;
    const next = region && first < target.bytes ? this.state.regionAt(region.high) : undefined;
    if (!next) return true;
    this.aimAt(next, next.low);
    return this.move(first, target.bytes - first);
  }

  /** Loads or stores `bytes` bytes of the lane's data, from byte `start` of it on. */
  private move(start: number, bytes: number): boolean {
    const { data, region } = this;
    const loads = this.site.step.operation === "load";
    this.record(start, bytes);
    // Shadow is written before its data and read after it, so that no thread sees new data as unwritten.
    if (!loads) this.storeShadow(start, bytes);
    if (region?.remotePid !== undefined) {
      const view = this.services.arena.u8.subarray(data.address + start, data.address + start + bytes);
      if (loads) return this.remote.read(region.remotePid, this.target.address + start, view);
      this.remote.write(region.remotePid, this.target.address + start, view);
      return true;
    }
    for (let done = 0; done < bytes; ) {
      const position = this.skew + done;
      const length = this.stride === 4 ? bytes : Math.min(4 - (position % 4), bytes - done);
      const memory = this.dword + (position >>> 2) * this.stride + (position % 4);
      if (loads) this.primitives.move(data.address + start + done, memory, length);
      else this.primitives.move(memory, data.address + start + done, length);
      done += length;
    }
    if (loads) this.loadShadow(data, start, bytes);
    return true;
  }

  private update(operation: AtomicOperation): boolean {
    const { data, old, region, target } = this;
    const { step } = this.site;
    if (target.bytes < step.bytes) return true;
    if (target.address % step.bytes !== 0 || this.skew !== 0 || (this.stride !== 4 && step.bytes > 4)) {
      this.refuse(`an atomic of ${step.bytes} bytes that is misaligned or in private memory`);
      return true;
    }
    const apply = this.primitives.atomic(operation, step.bytes);
    this.record(0, step.bytes);
    if (region?.remotePid !== undefined) {
      if (!this.updateRemote(region.remotePid, apply)) return false;
    } else {
      this.loadShadow(old, 0, step.bytes);
      apply(this.dword);
    }
    data.combineShadow(operation, wordsOf(step), old, this.compare);
    this.storeShadow(0, step.bytes);
    return true;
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

  private record(start: number, bytes: number): void {
    const { region, state } = this;
    if (!region || !this.services.options.footprints || state.isInternal(region)) return;
    const low =
      region.remotePid === undefined ? this.dword + this.skew - region.blockOffset : this.target.address + start;
    state.recorders.of(region, touchKindOf(this.site.step)).add(low, low + bytes);
  }

  private loadShadow(into: LaneData, start: number, bytes: number): void {
    const { shadowWords, target, region } = this;
    if (!shadowWords) return;
    for (let done = 0, length = 0; done < bytes; done += length) {
      const inMemory = this.skew + done;
      const inData = start + done;
      length = Math.min(4 - (inMemory % 4), 4 - (inData % 4), bytes - done);
      const index = this.shadowIndex + ((inMemory >>> 2) * this.stride) / 4;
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
      into.unwritten[word] |= bits;
      into.origins[word] = origin;
    }
  }

  private storeShadow(start: number, bytes: number): void {
    const { shadowWords, data } = this;
    for (let done = 0, length = 0; done < bytes; done += length) {
      const inMemory = this.skew + done;
      const inData = start + done;
      length = Math.min(4 - (inMemory % 4), 4 - (inData % 4), bytes - done);
      const mask = (-1 >>> (32 - 8 * length)) << (8 * (inMemory % 4));
      const bits = ((data.unwritten[inData >>> 2] >>> (8 * (inData % 4))) << (8 * (inMemory % 4))) & mask;
      const origin = data.origins[inData >>> 2];
      shadowWords?.write(this.shadowIndex + ((inMemory >>> 2) * this.stride) / 4, mask, bits, origin);
      if (bits !== 0 && origin & COMPUTED && this.region?.hostVisible && !this.state.isInternal(this.region)) {
        this.init.report(this.state, "host-visible", this.wave, this.site.offset, this.lane, origin);
      }
    }
  }

  private reportBadAccess(): void {
    const { wave, lane, target, services } = this;
    const { step, offset, id } = this.site;
    this.state.tallies.add(target.space, wave, offset, lane, () => {
      const hints: bigint[] = [];
      if (step.scalarBase !== undefined) {
        hints.push(services.arena.view.getBigUint64(wave + sgprOffset(step.scalarBase), true));
      }
      const last = target.space === "global" ? this.slots.lastRegionOf(id) : undefined;
      if (last !== undefined) hints.push(BigInt(last));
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
    });
  }

  private refuse(what: string): void {
    const { state, site } = this;
    if (state.refusedSite === site) return;
    state.refusedSite = site;
    this.services.emit({ type: "unsupported", place: this.services.placeOf(this.wave, site.offset, this.lane), what });
  }
}
