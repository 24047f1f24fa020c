import * as fs from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test, vi } from "vitest";
import { cached } from "../../src/os/disk-cache.ts";
import { scratchFolder } from "../support/scratch.ts";

const scratch = scratchFolder();
let folder: string;
let made: number;

beforeEach(() => {
  const home = fs.mkdtempSync(join(scratch, "home"));
  vi.stubEnv("XDG_CACHE_HOME", home);
  folder = join(home, "hipsan");
  made = 0;
});

function ask(...ingredients: string[]) {
  const make = () => {
    made++;
    return Buffer.from(ingredients.join("+"));
  };
  expect(String(cached(ingredients, make))).toBe(ingredients.join("+"));
}

const entries = () => fs.readdirSync(folder).map((name) => join(folder, name));

test("a result is made once for the same ingredients, and only its user can read it", () => {
  for (const ingredients of [
    ["ab", "c"],
    ["a", "bc"],
    ["ab", "c"],
  ])
    ask(...ingredients);
  expect(made).toBe(2);
  expect([folder, ...entries()].map((path) => fs.statSync(path).mode & 0o777)).toEqual([0o700, 0o600, 0o600]);
});

test.each<[string, (path: string) => void]>([
  ["longer", (path) => fs.appendFileSync(path, "x")],
  ["cut short", (path) => fs.truncateSync(path, 17)],
  ["empty", (path) => fs.truncateSync(path)],
])("an entry that is %s is replaced", (_, damage) => {
  ask("some text");
  damage(entries()[0]);
  ask("some text");
  ask("some text");
  expect(made).toBe(2);
});

test.each([
  ["that others can write", () => fs.chmodSync(String(fs.mkdirSync(folder, { recursive: true })), 0o777)],
  ["that is a file", () => fs.writeFileSync(folder, "")],
])("a folder %s is not used", (_, prepare) => {
  prepare();
  ask("a");
  ask("a");
  expect(made).toBe(2);
});

test("the entries used longest ago go once the cache is full", () => {
  ask("kept");
  const old = join(folder, "old");
  fs.writeFileSync(old, "");
  fs.truncateSync(old, 2 ** 31);
  fs.utimesSync(old, 0, 0);
  ask("new");
  ask("kept");
  expect([made, entries().length, fs.existsSync(old)]).toEqual([2, 2, false]);
});
