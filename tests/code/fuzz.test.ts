// Damaged input is either read or refused with a FormatError: never another exception, a hang or a huge allocation.
import { readFileSync } from "node:fs";
import fc from "fast-check";
import { expect, test } from "vitest";
import { embeddedBundles, readBundle } from "../../src/code/bundle.ts";
import type { CodeObject } from "../../src/code/code-object.ts";
import { Elf } from "../../src/code/elf.ts";
import { Archive } from "../../src/code/kpack/archive.ts";
import { bufferSource, FormatError } from "../../src/code/source.ts";
import { damaged, fuzzRuns } from "../support/fuzz.ts";
import { scratchFolder } from "../support/scratch.ts";
import { archiveOf } from "./kpack.ts";
import { buildSample, versionOneBundle } from "./sample.ts";

const sample = await buildSample(scratchFolder());
const MAX_PEAK_KIB = 2 ** 20;

function useCode(code: CodeObject) {
  for (const name of code.kernelNames) code.kernel(name);
  for (const { name } of code.outline.variables) code.symbol(name);
  code.printfFormats.get(0n);
  if (code.outline.imageSize < 2 ** 26) code.loadInto(new Uint8Array(code.outline.imageSize), 2 ** 45);
}

function useBundle(bytes: Buffer) {
  for (const entry of readBundle(bufferSource(bytes)).entries) useCode(entry.load());
}

/** Its hash lets no changed code through. */
function useHashedBundle(bytes: Buffer) {
  for (const entry of readBundle(bufferSource(bytes)).entries)
    expect(sample.code.equals(entry.load().bytes)).toBe(true);
}

const sometimesDamaged = (bytes: Buffer, hot: [number, number]) =>
  fc.oneof({ arbitrary: damaged(bytes, [hot]), weight: 20 }, fc.constant(bytes));

function useArchive(bytes: Buffer) {
  const archive = new Archive(bufferSource(bytes));
  for (const { read } of archive.codeOf("app#0")) read(bufferSource(bytes));
}

function damagedArchive(scheme: string) {
  const bytes = archiveOf({ "app#0": { gfx90a: sample.code, gfx942: sample.code } }, scheme);
  return damaged(bytes, [
    [0, 16],
    [64, 90],
    [bytes.readUInt32LE(8), bytes.length],
  ]);
}

function useProgram(bytes: Buffer) {
  const elf = new Elf(bufferSource(bytes));
  return [elf.imports, elf.needed, elf.functionsAt([0x1200]), [...embeddedBundles(elf)]];
}

function tables(bytes: Buffer, ...names: string[]): [number, number][] {
  const sections = new Elf(bufferSource(bytes)).sections.filter(({ name }) => names.includes(name));
  const ranges = sections.map(({ offset, size }): [number, number] => [offset, offset + size]);
  return [[0, 64], [64, 600], [Number(bytes.readBigUInt64LE(40)), bytes.length], ...ranges];
}

const program = readFileSync(sample.program);
const [note] = tables(sample.code, ".note").slice(-1);

test.each([
  ["plain bundles", damaged(sample.bundle, Array(4).fill([24, 140])), useBundle, 1500],
  ["zstd bundles", sometimesDamaged(sample.bundled(["gfx942"], 3), [4, 48]), useHashedBundle, 500],
  ["zlib bundles", sometimesDamaged(versionOneBundle(sample.bundle), [4, 32]), useHashedBundle, 500],
  ["code objects", damaged(sample.code, tables(sample.code, ".dynsym", ".rela.dyn", ".symtab")), useBundle, 3000],
  ["metadata", damaged(sample.code, Array(8).fill(note)), useBundle, 3000],
  ["plain kpack archives", damagedArchive("none"), useArchive, 1500],
  ["compressed kpack archives", damagedArchive("zstd-per-kernel"), useArchive, 1000],
  ["host programs", damaged(program, tables(program, ".dynsym", ".dynamic")), useProgram, 1500],
])("%s", (_, inputs, use, runs) => {
  const outcomes = new Set<string>();
  const property = fc.property(inputs, (bytes) => {
    try {
      use(bytes);
      outcomes.add("read");
    } catch (error) {
      if (!(error instanceof FormatError)) throw error;
      outcomes.add("refused");
    }
  });
  fc.assert(property, fuzzRuns(runs));
  expect(outcomes).toEqual(new Set(["read", "refused"]));
  expect(process.resourceUsage().maxRSS).toBeLessThan(MAX_PEAK_KIB);
});
