// Random programs on two registers that start as rows, against a model that works lane by lane in BigInt arithmetic.
import fc from "fast-check";
import { expect, test } from "vitest";
import { EXEC } from "../../src/isa/registers.ts";
import { KEPT_REGISTERS } from "../../src/jit/layout.ts";
import { fuzzRuns } from "../support/fuzz.ts";
import { compileRows, registers, reset, runsOf } from "./harness.ts";
import { indexExpression, indexTest } from "./reference.ts";

/** Scalar registers, after the two that expressions read. */
const [MASK, FIRST_EXEC, SKIPS] = [2, 4, 6];
/** These two vector registers cannot be kept as rows, so their lanes show the results. */
const RESULTS = KEPT_REGISTERS;
const VECTORS = [0, 1, RESULTS, RESULTS + 1];

const LANES = [...Array(64).keys()];
const activeLanes = ({ sgprs }) => LANES.filter((lane) => (sgprs[EXEC + (lane >> 5)] >>> lane) & 1);
const valueIn = (wave, expression, lane) =>
  expression.evaluate({ lane, sgpr: (index) => wave.sgprs[index], vgpr: (index) => wave.vgpr(index)[lane] });
function setLanes(wave, index, valueAt) {
  for (const [lane, value] of activeLanes(wave).map((lane) => [lane, valueAt(lane)])) wave.vgpr(index)[lane] = value;
}

/** An instruction is a step for the JIT, and the same for the model. */
const instruction = (text, step, model) => ({ step, model, toString: () => text });
const assign = (to, expression) =>
  instruction(
    `v${to} = ${expression}`,
    (wave) => wave.setVgpr(to, expression.build(wave)),
    (wave) => setLanes(wave, to, (lane) => Number(valueIn(wave, expression, lane))),
  );
const compare = (expression) =>
  instruction(
    `mask = ${expression}`,
    (wave) => wave.setLaneMask(MASK, expression.build(wave)),
    (wave) => {
      wave.sgprs.fill(0, MASK, MASK + 2);
      for (const lane of activeLanes(wave)) wave.sgprs[MASK + (lane >> 5)] |= valueIn(wave, expression, lane) << lane;
    },
  );
const setExec = (from, narrows) =>
  instruction(
    `exec ${narrows ? "&=" : "="} s${from}`,
    (wave) => {
      for (const at of [0, 1]) wave.setSgpr(EXEC + at, wave.sgpr(from + at).and(narrows ? wave.sgpr(EXEC + at) : -1));
    },
    ({ sgprs }) => {
      for (const at of [0, 1]) sgprs[EXEC + at] = sgprs[from + at] & (narrows ? sgprs[EXEC + at] : -1);
    },
  );
const readLane = (from, lane) =>
  instruction(
    `s0 = v${from}[${lane}] + 1`,
    (wave) => wave.setSgpr(0, wave.vgprOfLane(from, wave.sgpr(SKIPS).add(lane)).add(1)),
    (wave) => wave.sgprs.set([wave.vgpr(from)[wave.sgprs[SKIPS] + lane] + 1]),
  );
const writeLane = (to, lane) =>
  instruction(
    `v${to}[${lane}] = s1`,
    (wave) => wave.setVgprOfLane(to, wave.sgpr(SKIPS).add(lane), wave.sgpr(1)),
    (wave) => wave.vgpr(to).set([wave.sgprs[1]], wave.sgprs[SKIPS] + lane),
  );
const permute = (to, from, flip) =>
  instruction(
    `v${to} = v${from}[lane ^ ${flip}]`,
    (wave) => wave.setVgpr(to, wave.vgprOfLane(from, wave.laneId().xor(flip))),
    (wave) => setLanes(wave, to, (lane) => wave.vgpr(from)[lane ^ flip]),
  );
const vector = (index) => ({ build: (wave) => wave.vgpr(index), evaluate: ({ vgpr }) => vgpr(index) });
const ENDING = [0, 1].map((index) => assign(RESULTS + index, vector(index)));

const anyOf = (make, ...operands) => fc.tuple(...operands).map((chosen) => make(...chosen));
const [bit, someLane] = [fc.nat(1), fc.nat(30)];
const anyInstruction = fc.oneof(
  { arbitrary: anyOf(assign, bit, indexExpression), weight: 5 },
  { arbitrary: anyOf(compare, indexTest), weight: 2 },
  { arbitrary: fc.constantFrom(setExec(MASK, true), setExec(FIRST_EXEC, false)), weight: 2 },
  fc.oneof(anyOf(readLane, bit, someLane), anyOf(writeLane, bit, someLane), anyOf(permute, bit, bit, someLane)),
);

const EDGES = [0, 64, 1024, 2 ** 20, 2 ** 28, 2 ** 30, 0x55555556, 2 ** 31];
const aligned = fc.constantFrom(...EDGES, -1024);
const nearEdge = anyOf(
  (edge, distance, scale) => edge + distance * scale,
  aligned,
  fc.integer({ min: -17, max: 17 }),
  fc.constantFrom(1, 4, 2 ** 16),
);
/** Mostly one row at most is awkward, since one is enough to fail a guard. */
const rowStarts = anyOf(
  (starts, row, start) => starts.map((usual, at) => (at === row ? start : usual)),
  fc.array(aligned, { minLength: 4, maxLength: 4 }),
  fc.nat(5),
  nearEdge,
);
const start = fc.record({
  rows: fc.tuple(rowStarts, rowStarts),
  scalars: fc.tuple(nearEdge, fc.oneof(aligned, nearEdge)),
  exec: fc.oneof(fc.constant(-1n), fc.constant(-1n), fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)),
  skips: bit,
});
const stride = fc.constantFrom(1, 1, 4, 0, 0, -1, -4, 3, 64, 2 ** 16, 2 ** 28);
const setting = fc.record({
  strides: fc.tuple(stride, stride),
  waveSize: fc.constantFrom(64, 32),
  isMostlyFull: fc.boolean(),
  trusts: fc.constantFrom(true, true, true, false),
  starts: fc.array(start, { minLength: 8, maxLength: 8 }),
});

/** A wave skips the second of the three parts if SKIPS says so. */
function blocksOf(parts, waveSize) {
  const firsts = [0, parts[0].length, parts[0].length + parts[1].length];
  const [before, skipped, after] = parts.map((part, index) => {
    const steps = part.map(({ step }) => step);
    const [items, place] = [runsOf(steps, waveSize, false, firsts[index]), 4 * firsts[index]];
    const instructionsBefore = new Map(items.map((run) => [run.place, 0]));
    return { place, items, instructions: 1, instructionsBefore, exitOffset: 0 };
  });
  before.items.at(-1).endWithBranch((wave) => wave.sgpr(SKIPS).ne(0), 0);
  return [
    { ...before, exit: { kind: "branch" }, taken: after.place, next: skipped.place },
    { ...skipped, next: after.place },
    { ...after, exit: { kind: "end" } },
  ];
}

/** Returns the model's wave. The JIT's has nothing but zeros in its lanes. */
function startWaves({ rows, scalars, exec, skips }, strides, waveSize) {
  reset(BigInt.asUintN(waveSize, exec));
  registers.sgprs.set([...scalars, 0x0ff0f00f, 0, ...registers.sgprs.slice(EXEC, EXEC + 2), skips]);
  const lanes = new Map(VECTORS.map((index) => [index, new Int32Array(64)]));
  for (const index of [0, 1]) {
    for (let lane = 0; lane < waveSize; lane++)
      lanes.get(index)[lane] = rows[index][lane >> 4] + strides[index] * (lane & 15);
    registers.rows(index).set([0, 1, 2, 3].map((row) => rows[index][row % (waveSize / 16)]));
  }
  return { sgprs: registers.sgprs.slice(), vgpr: (index) => lanes.get(index) };
}

const outcome = (wave) => [wave.sgprs.slice(0, FIRST_EXEC), wave.vgpr(RESULTS), wave.vgpr(RESULTS + 1)].join("\n");

/** Returns how many waves were handed over. The model takes those on from the JIT's registers. */
function check([first, second, third], { strides, waveSize, isMostlyFull, trusts, starts }) {
  const parts = [first, second, [...third, ...ENDING]];
  const experience = { isMostlyFull: () => isMostlyFull, distrusted: { has: () => !trusts } };
  const code = compileRows(blocksOf(parts, waveSize), strides, waveSize, experience);
  return starts.filter((start) => {
    const goOn = (wave, from) => {
      for (const [index, { model }] of parts.flat().entries()) {
        const isSkipped = start.skips && index >= first.length && index < first.length + second.length;
        if (index >= from && !isSkipped) model(wave);
      }
    };
    const expected = startWaves(start, strides, waveSize);
    goOn(expected, 0);
    const place = code();
    if (place !== undefined) goOn(registers, place / 4);
    expect(outcome(registers)).toBe(outcome(expected));
    return place !== undefined;
  }).length;
}

function checkAll(programs, count) {
  const parameters = fuzzRuns(count);
  let handedOver = 0;
  fc.assert(
    fc.property(programs, setting, (parts, chosen) => {
      handedOver += check(parts, chosen);
    }),
    { ...parameters, unbiased: true },
  );
  // Otherwise either the guards or the code behind them would go untested.
  expect(handedOver / (8 * parameters.numRuns)).toSatisfy((share) => share > 0.02 && share < 0.7);
}

const NOTHING = [setExec(EXEC, true)];

test("each rule gives the value of every lane, or its guard hands the wave over", () => {
  const rule = fc.oneof(anyOf(assign, bit, indexExpression), anyOf(compare, indexTest));
  checkAll(
    rule.map((only) => [[only], NOTHING, []]),
    1500,
  );
});

test("registers keep their lanes through masks, branches and work across lanes", () => {
  const part = fc.array(anyInstruction, { minLength: 1, maxLength: 3 });
  checkAll(fc.tuple(part, part, part), 500);
});

/** Of v0, v1 and s0. */
const formula = (build, evaluate) => ({
  build: (wave) => build(wave.vgpr(0), wave.vgpr(1), wave.sgpr(0)),
  evaluate: ({ vgpr, sgpr }) => evaluate(vgpr(0), vgpr(1), sgpr(0)),
});
const TRUSTING = { waveSize: 64, isMostlyFull: true, trusts: true };
const startAt = (...firsts) => ({
  rows: firsts.map((first) => Array(4).fill(first)),
  scalars: firsts.toReversed(),
  exec: -1n,
  skips: 0,
});

test.each([
  { name: "a carry", build: (a, b) => a.leU(b).select(1, 0), evaluate: (a, b) => a >>> 0 <= b >>> 0 },
  { name: "an or", build: (a, _, s) => a.or(s), evaluate: (a, _, s) => a | s },
])("$name is right for all pairs of rows near zero", ({ build, evaluate }) => {
  const near = Array.from({ length: 13 }, (_, index) => 3 * index - 18);
  const starts = near.flatMap((a) => near.map((b) => startAt(a, b)));
  for (const strides of [
    [1, 0],
    [0, 1],
    [4, -1],
  ])
    check([[assign(0, formula(build, evaluate))], NOTHING, []], { ...TRUSTING, strides, starts });
});

const sum = formula(
  (_, b, s) => b.add(s),
  (_, b, s) => b + s,
);

test.each([
  ["before the loop of its run overwrites it", [[readLane(0, 3), assign(1, sum), permute(0, 0, 5)], NOTHING, []]],
  ["anew if one of two paths has changed its rows", [[readLane(0, 3)], [assign(0, sum)], [permute(1, 0, 5)]]],
])("a lane is read %s", (_, parts) => {
  expect(check(parts, { ...TRUSTING, strides: [1, 1], starts: [startAt(16, 64)] })).toBe(0);
});
