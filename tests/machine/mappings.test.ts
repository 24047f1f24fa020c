import { expect, test } from "vitest";
import { Mappings } from "../../src/machine/memory/host-view/mappings.ts";

const PAGE = 4096;
const LINUX_LIMIT = 65_530;
const COUNT = 140_000;

/** A program's page table, and how many mappings Linux would make of it. */
function program() {
  const offsets = new Map<number, number>();
  const evicted: number[] = [];
  const pagetable = {
    map: (address, _bytes, offset) => offsets.set(address, offset),
    unmap: (address) => offsets.delete(address),
  };
  const count = () => [...offsets].filter(([address, offset]) => offsets.get(address - PAGE) !== offset - PAGE).length;
  return { offsets, evicted, count, mappings: new Mappings(pagetable, ({ low }) => evicted.push(low)) };
}

const page = (at: number, offset: number) => ({ low: at * PAGE, high: (at + 1) * PAGE, offset: offset * PAGE });

test("pages that continue each other are all mapped, and holes in them never pass Linux's limit", () => {
  const { mappings, offsets, evicted, count } = program();
  const pages = Array.from({ length: COUNT }, (_, at) => page(at, at));
  expect(pages.every((it) => mappings.offer(it))).toBe(true);
  expect(count()).toBe(1);
  for (const it of pages) if (it.low % (2 * PAGE) === 0 && mappings.at(it.low)) mappings.hide(it);
  expect(mappings.count).toBe(count());
  expect(count()).toBeLessThan(LINUX_LIMIT / 2);
  expect(evicted.some((low) => offsets.has(low))).toBe(false);
  expect(mappings.showOnFault(pages[COUNT - 1])).toBe(true);
  expect(offsets.has((COUNT - 1) * PAGE)).toBe(true);
});

test("scattered pages beyond the limit are mapped when touched, in turns", () => {
  const { mappings, offsets, count } = program();
  const pages = Array.from({ length: COUNT / 2 }, (_, at) => page(at, 2 * at));
  const left = pages.filter((it) => !mappings.offer(it));
  expect(left.every((it) => mappings.showOnFault(it) && offsets.get(it.low) === it.offset)).toBe(true);
  expect(count()).toBeLessThan(LINUX_LIMIT / 2);
  expect(mappings.showOnFault(pages[0]), "a fault on what was always mapped is the program's own").toBe(false);
});
