// Which lane each lane takes its first source from, under DPP.
import type { Modifiers } from "../instruction.ts";
import { EXEC } from "../registers.ts";
import type { LiftContext, Wave } from "../step.ts";
import { bool, i32, type Value } from "../value.ts";
import { isBitSet } from "./bits.ts";

export interface LaneRoute {
  lane: Value;
  /** Where this is false the source reads as zero. */
  readable: Value;
  /** Where this is false the destination keeps its value. */
  writes: Value;
}

type Pattern = (lane: Value) => { from: Value; exists?: Value };

const withinRow = (lane: Value, column: Value): Value => lane.and(~15).or(column.and(15));

/** Each of `2 ** bits` neighbouring lanes has a field of `bits` bits in `selectors`. */
function permutation(selectors: number, bits: number): Pattern {
  const mask = (1 << bits) - 1;
  return (lane) => ({ from: lane.and(~mask).or(i32(selectors).shrU(lane.and(mask).mul(bits)).and(mask)) });
}

const FIXED_PATTERNS: Record<number, Pattern | undefined> = {
  304: (lane) => ({ from: lane.add(1), exists: lane.ltS(63) }), // wave_shl
  308: (lane) => ({ from: lane.add(1).and(63) }), // wave_rol
  312: (lane) => ({ from: lane.sub(1), exists: lane.gtS(0) }), // wave_shr
  316: (lane) => ({ from: lane.sub(1).and(63) }), // wave_ror
  320: (lane) => ({ from: lane.xor(15) }), // row_mirror
  321: (lane) => ({ from: lane.xor(7) }), // row_half_mirror
  322: (lane) => ({ from: lane.and(~15).sub(1), exists: lane.gtS(15) }), // row_bcast:15
  323: (lane) => ({ from: i32(31), exists: lane.gtS(31) }), // row_bcast:31
};

export function dppPattern(control: number): Pattern | undefined {
  if (control < 0x100) return permutation(control, 2);
  const count = control & 15;
  switch (control & ~15) {
    case 0x100: // row_shl
      return (lane) => ({ from: lane.add(count), exists: lane.and(15).ltS(16 - count) });
    case 0x110: // row_shr
      return (lane) => ({ from: lane.sub(count), exists: lane.and(15).geS(count) });
    case 0x120: // row_ror
      return (lane) => ({ from: withinRow(lane, lane.sub(count)) });
    case 0x150: // row_share and row_newbcast
      return (lane) => ({ from: withinRow(lane, i32(count)) });
    case 0x160: // row_xmask
      return (lane) => ({ from: lane.xor(count) });
    default:
      return FIXED_PATTERNS[control];
  }
}

export function isLaneActive(wave: Wave, { waveSize }: LiftContext, lane: Value): Value {
  const [low, high] = [wave.sgpr(EXEC), wave.sgpr(waveSize === 32 ? EXEC : EXEC + 1)];
  return low
    .and(high)
    .eq(-1)
    .usually(bool(true), isBitSet(lane.ltS(32).select(low, high), lane));
}

/** Undefined when the instruction does not use DPP. */
export function dppRoute(wave: Wave, context: LiftContext, modifiers: Modifiers): LaneRoute | undefined {
  const { dppCtrl, dpp8, rowMask = 15, bankMask = 15 } = modifiers;
  const pattern = dpp8 !== undefined ? permutation(dpp8, 3) : dppCtrl !== undefined ? dppPattern(dppCtrl) : undefined;
  if (!pattern) return undefined;
  const lane = wave.laneId();
  const { from, exists = bool(true) } = pattern(lane);
  const readable = modifiers.fetchInactive ? exists : exists.and(isLaneActive(wave, context, from));
  let writes = modifiers.boundCtrl || dpp8 !== undefined ? bool(true) : readable;
  if (rowMask !== 15) writes = writes.and(isBitSet(i32(rowMask), lane.shrU(4)));
  if (bankMask !== 15) writes = writes.and(isBitSet(i32(bankMask), lane.shrU(2).and(3)));
  return { lane: from, readable, writes };
}
