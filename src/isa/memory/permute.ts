// The LDS instructions that only move values between lanes.

import type { Instruction } from "../instruction.ts";
import { OFF_LANE } from "../registers.ts";
import { isLaneActive } from "../semantics/dpp.ts";
import type { LiftContext, Step, Wave } from "../step.ts";
import { i32, lookup, type Value } from "../value.ts";
import { compute, indexOf } from "./common.ts";

const swizzleTables = new Map<number, Int32Array>();

export function liftPermute({ mnemonic, operands, modifiers }: Instruction, context: LiftContext): Step[] {
  const [result, address, data] = operands.map(indexOf);
  const offset = modifiers.offset ?? 0;
  const { waveSize, target } = context;
  // Before gfx12, RDNA permutes each half of a wave64 by itself.
  const reach = target.generation === 10 || target.generation === 11 ? 32 : waveSize;
  const laneNamed = (byteAddress: Value, from: Value): Value => {
    const lane = byteAddress.add(offset).shrU(2);
    return reach === waveSize ? lane.and(reach - 1) : lane.and(reach - 1).or(from.and(reach));
  };
  // What `__shfl` compiles to, which leaves the value of a lane that is off undefined.
  const isShuffle = mnemonic === "ds_bpermute_b32";
  const fetch = (wave: Wave, register: number, lane: Value): Value =>
    mnemonic.includes("_fi_")
      ? wave.vgprOfLane(register, lane)
      : isLaneActive(wave, context, lane).select(wave.vgprOfLane(register, lane), isShuffle ? wave.sgpr(OFF_LANE) : 0);

  const moved = (wave: Wave): Value => {
    if (mnemonic === "ds_swizzle_b32") return fetch(wave, address, lookup(swizzleTable(offset), wave.laneId()));
    if (mnemonic !== "ds_permute_b32") return fetch(wave, data, laneNamed(wave.vgpr(address), wave.laneId()));
    // Of several lanes that send to one, the highest wins.
    let received = i32(0);
    for (let lane = 0; lane < waveSize; lane++) {
      const sender = i32(lane);
      const receiver = isLaneActive(wave, context, sender).select(
        laneNamed(wave.vgprOfLane(address, sender), sender),
        -1,
      );
      received = receiver.eq(wave.laneId()).select(wave.vgprOfLane(data, sender), received);
    }
    return received;
  };
  const move = compute((wave) => wave.setVgpr(result, moved(wave)));
  return isShuffle ? [{ kind: "shuffle", addresses: address, offset, reach }, move] : [move];
}

function swizzleTable(pattern: number): Int32Array {
  let table = swizzleTables.get(pattern);
  if (!table) {
    table = Int32Array.from({ length: 64 }, (_, lane) => (lane & 32) | (swizzleSource(pattern, lane & 31) & 31));
    swizzleTables.set(pattern, table);
  }
  return table;
}

function swizzleSource(pattern: number, lane: number): number {
  const mask = pattern & 31;
  const middle = (pattern >> 5) & 31;
  if (pattern >= 0xe000) {
    const reversed = Number.parseInt([...lane.toString(2).padStart(5, "0")].reverse().join(""), 2);
    return (reversed >> mask.toString(2).replaceAll("0", "").length) | (lane & mask);
  }
  if (pattern >= 0xc000) return (lane & mask) | ((lane + (pattern & 0x400 ? -middle : middle)) & ~mask);
  if (pattern >= 0x8000) return (lane & ~3) | ((pattern >> ((lane & 3) * 2)) & 3);
  return ((lane & mask) | middle) ^ (pattern >> 10);
}
