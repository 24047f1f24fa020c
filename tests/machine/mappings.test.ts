import { expect, test } from "vitest";
import { Mappings } from "../../src/machine/memory/host-view/mappings.ts";

const PAGE = 4096;
const LINUX_LIMIT = 65_530;
const COUNT = 140_000;

/** A program's page table, and how many mappings Linux would make of it. */
function program() {
  const offsets = new Map<number, number>();
  const pagetable = {
    map: (address, _bytes, offset) => offsets.set(address, offset),
    unmap: (address) => offsets.delete(address),
  };
  const count = () => [...offsets].filter(([address, offset]) => offsets.get(address - PAGE) !== offset - PAGE).length;
  return { offsets, count, mappings: new Mappings(pagetable, () => LINUX_LIMIT - count()) };
}

const page = (at: number, offset: number) => ({ low: at * PAGE, high: (at + 1) * PAGE, offset: offset * PAGE });

test("pages that continue each other are one mapping, and holes in them never pass Linux's limit", () => {
  const { mappings, offsets, count } = program();
  const pages = Array.from({ length: COUNT }, (_, at) => page(at, at));
  for (const it of pages) mappings.show(it);
  expect([count(), mappings.hasRoom]).toEqual([1, true]);
  const [even, odd] = [0, 1].map((rest) => pages.filter((_, at) => at % 2 === rest));
  expect(even.map((it) => mappings.hide(it))).toContain(false);
  expect(mappings.count).toBe(count());
  expect(count()).toBeLessThan(LINUX_LIMIT);
  expect(odd.every(({ low }) => offsets.has(low))).toBe(true);
  for (const it of odd) mappings.hide(it);
  expect([offsets.size, mappings.count, mappings.hasRoom]).toEqual([0, 0, true]);
});

test("scattered pages have room until Linux's limit is near", () => {
  const { mappings, count } = program();
  for (let at = 0; mappings.hasRoom; at++) mappings.show(page(at, 2 * at));
  expect(count()).toBeGreaterThan(LINUX_LIMIT - 7000);
  expect(count()).toBeLessThan(LINUX_LIMIT - 5000);
});
