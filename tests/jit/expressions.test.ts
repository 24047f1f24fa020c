import fc from "fast-check";
import { expect, test } from "vitest";
import { compileSteps, origin, registers, reset, unwritten } from "./harness.ts";
import { wideExpression, word } from "./reference.ts";

const words = fc.array(word, { minLength: 18, maxLength: 18 });
const execMask = fc.oneof(fc.constant(-1n), fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n));
const LANES = [...Array(64).keys()];

function fill(plane, values) {
  plane.sgprs.set(values.slice(16));
  for (const index of [0, 1])
    plane.vgpr(index).set(LANES.map((lane) => values[8 * index + ((lane >> (3 * index)) & 7)]));
}

const intoPair = (expression) => (wave) => {
  const value = expression.build(wave);
  wave.setVgpr(2, value.low());
  wave.setVgpr(3, value.high());
};
const pairOf = (plane, lane) => BigInt(plane.vgpr(2)[lane] >>> 0) | (BigInt(plane.vgpr(3)[lane]) << 32n);
const valueIn = (expression, lane) =>
  expression.evaluate({ lane, sgpr: (index) => registers.sgprs[index], vgpr: (index) => registers.vgpr(index)[lane] });

test("compiled integer expressions equal BigInt arithmetic, and inactive lanes keep their values", () => {
  fc.assert(
    fc.property(wideExpression, words, execMask, (expression, values, exec) => {
      reset(exec);
      fill(registers, values);
      compileSteps([intoPair(expression)])();
      expect(LANES.map((lane) => pairOf(registers, lane))).toEqual(
        LANES.map((lane) => ((exec >> BigInt(lane)) & 1n ? valueIn(expression, lane) : 0n)),
      );
    }),
    { numRuns: 1500 },
  );
});

test("a bit that counts as written does not depend on unwritten ones", () => {
  fc.assert(
    fc.property(wideExpression, words, words, words, (expression, values, holes, noise) => {
      reset();
      fill(registers, values);
      fill(unwritten, holes);
      fill(
        origin,
        holes.map((hole) => Number(hole !== 0)),
      );
      compileSteps([intoPair(expression)], { tracking: true })();
      fill(
        registers,
        values.map((value, index) => value ^ (noise[index] & holes[index])),
      );
      for (const lane of LANES) {
        expect((pairOf(registers, lane) ^ valueIn(expression, lane)) & ~pairOf(unwritten, lane)).toBe(0n);
        expect(origin.vgpr(2)[lane] !== 0).toBe(unwritten.vgpr(2)[lane] !== 0);
      }
    }),
    { numRuns: 500 },
  );
});

test.each([true, false])("multiply-add rounds once (the processor's: %s)", (fused) => {
  reset();
  const floats = (index) => new Float32Array(registers.vgpr(index).buffer, registers.vgpr(index).byteOffset, 64);
  floats(0).fill(1 + 2 ** -12);
  floats(1).fill(-1 - 2 ** -11);
  const square = (wave) => wave.setVgpr(2, wave.vgpr(0).as("f32").fma(wave.vgpr(0).as("f32"), wave.vgpr(1).as("f32")));
  compileSteps([square], fused ? {} : { fusedMultiplyAdd: false })();
  expect([...floats(2)]).toEqual(LANES.map(() => 2 ** -24));
});
