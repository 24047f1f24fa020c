// The hardware gives 0 for a load beyond a group's LDS, and hand-written kernels clear registers that way. They move a
// constant beyond any LDS into the address register, which tells them from code whose index has run over.
import { decode } from "../../isa/decode.ts";
import { vgprOffset } from "../../jit/layout.ts";
import type { LaunchState } from "../access/launch-state.ts";
import { reserveFields } from "../access/layout.ts";
import type { Arena } from "../arena.ts";
import { variantOf } from "../code-cache.ts";
import { readKernelDescriptor } from "../kernel-descriptor.ts";
import type { LaneAccess } from "./lane-access.ts";

/** No GPU has this much LDS. */
const BEYOND_ANY_LDS = 2 ** 20;
const MOVE = /^(v_mov|v_dual_mov|s_mov|v_cndmask|s_cselect)_b32$/;

/** An address from which a site is known to read zeros on purpose, or 0. Routines then serve such lanes. */
export const ZERO_READ = reserveFields("site", { address: 4 });

/** The literals that a kernel's code moves into registers before `offset`. */
interface Sweep {
  offset: number;
  literals: Set<number>;
}

export class ZeroReads {
  private readonly sweeps = new Map<number, Sweep>();

  constructor(private readonly arena: Arena) {}

  /** For a lane that is out of bounds. */
  isMeant({ state, site, wave, lane }: LaneAccess): boolean {
    const { space, operation, vectorAddress } = site.step;
    if (space !== "lds" || operation !== "load" || !vectorAddress) return false;
    // Signed, since a negative constant is an index before an array.
    const address = this.arena.i32[(wave + vgprOffset(vectorAddress.index)) / 4 + lane];
    if (address < BEYOND_ANY_LDS || !this.literalsBefore(state, site.offset).has(address)) return false;
    this.arena.i32[(site.entry + ZERO_READ.address) / 4] = address;
    return true;
  }

  private literalsBefore({ launch: { image, descriptor }, waveSize }: LaunchState, end: number): Set<number> {
    const key = image.codeId * 2 ** 32 + descriptor;
    let sweep = this.sweeps.get(key);
    if (sweep && sweep.offset >= end) return sweep.literals;
    const { code, target } = variantOf(this.arena, image, waveSize, false);
    sweep ??= { offset: readKernelDescriptor(code, descriptor, target).entry, literals: new Set() };
    this.sweeps.set(key, sweep);
    while (sweep.offset < end) {
      const instruction = decode(target, waveSize, code, sweep.offset);
      for (const part of [instruction, instruction?.partner]) {
        if (!part || !MOVE.test(part.mnemonic)) continue;
        for (const operand of part.operands) if (operand.kind === "literal") sweep.literals.add(operand.value);
      }
      sweep.offset += instruction?.size ?? 4;
    }
    return sweep.literals;
  }
}
