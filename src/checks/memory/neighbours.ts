// The buffers that a program's own allocator has marked lie side by side, so an overrun lands in one that may be used.
// It is refused all the same where the code shows that the address was made from a pointer to another (pointer-flow.ts).
//
// A pointer to the start of one buffer is also one to the end of the one before, so it may be used for either. But not for
// both: then it is taken for a start, and what was done before it is reported.
import type { LaunchState } from "../../exec/access/launch-state.ts";
import type { Site } from "../../exec/access/site.ts";
import { Tally } from "../../exec/access/tallies.ts";
import type { Instrument, Workbench } from "../../exec/instrument.ts";
import type { LaneAccess } from "../../exec/lanes/lane-access.ts";
import type { BadAccess, Region } from "../../exec/launch.ts";
import { kernelCodeOf } from "../kernel-code.ts";
import { findBases, findInputs } from "./pointer-flow.ts";

const KERNARG_BYTES_AT = 8;

/** By instruction, offsets among the arguments. Inputs are found only where needed. */
interface Flow {
  bases: Map<number, number[]>;
  inputs: Map<number, number[]>;
}

/** What a launch has done on either side of an argument that points to a buffer's edge, by instruction. */
interface Border {
  before: Map<number, Tally<BadAccess>>;
  after: Map<number, Region>;
}

const leadsTo = ({ low, high }: Region, pointer = 0): boolean => pointer >= low && pointer <= high;

export class Neighbours implements Instrument {
  /** By kernel and by which of its arguments are pointers. */
  private readonly flows = new Map<string, Flow>();
  private state!: LaunchState;
  /** The launches that have used a pointer to a buffer's end. */
  private readonly doubted = new WeakSet<LaunchState>();

  constructor(private readonly bench: Workbench) {}

  enter(state: LaunchState): void {
    this.state = state;
  }

  leave(state: LaunchState): void {
    if (!this.doubted.has(state)) return;
    for (const [at, { before, after }] of state.own(this.readArguments).borders) {
      if (before.size === 0 || ![...after].some(([offset, region]) => this.hasNoOtherWay(offset, region, at))) continue;
      for (const { event } of before.values()) {
        if (event.threads > 0) this.bench.emit({ ...event });
        event.threads = 0;
      }
    }
  }

  forbids({ offset }: Site, region: Region, access?: LaneAccess): boolean {
    if (!region.isPart) return false;
    const { pointers, bases } = this.state.own(this.readArguments);
    const candidates = bases.get(offset) ?? [];
    if (candidates.length === 0) return false;
    if (candidates.some((at) => leadsTo(region, pointers.get(at))))
      return candidates.length === 1 && this.watchBorder(candidates[0], offset, region, access);
    if (!candidates.every((at) => this.state.regionAt(pointers.get(at) as number)?.isPart)) return false;
    return this.hasNoOtherWay(offset, region);
  }

  /** True if it must see a lane, so as to have an access to report. */
  private watchBorder(at: number, offset: number, region: Region, access?: LaneAccess): boolean {
    const { pointers, borders } = this.state.own(this.readArguments);
    const pointer = pointers.get(at);
    if (pointer !== region.low && pointer !== region.high) return false;
    const border: Border = borders.get(at) ?? { before: new Map(), after: new Map() };
    borders.set(at, border);
    if (pointer === region.low) border.after.set(offset, region);
    else if (this.hasNoOtherWay(offset, region, at)) {
      if (!access) return !border.before.has(offset);
      if (!border.before.has(offset)) border.before.set(offset, new Tally(this.bench.arena, access.asBad()));
      border.before.get(offset)?.count(access.wave, access.lane);
      this.doubted.add(this.state);
    }
    return false;
  }

  /** What an instruction adds to its `base` may be the distance to another argument, which does lead to the region. */
  private hasNoOtherWay(offset: number, region: Region, base?: number): boolean {
    const { pointers, inputs } = this.state.own(this.readArguments);
    const leadsHere = (at: number): boolean => at !== base && leadsTo(region, pointers.get(at));
    if (![...pointers.keys()].some(leadsHere)) return true;
    if (!inputs.has(offset)) inputs.set(offset, findInputs(this.code(), offset).address);
    return !inputs.get(offset)?.some(leadsHere);
  }

  private code() {
    return kernelCodeOf(this.bench.arena, this.state.launch);
  }

  private readonly readArguments = (state: LaunchState) => {
    const { image, descriptor, kernargOffset } = state.launch;
    const { view } = this.bench.arena;
    const pointers = new Map<number, number>();
    for (let at = 0; at + 8 <= view.getUint32(image.arenaOffset + descriptor + KERNARG_BYTES_AT, true); at += 8) {
      const value = Number(view.getBigUint64(kernargOffset + at, true));
      const region = value >= 2 ** 32 ? state.regionAt(value) : undefined;
      if (region && !region.internal) pointers.set(at, value);
    }
    const key = `${image.codeId} ${descriptor} ${[...pointers.keys()]}`;
    let flow = this.flows.get(key);
    if (!flow) {
      flow = { bases: findBases(this.code(), [...pointers.keys()]), inputs: new Map() };
      this.flows.set(key, flow);
    }
    return { pointers, borders: new Map<number, Border>(), ...flow };
  };
}
