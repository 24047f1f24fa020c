// Carries out any memory step, one lane at a time, and tells of the accesses that it refuses. The routines send here the
// lanes that they cannot handle.
import { lowestBit } from "../../base/byte-set.ts";
import type { AtomicOperation } from "../../isa/step.ts";
import type { LaunchState } from "../access/launch-state.ts";
import { STAGED } from "../access/layout.ts";
import { ATOMIC_LOCK, locked } from "../access/lock.ts";
import { type Site, wordsOf } from "../access/site.ts";
import { Tally } from "../access/tallies.ts";
import { having, type Instrument, type Workbench } from "../instrument.ts";
import { formOf } from "../remote-updates.ts";
import { LaneAccess } from "./lane-access.ts";
import { RemoteMemory } from "./remote.ts";
import { ZeroReads } from "./zero-reads.ts";

export class SlowPath {
  private readonly remote: RemoteMemory;
  private readonly access: LaneAccess;
  private readonly zeroReads: ZeroReads;
  private readonly beginners;
  private readonly touchers;
  private readonly enders;
  /** How many of an atomic's bytes lie past the end of its memory. */
  private overhang = 0;

  constructor(
    private readonly bench: Workbench,
    private readonly instruments: readonly Instrument[],
  ) {
    this.remote = new RemoteMemory(bench.updateRemote);
    this.access = new LaneAccess(bench, bench.primitives);
    this.zeroReads = new ZeroReads(bench.arena);
    this.beginners = having(instruments, "beginLane");
    this.touchers = having(instruments, "touch");
    this.enders = having(instruments, "endLane");
  }

  run(state: LaunchState, site: Site, wave: number, lanesLow: number, lanesHigh: number): void {
    const { access, instruments } = this;
    for (const instrument of instruments) if (instrument.takeStep?.(site, wave, lanesLow, lanesHigh)) return;
    access.state = state;
    access.site = site;
    access.wave = wave;
    for (const instrument of instruments) instrument.beginStep?.(access);
    for (let rest = lanesLow; rest !== 0; rest &= rest - 1) this.runLane(lowestBit(rest));
    for (let rest = lanesHigh; rest !== 0; rest &= rest - 1) this.runLane(32 + lowestBit(rest));
    this.remote.settle();
    for (const instrument of instruments) instrument.endStep?.(access);
  }

  endTurn(): void {
    this.remote.close();
  }

  private runLane(lane: number): void {
    const { access } = this;
    const { wave, state } = access;
    const { step } = access.site;
    access.lane = lane;
    access.astray = false;
    this.overhang = 0;
    if (step.data !== undefined) access.data.fromRegisters(step, step.data, wave, lane);
    if (step.compare !== undefined) access.compare.fromRegisters(step, step.compare, wave, lane);
    const result = step.operation === "load" ? access.data : access.old;
    result.clear(wordsOf(step));

    const unsupported = access.locate(step, wave, lane, state.waveSize);
    for (const instrument of this.beginners) instrument.beginLane(access);
    if (unsupported) this.refuse(unsupported);
    else if (access.bytes > 0) {
      const done =
        (access.translate(state, step, wave, lane) || this.admitLastDword()) && !this.isForbidden() && this.transfer();
      if (!done && !access.astray && !this.zeroReads.isMeant(access)) access.report(access.space, access.asBad);
    }
    for (const instrument of this.enders) instrument.endLane(access);
    if (step.result !== undefined) result.toRegisters(step, step.result, wave, lane);
  }

  /**
   * Compilers build atomics on 8 and 16 bits from a load and an atomic of the dword around them, which may overhang the
   * end. So such an atomic is good if it leaves the rest alone, and the load is judged by whether one follows.
   */
  private admitLastDword(): boolean {
    const { access } = this;
    const { state, wave, lane, address, space } = access;
    const { step } = access.site;
    if (step.bytes !== 4 || address % 4 !== 0 || space === "private" || access.astray) return false;
    const inside = (space === "lds" ? state.launch.ldsBytes : (state.regionAt(address)?.high ?? 0)) - address;
    if (inside <= 0 || inside >= 4) return false;
    if (step.operation === "load") {
      if (!state.overhangs.has(address)) state.overhangs.set(address, new Tally(this.bench.arena, access.asBad()));
      state.overhangs.get(address)?.count(wave, lane);
    } else if (access.data.changedBits(step.operation, access.compare) >>> (8 * inside) !== 0) return false;
    else state.overhangs.set(address, undefined);
    access.bytes = inside;
    const found = access.translate(state, step, wave, lane);
    if (step.operation !== "load") access.bytes = step.bytes;
    this.overhang = 4 - inside;
    return found;
  }

  private isForbidden(): boolean {
    const { site, region } = this.access;
    return (
      region !== undefined && this.instruments.some((instrument) => instrument.forbids?.(site, region, this.access))
    );
  }

  private transfer(): boolean {
    const { access } = this;
    const { region } = access;
    const { operation } = access.site.step;
    if (operation !== "load" && operation !== "store") return this.update(operation);
    const first = region ? Math.min(access.bytes, region.high - access.address) : access.bytes;
    if (!this.move(0, first)) return false;
    const next = region && first < access.bytes ? access.state.regionAt(region.high) : undefined;
    if (!next) return true;
    access.aimAt(next, next.low);
    return this.move(first, access.bytes - first);
  }

  /** Loads or stores `bytes` bytes of the lane's data, from byte `start` of it on. */
  private move(start: number, bytes: number): boolean {
    const loads = this.access.site.step.operation === "load";
    // So no thread sees new data before what instruments record of it.
    if (!loads) this.touch(start, bytes);
    if (!this.copy(loads, this.access.data.address + start, start, bytes)) return false;
    if (loads) this.touch(start, bytes);
    return true;
  }

  /** Between the lane's memory and the bytes at `staged`. */
  private copy(loads: boolean, staged: number, start: number, bytes: number): boolean {
    const { access } = this;
    const pid = access.region?.remotePid;
    if (pid === undefined) {
      access.copy(loads, staged, bytes);
      return true;
    }
    const view = this.bench.arena.u8.subarray(staged, staged + bytes);
    return this.remote[loads ? "read" : "write"](pid, access.remoteAddress + start, view);
  }

  private update(operation: AtomicOperation): boolean {
    const { access } = this;
    const { bytes } = access.site.step;
    if (access.bytes < bytes) return true;
    const apply = this.bench.primitives.atomic(operation, bytes);
    if (access.stride !== 4 || (access.dword + access.skew) % bytes !== 0) {
      if (!this.updateCopy(apply)) return false;
    } else if (access.region?.remotePid === undefined) apply(access.pointer);
    else if (!this.updateRemote(operation, access.remoteAddress, apply)) return false;
    this.touch(0, bytes - this.overhang);
    return true;
  }

  private updateRemote(operation: AtomicOperation, address: number, apply: (offset: number) => void): boolean {
    const { access, remote } = this;
    const { view } = this.bench.arena;
    const { bytes, result } = access.site.step;
    const staged = (at: number): bigint => BigInt.asUintN(8 * bytes, view.getBigUint64(at, true));
    if (!this.copy(true, STAGED.old, 0, bytes)) return false;
    const form = formOf(operation, staged(STAGED.data), staged(STAGED.compare));
    if (form) {
      remote.post({ ...form, address, bytes });
      if (result !== undefined) view.setBigUint64(STAGED.old, remote.carryOut() ?? 0n, true);
      return true;
    }
    for (let old = staged(STAGED.old); ; ) {
      view.setBigUint64(STAGED.word, old, true);
      apply(STAGED.word);
      if (staged(STAGED.word) === old) return true;
      remote.post({ address, bytes, how: "if equal", first: staged(STAGED.word), second: old });
      const found = remote.carryOut() ?? old;
      if (found === old) return true;
      old = found;
    }
  }

  /** For a word that is misaligned or in private memory: atomic only among the lanes that come here. */
  private updateCopy(apply: (offset: number) => void): boolean {
    const { arena } = this.bench;
    const { bytes } = this.access;
    const view = arena.u8.subarray(STAGED.word, STAGED.word + bytes);
    return locked(arena.i32, ATOMIC_LOCK, () => {
      if (!this.copy(true, STAGED.word, 0, bytes)) return false;
      const before = view.slice();
      apply(STAGED.word);
      if (before.some((byte, i) => byte !== view[i])) this.copy(false, STAGED.word, 0, bytes);
      this.remote.settle();
      return true;
    });
  }

  private touch(start: number, bytes: number): void {
    for (const instrument of this.touchers) instrument.touch(this.access, start, bytes);
  }

  private refuse(what: string): void {
    const { state, site } = this.access;
    if (state.refusedSite === site) return;
    state.refusedSite = site;
    this.bench.emit({ type: "unsupported", place: this.access.place(), what });
  }
}
