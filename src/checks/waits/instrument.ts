// Follows each wave's outstanding loads from one memory instruction, branch or barrier to the next, in the code that needs it.
import type { LaunchState } from "../../exec/access/launch-state.ts";
import { reserveFields } from "../../exec/access/layout.ts";
import { type Site, spreadAddress } from "../../exec/access/site.ts";
import { variantOf } from "../../exec/code-cache.ts";
import type { Instrument, Workbench } from "../../exec/instrument.ts";
import { LaneAddress } from "../../exec/lanes/addresses.ts";
import { activeLanes } from "../../exec/lanes/lane-data.ts";
import type { DevicePlace, Launch } from "../../exec/launch.ts";
import { type Line, type Listing, lineAt } from "../../flow/listing.ts";
import { type EarlyUse, forkOf, mayUseEarly, type PendingLoad, passage, type Visit } from "../../flow/outstanding.ts";
import { registerName } from "../../flow/registers.ts";
import { waitFor } from "../../isa/counters.ts";
import { EXEC } from "../../isa/registers.ts";
import type { BranchSite, HookSite } from "../../jit/hooks.ts";
import { Status, sgprOffset, WAVE } from "../../jit/layout.ts";
import { execAt } from "../../jit/leaves.ts";
import { type Code, I32, when } from "../../wasm/code.ts";
import type { FunctionBuilder } from "../../wasm/module.ts";
import { i32, i64 } from "../../wasm/ops.ts";

export interface MissingWait {
  type: "missing-wait";
  place: DevicePlace;
  threads: number;
  /** A register's name, or an offset in LDS. */
  used: string | number;
  /** The register is only written. */
  overwrites?: boolean;
  /** `wait` is the weakest instruction that would have done. */
  load: { offset: number; mnemonic: string; wait: string; isUnordered: boolean };
  /** The load is that of another wave, which passed a barrier without waiting for it. */
  otherWave?: number;
}

declare module "../../exec/launch.ts" {
  interface EngineEvents {
    missingWait: MissingWait;
  }
}

/** Nonzero once one of the group's waves is followed. */
const GROUP_STATE = reserveFields("group", { isFollowed: 4 });
/** The id of the wave's `Standing`. */
const WAVE_STATE = reserveFields("wave", { standing: 4 });
const NOWHERE = -1;
/**
 * The last way to a station on which nothing was used early, which generated code takes by itself. `from` is twice an id, plus 1
 * if the wave came with all lanes off.
 */
const LAST_WAY = { from: 0, to: 4, bytes: 8 } as const;
const SITE_STATE = reserveFields("site", { lastWay: LAST_WAY.bytes });

/** A wave at a station, with its pending loads. Waves keep coming to the same few, so the ways between them are kept. */
interface Standing extends Visit {
  /** From 1 on. */
  id: number;
  pending: readonly PendingLoad[];
  toLds: readonly PendingLoad[];
  /** By the next station's offset, with its visit's `taken` and `isIdle` in the two low bits. */
  ways: Map<number, Way>;
}

interface Way {
  standing: Standing;
  uses: EarlyUse[];
}

interface LdsRange {
  low: number;
  high: number;
}

interface Follower {
  wave: number;
  /** What its latest loads to LDS fill, oldest first. */
  fills: LdsRange[];
}

interface GroupFollower {
  waves: Follower[];
  /** The loads to LDS that were outstanding at the latest barrier. */
  crossed: (LdsRange & { load: PendingLoad; index: number })[];
}

const overlaps = ({ low, high }: LdsRange, { address, bytes }: LaneAddress): boolean =>
  address < high && address + bytes > low;

export class WaitInstrument implements Instrument {
  private readonly words: Int32Array;
  private readonly target: LaneAddress;
  /** By code object, the instructions that are watched, each with the position that follows its first memory step. */
  private readonly stations = new Map<number, Map<number, { first: number; mayMeetFill?: boolean }>>();
  private readonly forks = new Map<number, Set<number>>();
  private readonly standings = new Map<string, Standing>();
  private readonly standingsById: (Standing | undefined)[] = [undefined];
  private readonly groups = new Map<number, GroupFollower>();
  private state!: LaunchState;
  /** That of the code that is being compiled. */
  private codeId = 0;

  constructor(private readonly bench: Workbench) {
    this.words = bench.arena.i32;
    this.target = new LaneAddress(this.words);
  }

  study(code: Listing, { image }: Launch): boolean {
    this.codeId = image.codeId;
    const fillsLds = code.lines.some(({ accesses }) => accesses.some(({ endsLoad }) => endsLoad));
    if (!fillsLds && !mayUseEarly(code)) return false;
    const stations = this.stations.get(image.codeId) ?? new Map();
    this.stations.set(image.codeId, stations);
    const forks = this.forks.get(image.codeId) ?? new Set();
    this.forks.set(image.codeId, forks);
    for (const line of code.lines) {
      const { offset, effects, instruction } = line;
      if (forkOf(line) !== undefined) forks.add(offset);
      const next = effects.findIndex(({ kind }) => kind === "memory") + 1;
      const first = offset + (next < effects.length ? next : instruction.size);
      if (next > 0) stations.set(offset, { first, mayMeetFill: fillsLds || stations.get(offset)?.mayMeetFill });
    }
    return false;
  }

  enter(state: LaunchState): void {
    this.state = state;
    this.codeId = state.launch.image.codeId;
  }

  groupStart(_: FunctionBuilder, group: Code): Code {
    return i32.store(group, GROUP_STATE.isFollowed, i32.const(0));
  }

  waveStart(_: FunctionBuilder, wave: Code): Code {
    return i32.store(wave, WAVE_STATE.standing, i32.const(NOWHERE));
  }

  barrierPassed(fn: FunctionBuilder, group: Code): Code {
    return when(
      i32.load(group, GROUP_STATE.isFollowed),
      fn.module.call(this.passBarrier, { params: [I32] }, i32.wrap(group)),
    );
  }

  beforeAccess({ id, entry, offset, after, step }: Site, at: HookSite): Code {
    const { fn, wave } = at;
    const station = this.stations.get(this.codeId)?.get(offset);
    if (!station) return [];
    const call = (action: (site: number, wave: number) => void): Code =>
      fn.module.call(action, { params: [I32, I32] }, i32.const(id), i32.wrap(wave));
    const readsLds = step.operation !== "store" && (step.space === "lds" || step.space === "flat");
    return [
      after === station.first ? this.arrival({ ...at, taken: false }, entry + SITE_STATE.lastWay) : [],
      readsLds && station.mayMeetFill ? call(this.read) : [],
      step.endsLoad ? call(this.fill) : [],
    ];
  }

  branch(at: BranchSite): Code {
    if (!this.forks.get(this.codeId)?.has(at.offset)) return [];
    const lastWay = this.bench.arena.requireLocal(LAST_WAY.bytes);
    this.words[(lastWay + LAST_WAY.from) / 4] = 0;
    return this.arrival(at, lastWay);
  }

  private arrival({ fn, wave, waveSize, offset, taken }: BranchSite, lastWay: number): Code {
    const from = i32.or(i32.shl(i32.load(wave, WAVE_STATE.standing), i32.const(1)), i64.eqz(execAt(wave, waveSize)));
    const known = [offset, Number(taken), lastWay].map((value) => i32.const(value));
    return when(
      i32.eq(from, i32.load(lastWay + LAST_WAY.from)),
      i32.store(wave, WAVE_STATE.standing, i32.load(lastWay + LAST_WAY.to)),
      fn.module.call(this.arrive, { params: [I32, I32, I32, I32] }, i32.wrap(wave), ...known),
    );
  }

  private groupOf(wave: number): GroupFollower {
    const { words } = this;
    const group = words[(wave + WAVE.group) / 4];
    if (!words[(group + GROUP_STATE.isFollowed) / 4]) this.groups.set(group, { waves: [], crossed: [] });
    words[(group + GROUP_STATE.isFollowed) / 4] = 1;
    return this.groups.get(group) as GroupFollower;
  }

  private followerOf(wave: number): Follower {
    const [{ waves }, index] = [this.groupOf(wave), this.words[(wave + WAVE.indexInGroup) / 4]];
    waves[index] ??= { wave, fills: [] };
    return waves[index];
  }

  private standingOf(wave: number): Standing | undefined {
    return this.standingsById[Math.max(0, this.words[(wave + WAVE_STATE.standing) / 4])];
  }

  private readonly arrive = (wave: number, offset: number, taken: number, lastWay: number): void => {
    const from = this.standingOf(wave);
    // A wave's first station is never skipped, since barriers must know of it.
    if (!from) this.followerOf(wave);
    const { standing, uses } = this.moveTo(wave, offset, taken !== 0);
    if (!from || uses.length > 0) return;
    this.words[(lastWay + LAST_WAY.from) / 4] = 2 * from.id + Number(standing.isIdle);
    this.words[(lastWay + LAST_WAY.to) / 4] = standing.id;
  };

  private readonly passBarrier = (address: number): void => {
    const group = this.groups.get(address) as GroupFollower;
    group.crossed = [];
    group.waves.forEach((follower, index) => {
      if (this.words[(follower.wave + WAVE.status) / 4] === Status.ended) return;
      // A barrier takes four bytes.
      const offset = this.words[(follower.wave + WAVE.position) / 4] - 4;
      if (this.moveTo(follower.wave, offset).standing.toLds.length > 0)
        group.crossed.push(...this.fillsOf(follower).map((fill) => ({ ...fill, index })));
    });
  };

  private readonly fill = (site: number, wave: number): void => {
    const { fills } = this.followerOf(wave);
    const range = { low: Infinity, high: 0 };
    for (const _ of this.locate(site, wave)) {
      range.low = Math.min(range.low, this.target.address);
      range.high = Math.max(range.high, this.target.address + this.target.bytes);
    }
    fills.splice(0, fills.length - (this.standingOf(wave)?.toLds.length ?? 0));
    fills.push(range);
  };

  private readonly read = (site: number, wave: number): void => {
    const follower = this.followerOf(wave);
    const { crossed } = this.groupOf(wave);
    if (crossed.length === 0 && !this.standingOf(wave)?.toLds.length) return;
    const index = this.words[(wave + WAVE.indexInGroup) / 4];
    const fills = [
      ...this.fillsOf(follower).map((fill) => ({ ...fill, index })),
      ...crossed.filter((it) => it.index !== index),
    ];
    for (const lane of this.locate(site, wave)) {
      const fill = fills.find((range) => overlaps(range, this.target));
      if (!fill) continue;
      const otherWave = fill.index === index ? undefined : fill.index;
      this.report(wave, lane, this.bench.sites[site].offset, fill.load, { used: this.target.address, otherWave });
    }
  };

  /** Leaves `target` at each active lane that points into LDS. */
  private *locate(id: number, wave: number): Generator<number> {
    const { words, target, state } = this;
    const site = this.bench.sites[id];
    spreadAddress(words, site, wave, -1, state.waveSize === 64 ? -1 : 0);
    for (const lane of activeLanes(words, wave, state.waveSize)) {
      if (!target.locate(site.step, wave, lane, state.waveSize) && target.space === "lds") yield lane;
    }
  }

  private fillsOf({ wave, fills }: Follower): (LdsRange & { load: PendingLoad })[] {
    const loads = this.standingOf(wave)?.toLds ?? [];
    return loads.map((load, at) => ({ ...fills[fills.length - loads.length + at], load }));
  }

  private moveTo(wave: number, offset: number, taken = false): Way {
    const { words } = this;
    const { launch, waveSize } = this.state;
    const exec = (wave + sgprOffset(EXEC)) / 4;
    const isIdle = words[exec] === 0 && (waveSize === 32 || words[exec + 1] === 0);
    const standing = this.standingOf(wave);
    const key = offset + 2 * Number(taken) + Number(isIdle);
    let way = standing?.ways.get(key);
    if (!way) {
      const line = lineAt(variantOf(this.bench.arena, launch.image, waveSize, false), offset) as Line;
      const visit = { line, taken, isIdle };
      const found = standing && passage(standing, standing.pending, visit);
      way = { standing: this.standingAt(visit, found?.pending ?? []), uses: found?.uses ?? [] };
      standing?.ways.set(key, way);
    }
    words[(wave + WAVE_STATE.standing) / 4] = way.standing.id;
    for (const { line, load, register, overwrites } of way.uses) {
      // Which lanes were on at the use is not known.
      for (const lane of isIdle ? [0] : activeLanes(words, wave, waveSize)) {
        this.report(wave, lane, line.offset, load, { used: registerName(register), overwrites });
      }
    }
    return way;
  }

  private standingAt({ line, taken, isIdle }: Visit, pending: readonly PendingLoad[]): Standing {
    const loads = pending.map(({ issue, later }) => `${issue.line.offset}+${later}`);
    const key = `${this.codeId} ${line.offset} ${taken} ${isIdle} ${loads.join()}`;
    let standing = this.standings.get(key);
    if (!standing) {
      const toLds = pending.filter(({ issue }) => issue.fillsLds);
      standing = { id: this.standingsById.length, line, taken, isIdle, pending, toLds, ways: new Map() };
      this.standingsById.push(standing);
      this.standings.set(key, standing);
    }
    return standing;
  }

  private report(
    wave: number,
    lane: number,
    at: number,
    load: PendingLoad,
    use: Pick<MissingWait, "used" | "overwrites" | "otherWave">,
  ): void {
    const describe = (): MissingWait => {
      const { counter, line } = load.issue;
      const { offset, instruction, source } = line;
      return {
        type: "missing-wait",
        place: this.bench.placeOf(wave, at, lane),
        threads: 0,
        ...use,
        load: {
          offset,
          mnemonic: instruction.mnemonic,
          wait: waitFor(counter, load.later, source.target),
          isUnordered: counter === "scalar",
        },
      };
    };
    this.state.faults.at(wave, at, "missing-wait", describe).count(wave, lane);
  }
}
