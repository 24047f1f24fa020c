import { EXEC } from "../isa/registers.ts";
import type { WholeWaveStep } from "../isa/step.ts";
import { COMPUTED, sgprOffset, vgprOffset, WAVE } from "./layout.ts";

const REGISTER_WORDS = 512 * 64;

/** A function that carries out the step on the wave at an address. */
export function wholeWaveFunction(step: WholeWaveStep, words: Int32Array, tracking: boolean): (wave: number) => void {
  const registersAt = (base: number) => new Int32Array(words.buffer, base + vgprOffset(0), REGISTER_WORDS);
  return (wave) => {
    const exec = (wave + sgprOffset(EXEC)) / 4;
    const isActive = (lane: number) => ((words[exec + (lane >> 5)] >>> lane) & 1) === 1;
    step.run(registersAt(wave), isActive);
    if (!tracking) return;

    const unwritten = registersAt(words[(wave + WAVE.shadowBits) / 4]);
    const origins = new Uint32Array(
      words.buffer,
      words[(wave + WAVE.shadowOrigins) / 4] + vgprOffset(0),
      REGISTER_WORDS,
    );
    step.spread(origins, isActive);
    for (const { first, count } of step.writes) {
      for (let at = 64 * first; at < 64 * (first + count); at++) {
        unwritten[at] = origins[at] === 0 ? 0 : -1;
        if (origins[at] !== 0) origins[at] |= COMPUTED;
      }
    }
  };
}
