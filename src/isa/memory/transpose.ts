// Loads that hand each lane a column of the tile whose rows its neighbours read.
import { TEMP_VGPR } from "../registers.ts";
import { packFields } from "../semantics/bits.ts";
import type { MemoryStep, Step } from "../step.ts";
import { pack, type Value } from "../value.ts";
import { compute } from "./common.ts";

/**
 * Each group of `lanes` lanes reads one tile; a row has an element for each lane. They go through it from left to
 * right, in bands of `band` rows, and through each part of a band from top to bottom.
 */
export function transposed(load: MemoryStep, result: number, elementBits: number, lanes: number, band = 1): Step[] {
  const perLane = (load.bytes * 8) / elementBits;
  const transpose = compute((wave) => {
    const column = wave.laneId().and(lanes - 1);
    const firstLane = wave
      .laneId()
      .sub(column)
      .add(column.shrU(Math.log2(perLane)).mul(band));
    const bit = column.and(perLane - 1).mul(elementBits);
    const elements = Array.from({ length: perLane }, (_, row) => {
      const lane = firstLane.add(((row - (row % band)) * lanes) / perLane + (row % band));
      const wordAt = (position: Value): Value => {
        let word = wave.vgprOfLane(TEMP_VGPR, lane);
        for (let at = 1; at * 4 < load.bytes; at++) {
          word = position.eq(at).select(wave.vgprOfLane(TEMP_VGPR + at, lane), word);
        }
        return word;
      };
      const [first, shift] = [bit.shrU(5), bit.and(31)];
      if (32 % elementBits === 0) return wordAt(first).shrU(shift);
      return pack(wordAt(first), wordAt(first.add(1)))
        .shrU(shift)
        .low();
    });
    for (const [at, word] of packFields(elements, elementBits).entries()) wave.setVgpr(result + at, word);
  });
  return [{ ...load, result: TEMP_VGPR }, transpose];
}
