// Where unwritten bits came from, and the events that tell of their use.
import type { AccessServices } from "../../exec/access/contract.ts";
import type { LaunchState } from "../../exec/access/launch-state.ts";
import { addressRegisters, type Site } from "../../exec/access/site.ts";
import type { LaneAccess } from "../../exec/lanes/lane-access.ts";
import { HOST_WRITE_WINDOW } from "../../exec/launch.ts";
import { COMPUTED, WAVE } from "../../jit/layout.ts";
import { SHARED_WORD } from "../tables.ts";
import { ORIGINS_FOR_EACH_LOAD, type UnwrittenLoad, type UnwrittenUse } from "./events.ts";

/** How many executions of a load, in one launch and block, get an origin for each word. Later ones share one. */
const EXACT_EXECUTIONS = 8;

interface LoadHistory {
  executions: number;
  sharedOrigin: number;
}

const noHistories = (): Map<number, LoadHistory> => new Map();
const noneExcused = (): Set<number> => new Set();

export class Origins {
  private readonly words: Int32Array;
  private readonly askedWindows = new Set<number>();
  private readonly registersBySite = new Map<Site, [number[], number[]]>();
  /** The load under way, and the history that it last used. */
  private event: UnwrittenLoad | undefined;
  private history: LoadHistory | undefined;
  private historyBlock = 0;

  constructor(private readonly services: AccessServices) {
    this.words = services.arena.i32;
  }

  endTurn(): void {
    if (this.askedWindows.size > 0) this.askedWindows.clear();
  }

  /** Lets the host's direct stores near an address count. False if they have been looked for in this turn. */
  refreshShadow(address: number): boolean {
    const window = Math.floor(address / HOST_WRITE_WINDOW);
    if (this.askedWindows.has(window)) return false;
    this.askedWindows.add(window);
    this.services.refreshShadow(address);
    return true;
  }

  /** Names the load that is bringing in the unwritten byte at `address`. `block` is negative outside global memory. */
  newOrigin(access: LaneAccess, block: number, address: number): number {
    const { state, site, space } = access;
    if (!this.history || block !== this.historyBlock) {
      this.endLoad();
      this.history = this.historyOf(state, block * 2 ** 26 + site.offset);
      this.historyBlock = block;
      if (this.history.executions++ < EXACT_EXECUTIONS) {
        const origin = this.takeOrigins();
        this.event = { type: "unwritten-load", place: access.place(), space, origin, addresses: [] };
        this.history.sharedOrigin = origin - ORIGINS_FOR_EACH_LOAD + 1;
      }
    }
    return this.event ? this.event.origin - this.event.addresses.push(address) + 1 : this.history.sharedOrigin;
  }

  /** Names a shuffle that reads a lane which is off, as it first did so in this launch. */
  ofShuffle(state: LaunchState, wave: number, instruction: number, lane: number, source: number): number {
    const history = this.historyOf(state, instruction);
    if (history.executions++ === 0) {
      const place = this.services.placeOf(wave, instruction, lane);
      history.sharedOrigin = this.takeOrigins();
      this.services.emit({
        type: "unwritten-load",
        place,
        space: "lanes",
        origin: history.sharedOrigin,
        addresses: [source],
      });
    }
    return history.sharedOrigin;
  }

  /** For a compare-and-swap that expected the very bits that nobody wrote: its loop's branch tests only the hardware. */
  excuse(state: LaunchState, origin: number): void {
    state.own(noneExcused).add(origin & ~COMPUTED);
  }

  /** For the load under way, if it has had its share of exact origins; otherwise 0. */
  sharedOrigin(block: number): number {
    return this.history && !this.event && block === this.historyBlock ? this.history.sharedOrigin : 0;
  }

  endLoad(): void {
    if (this.event) this.services.emit(this.event);
    this.event = this.history = undefined;
  }

  /** For a tracking wave: reports an address that holds unwritten bits, and says whether it does. */
  checkAddress({ state, site, wave, lane }: LaneAccess): boolean {
    let registers = this.registersBySite.get(site);
    if (!registers) {
      registers = addressRegisters(site.step);
      this.registersBySite.set(site, registers);
    }
    const { words } = this;
    const [bits, origins] = [words[(wave + WAVE.shadowBits) / 4], words[(wave + WAVE.shadowOrigins) / 4]];
    for (let file = 0; file < 2; file++) {
      for (const register of registers[file]) {
        const at = register + 4 * lane * file;
        if (words[(bits + at) / 4] === 0) continue;
        this.report(state, "address", wave, site.offset, lane, words[(origins + at) / 4]);
        return true;
      }
    }
    return false;
  }

  report(
    state: LaunchState,
    use: UnwrittenUse["use"],
    wave: number,
    offset: number,
    lane: number,
    origin: number,
  ): void {
    if (use === "branch" && state.own(noneExcused).has(origin & ~COMPUTED)) return;
    const tally = state.symptoms.at(wave, offset, use, () => ({
      type: "unwritten-use",
      place: this.services.placeOf(wave, offset, lane),
      use,
      origin: origin & ~COMPUTED,
      threads: 0,
    }));
    tally.count(wave, lane);
  }

  /** Returns the highest. */
  private takeOrigins(): number {
    const count = ORIGINS_FOR_EACH_LOAD;
    return count + ((Atomics.add(this.words, SHARED_WORD.nextOrigin / 4, count) >>> 0) % 2 ** 30);
  }

  private historyOf(state: LaunchState, key: number): LoadHistory {
    const histories = state.own(noHistories);
    const history = histories.get(key) ?? { executions: 0, sharedOrigin: 0 };
    histories.set(key, history);
    return history;
  }
}
