import * as fs from "node:fs";
import { join } from "node:path";
import { beforeEach, expect, test, vi } from "vitest";
import { answer, withAnswers } from "../../src/flow/answers.ts";
import { listFrom } from "../../src/flow/listing.ts";
import { targetNamed } from "../../src/isa/targets.ts";
import { Notebook } from "../../src/os/notebook.ts";
import { root } from "../support/compile.ts";
import { run } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";

vi.mock("../../src/os/disk-cache.ts", async (original) => ({ ...(await original()), isBuilt: () => true }));
vi.spyOn(process, "once").mockReturnValue(process);

const scratch = scratchFolder();
let home: string;

beforeEach(() => {
  home = fs.mkdtempSync(join(scratch, "home"));
  vi.stubEnv("XDG_CACHE_HOME", home);
});

test("runs that overlap keep each other's notes, and the notes used longest ago make way", () => {
  const [first, second] = [new Notebook("book"), new Notebook("book")];
  const large = new Uint8Array(600_000);
  expect(second.get("one")).toBeUndefined();
  first.set("one", Uint8Array.of(1));
  first.set("old", large);
  second.set("two", Uint8Array.of(2, 2));
  second.set("new", large);
  first.save();
  second.save();
  const later = new Notebook("book");
  expect(["one", "two", "old", "new"].map((key) => later.get(key)?.length)).toEqual([1, 2, undefined, 600_000]);
  expect([...later.get("one"), ...later.get("two")]).toEqual([1, 2, 2]);
});

test("an answer is recalled only for the same code", () => {
  const [NOP, END] = [0xbf800000, 0xbf810000];
  const ask = (last: number, found: unknown) => {
    const code = new DataView(Uint32Array.of(...Array(300).fill(NOP), last, END).buffer);
    const listing = listFrom({ code, target: targetNamed("gfx942"), waveSize: 64 }, 0);
    return withAnswers(listing, () => answer("guard", listing.lines[1], () => found));
  };
  expect([ask(NOP, undefined), ask(NOP + 1, 1), ask(NOP, 2), ask(NOP + 1, 3)]).toEqual([undefined, 1, undefined, 1]);
});

test("a program's findings are the same with an empty, a filled and a damaged cache", async () => {
  const findings = async () => {
    const { errors } = await run([join(root, "examples/demo/demo"), "--bug"], { env: { XDG_CACHE_HOME: home } });
    return errors.map(({ kind, message }) => [kind, message]);
  };
  const first = await findings();
  expect(first[0][0]).toBe("wrong-device");
  const entries = fs.readdirSync(join(home, "hipsan")).map((name) => join(home, "hipsan", name));
  const files = () => entries.map((path) => fs.statSync(path).ino);
  const written = files();
  expect(written.length).toBeGreaterThan(0);
  expect(await findings()).toEqual(first);
  expect(files()).toEqual(written);
  for (const path of entries) fs.writeFileSync(path, fs.readFileSync(path).fill(0, 100));
  expect(await findings()).toEqual(first);
});
