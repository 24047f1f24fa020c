// The buffers that a program's own allocator has marked lie side by side, so an overrun lands in one that may be used.
// It is refused all the same where the code shows that the address was made from a pointer to another (pointer-flow.ts).
import type { LaunchState } from "../../exec/access/launch-state.ts";
import type { Site } from "../../exec/access/site.ts";
import type { Instrument, Workbench } from "../../exec/instrument.ts";
import type { Region } from "../../exec/launch.ts";
import { kernelCodeOf } from "../kernel-code.ts";
import { findBases, findInputs } from "./pointer-flow.ts";

const KERNARG_BYTES_AT = 8;

/** By instruction, offsets among the arguments. Inputs are found only where needed. */
interface Flow {
  bases: Map<number, number[]>;
  inputs: Map<number, number[]>;
}

export class Neighbours implements Instrument {
  /** By kernel and by which of its arguments are pointers. */
  private readonly flows = new Map<string, Flow>();
  private state!: LaunchState;

  constructor(private readonly bench: Workbench) {}

  enter(state: LaunchState): void {
    this.state = state;
  }

  forbids({ offset }: Site, region: Region): boolean {
    if (!region.isPart) return false;
    const { pointers, bases, inputs } = this.state.own(this.readArguments);
    // A pointer to the end of one buffer is also one to the start of the next.
    const leadsHere = (at: number): boolean =>
      (pointers.get(at) ?? 0) >= region.low && (pointers.get(at) ?? 0) <= region.high;
    const candidates = bases.get(offset) ?? [];
    if (candidates.length === 0 || candidates.some(leadsHere)) return false;
    if (!candidates.every((at) => this.state.regionAt(pointers.get(at) as number)?.isPart)) return false;
    // The offset may be the distance to another argument.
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
    return { pointers, ...flow };
  };
}
