import fc from "fast-check";
import { expect, test } from "vitest";
import { Clock } from "../../../src/checks/order/clock.ts";

const ACTORS = [0, 1, 15, 16, 17, 255, 256, 4000, 70_000, 2 ** 32 + 5];

// Each step makes a clock from earlier ones, which must all stay as they were.
test("clocks agree with plain vectors", () => {
  const step = fc.tuple(fc.boolean(), fc.nat(), fc.nat(), fc.integer({ min: 0, max: 6 }));
  fc.assert(
    fc.property(fc.array(step, { maxLength: 60, size: "max" }), (steps) => {
      const made = [{ clock: Clock.ZERO, times: ACTORS.map(() => 0) }];
      for (const [joins, first, second, time] of steps) {
        const [a, b, at] = [made[first % made.length], made[second % made.length], second % ACTORS.length];
        const lags = a.times.flatMap((own, actor) => (own < b.times[actor] ? actor : []));
        expect(a.clock.includes(b.clock)).toBe(lags.length === 0);
        expect(a.clock.includes(b.clock, ACTORS[at])).toBe(lags.every((actor) => actor === at));
        made.push({
          clock: joins ? a.clock.join(b.clock) : a.clock.with(ACTORS[at], time),
          times: a.times.map((own, actor) => Math.max(own, joins ? b.times[actor] : actor === at ? time : 0)),
        });
      }
      for (const { clock, times } of made) expect(ACTORS.map((actor) => clock.timeOf(actor))).toEqual(times);
    }),
  );
});
