// Fusing steps into one loop must give what a plain interpreter gives, whatever they read of each other's results.
import fc from "fast-check";
import { expect, test } from "vitest";
import { EXEC } from "../../src/isa/registers.ts";
import { compileSteps, registers, reset } from "./harness.ts";
import { word } from "./reference.ts";

const MASKS = [4, 6, EXEC];

/** Each entry is a step for the JIT, and its effect on plain arrays. `a`, `b` and `c` are 0 to 2. */
const STEPS = {
  add: (a, b, c) => [
    (wave) => wave.setVgpr(a, wave.vgpr(b).add(wave.sgpr(c))),
    (m) => m.setVgpr(a, (lane) => m.v[b][lane] + m.s[c]),
  ],
  compare: (a, b, c) => [
    (wave) => wave.setLaneMask(MASKS[a], wave.vgpr(b).leS(wave.vgpr(c))),
    (m) => m.setMask(MASKS[a], (lane) => m.bit(EXEC, lane) && m.v[b][lane] <= m.v[c][lane]),
  ],
  choose: (a, b, c) => [
    (wave) => wave.setVgpr(a, wave.laneBit(MASKS[b]).select(wave.vgpr(c), wave.laneId())),
    (m) => m.setVgpr(a, (lane) => (m.bit(MASKS[b], lane) ? m.v[c][lane] : lane)),
  ],
  combine: (a, b, c) => [
    (wave) => {
      for (const half of [0, 1])
        wave.setSgpr(MASKS[a] + half, wave.sgpr(MASKS[b] + half).or(wave.sgpr(MASKS[c] + half).not()));
    },
    (m) => {
      for (const half of [0, 1]) m.s[MASKS[a] + half] = m.s[MASKS[b] + half] | ~m.s[MASKS[c] + half];
    },
  ],
  maskAsNumber: (a, b) => [
    (wave) => wave.setSgpr(a, wave.sgpr(MASKS[b]).popcount()),
    (m) => {
      m.s[a] = (m.s[MASKS[b]] >>> 0).toString(2).replaceAll("0", "").length;
    },
  ],
  shuffle: (a, b, c) => [
    (wave) => wave.setVgpr(a, wave.vgprOfLane(b, wave.vgpr(c))),
    (m) => m.setVgpr(a, (lane) => m.v[b][m.v[c][lane] & (m.size - 1)]),
  ],
  readLane: (a, b, c) => [
    (wave) => wave.setSgpr(a, wave.vgprOfLane(b, wave.sgpr(c))),
    (m) => {
      m.s[a] = m.v[b][m.s[c] & (m.size - 1)];
    },
  ],
  writeLane: (a, b, c) => [
    (wave) => wave.setVgprOfLane(a, wave.sgpr(b), wave.sgpr(c)),
    (m) => {
      m.v[a][m.s[b] & (m.size - 1)] = m.s[c];
    },
  ],
  readIndexed: (a, b) => [
    (wave) => wave.setVgpr(a, wave.indexedVgpr(0, wave.sgpr(b).and(1))),
    (m) => m.setVgpr(a, (lane) => m.v[m.s[b] & 1][lane]),
  ],
  writeIndexed: (a, b) => [
    (wave) => wave.setIndexedVgpr(1, wave.sgpr(b).and(1), wave.vgpr(a)),
    (m) => m.setVgpr(1 + (m.s[b] & 1), (lane) => m.v[a][lane]),
  ],
};

function model(size) {
  const s = registers.sgprs.slice();
  const v = [0, 1, 2].map((index) => registers.vgpr(index).slice());
  const bit = (mask, lane) => lane < size && ((s[mask + (lane >> 5)] >> lane) & 1) === 1;
  const setVgpr = (index, of) => {
    v[index] = v[index].map((old, lane) => (bit(EXEC, lane) ? of(lane) : old));
  };
  const setMask = (mask, of) => {
    const bits = Array.from({ length: size }, (_, lane) => of(lane));
    s.fill(0, mask, mask + size / 32);
    bits.forEach((on, lane) => {
      s[mask + (lane >> 5)] |= on << lane;
    });
  };
  return { size, s, v, bit, setVgpr, setMask };
}

test.each([64, 32])("fused runs equal one step at a time, with %i lanes", (waveSize) => {
  const step = fc.tuple(fc.constantFrom(...Object.keys(STEPS)), fc.nat(2), fc.nat(2), fc.nat(2));
  const values = fc.array(word, { minLength: 29, maxLength: 29 });
  fc.assert(
    fc.property(fc.array(step, { maxLength: 12 }), values, fc.boolean(), (chosen, start, tracking) => {
      reset();
      registers.sgprs.set(start.slice(0, 8));
      for (const index of [0, 1, 2])
        registers.vgpr(index).set(Array.from({ length: 64 }, (_, lane) => start[(lane * (index + 1)) % 29]));
      const expected = model(waveSize);
      const steps = chosen.map(([name, ...operands]) => STEPS[name](...operands));
      for (const [, interpret] of steps) interpret(expected);
      compileSteps(
        steps.map(([run]) => run),
        { waveSize, tracking },
      )();
      expect(registers.sgprs).toEqual(expected.s);
      expect([0, 1, 2].map((index) => registers.vgpr(index).slice())).toEqual(expected.v);
    }),
    { numRuns: 700 },
  );
});
