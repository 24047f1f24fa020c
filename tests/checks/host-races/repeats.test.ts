import fc from "fast-check";
import { expect, test } from "vitest";
import { type RunSet, setOfRuns } from "../../../src/base/byte-set.ts";
import { Repeats } from "../../../src/checks/host-races/repeats.ts";

interface Item {
  kind: string;
  offsets: number[];
  bytes: RunSet;
}

const item = fc
  .record({ kind: fc.constantFrom("read", "write"), offsets: fc.array(fc.nat(7), { minLength: 1, maxLength: 4 }) })
  .map((it): Item => ({ ...it, bytes: setOfRuns(it.offsets.flatMap((at) => [at, at + 1])) }));

const firstHolders = (items: Item[]): (Item | undefined)[] =>
  ["read", "write"].flatMap((kind) =>
    Array.from({ length: 8 }, (_, at) => items.find((it) => it.kind === kind && it.offsets.includes(at))),
  );

test("rounds that repeat add nothing to a list, and each byte keeps its first holder", () => {
  const rounds = fc.tuple(item, fc.array(item, { minLength: 30, maxLength: 60 }));
  fc.assert(
    fc.property(rounds, ([filler, round]) => {
      const [repeats, list] = [new Repeats(), [] as Item[]];
      const items = [...Array<Item>(100).fill(filler), ...round];
      const lengths = [1, 2].map(() => {
        for (const it of items) repeats.addTo(list, it, () => it.kind);
        return list.length;
      });
      expect(lengths[1]).toBe(lengths[0]);
      expect(firstHolders(list)).toEqual(firstHolders(items));
    }),
  );
});
