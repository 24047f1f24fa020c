import fc from "fast-check";
import { expect, test } from "vitest";
import { Intervals } from "../../src/base/intervals.ts";

const range = fc.tuple(fc.nat(300), fc.integer({ min: 1, max: 130 })).map(([low, length]) => [low, low + length]);

test("a visit meets exactly the ranges that overlap and have not been dropped", () => {
  fc.assert(
    fc.property(fc.array(range, { size: "large" }), fc.array(range), (ranges, queries) => {
      const intervals = new Intervals<number>();
      const left = new Set(ranges.keys());
      for (const [id, [low, high]] of ranges.entries()) intervals.add(low, high, id);
      for (const [low, high] of queries) {
        const met: number[] = [];
        intervals.visit(low, high, (id) => met.push(id) > 0 && id % 3 !== 0);
        expect(met.sort((a, b) => a - b)).toEqual(
          [...left].filter((id) => ranges[id][0] < high && ranges[id][1] > low),
        );
        for (const id of met) if (id % 3 === 0) left.delete(id);
      }
    }),
  );
});
