import { randomBytes } from "node:crypto";
import { mkdtempSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterEach, describe, expect, onTestFinished, test, vi } from "vitest";
import { embeddedBundles, readBundle } from "../../src/code/bundle.ts";
import { CodeObject } from "../../src/code/code-object.ts";
import { DeviceLines } from "../../src/code/device-lines.ts";
import { Elf } from "../../src/code/elf.ts";
import { type ByteSource, bufferSource, withFile } from "../../src/code/source.ts";
import { Symbolizer } from "../../src/code/symbolizer.ts";
import { bestMatch, formatTargetId, parseTargetId, targetOfElfFlags } from "../../src/code/target-id.ts";
import { memorySource } from "../../src/hip/fat-binaries.ts";
import { BadAddress, type ProgramMemory } from "../../src/hip/program.ts";
import { demangle } from "../../src/os/demangle.ts";
import { compile } from "../support/compile.ts";
import { scratchFolder } from "../support/scratch.ts";
import { buildSample, source, tool, versionOneBundle } from "./sample.ts";

const folder = scratchFolder();
const sample = await buildSample(folder);
const code = new CodeObject(sample.code);
const SCALE = "_Z5scalecdPf";

function addressByNm(file: string, name: string) {
  const [, address] = new RegExp(`^(\\w+) . ${name}$`, "m").exec(tool("llvm-nm-22", [file])) ?? [];
  return Number.parseInt(address, 16);
}

/** Like a program's memory: no known end, and other data after the bundle. */
const inMemory = (bytes: Buffer): ByteSource => ({
  ...bufferSource(Buffer.concat([bytes, Buffer.alloc(5000, 0xab)])),
  size: Number.POSITIVE_INFINITY,
});

describe("bundles", () => {
  const targets = ["gfx90a:xnack-", "gfx90a:xnack+", "gfx11-generic"];
  const plain = sample.bundled(targets);

  test.each([
    ["plain", () => plain],
    ["compressed, version 3", () => sample.bundled(targets, 3)],
    ["compressed, version 2", () => sample.bundled(targets, 2)],
    ["compressed, version 1, zlib", () => versionOneBundle(plain)],
    ["compressed, version 1, zstd", () => versionOneBundle(plain, sample.bundled(targets, 2).subarray(24))],
  ])("%s", (_, make) => {
    const bytes = make();
    const { entries, size } = readBundle(inMemory(bytes));
    expect(entries.map(({ target }) => formatTargetId(target))).toEqual(targets);
    expect(sample.code.equals(entries[2].load().bytes)).toBe(true);
    expect(size).toBe(bytes.length);
    expect(() => readBundle(bufferSource(bytes.subarray(0, -9)))).toThrow(/truncated|damaged/);
  });

  test("code that repeats other code from 40 MiB before comes out whole, from the cache too", () => {
    vi.stubEnv("XDG_CACHE_HOME", folder);
    onTestFinished(() => void vi.unstubAllEnvs());
    const large = Buffer.concat([sample.code, randomBytes(40 << 20)]);
    writeFileSync(join(folder, "large"), large);
    const bundle = sample.bundled(["gfx90a", "gfx942"], 3, join(folder, "large"));
    expect(bundle.length).toBeLessThan(1.1 * large.length);
    const isWhole = () => large.equals(readBundle(bufferSource(bundle)).entries[1].load().bytes);
    expect([isWhole(), isWhole()]).toEqual([true, true]);
    expect(readdirSync(join(folder, "hipsan"))).toHaveLength(1);
  });

  test("code that is far larger than its bundle is read only when needed, though the bundle has gone", () => {
    const home = mkdtempSync(join(folder, "home"));
    vi.stubEnv("XDG_CACHE_HOME", home);
    onTestFinished(() => void vi.unstubAllEnvs());
    const padded = Buffer.concat([sample.code, Buffer.alloc(2 << 20)]);
    writeFileSync(join(folder, "padded"), padded);
    const bundle = sample.bundled(["gfx90a", "gfx942"], 3, join(folder, "padded"));
    const load = (entry: number) => {
      const image = Buffer.from(bundle);
      const object = readBundle(bufferSource(image)).entries[entry].load();
      image.fill(0);
      return object;
    };
    const cachedBytes = () =>
      readdirSync(join(home, "hipsan")).reduce((sum, name) => sum + statSync(join(home, "hipsan", name)).size, 0);
    const [first, again, other] = [load(1), load(1), load(0)];
    expect([again.outline, again.kernel("cop")]).toEqual([code.outline, undefined]);
    expect([again.equals(first), again.equals(other)]).toEqual([true, false]);
    expect(cachedBytes()).toBeLessThan(padded.length);
    expect(again.kernel(SCALE)).toEqual(code.kernel(SCALE));
    expect(cachedBytes()).toBeGreaterThan(padded.length);
    expect([again, first, other].map(({ bytes }) => padded.equals(bytes))).toEqual([true, true, true]);
  });

  test("a bare code object is measured from its headers", () => {
    const { entries, size } = readBundle(inMemory(sample.code));
    expect([entries[0].target, size]).toEqual([{ processor: "gfx942" }, sample.code.length]);
  });

  test("what cannot be read is refused with its cause", () => {
    const read = (bytes: Buffer) => () => readBundle(bufferSource(bytes)).entries[0].load();
    const edited = (bytes: Buffer, at: number, value: number) => Buffer.from(bytes).fill(value, at, at + 1);
    const compressed = sample.bundled(targets, 3);
    expect(read(Buffer.alloc(0))).toThrow("neither an offload bundle nor a code object");
    expect(read(readFileSync(sample.program))).toThrow("not one for an AMD GPU");
    expect(read(edited(compressed, 4, 9))).toThrow("format version 9");
    expect(read(edited(compressed, 20, 1))).toThrow("does not inflate to its recorded");
    expect(read(edited(compressed, 24, compressed[24] ^ 1))).toThrow("its hash does not match");
    expect(read(edited(sample.code, 8, 1))).toThrow("has version 3; hipsan reads versions 4 to 6");
  });

  test("a library's targets are listed without reading its code", () => {
    const library = "/usr/lib/x86_64-linux-gnu/librocrand.so";
    const names = tool("llvm-strings-22", [library]).matchAll(/hipv4-amdgcn-amd-amdhsa--(gfx\w+(:xnack[+-])?)/g);
    withFile(library, (file) => {
      const read = vi.fn(file.read);
      const bundles = [...embeddedBundles(new Elf({ size: file.size, read }))];
      const found = bundles.flatMap(({ entries }) => entries.map(({ target }) => formatTargetId(target)));
      expect(found).toEqual([...names].map((match) => match[1]));
      expect(read.mock.results.reduce((sum, { value }) => sum + value.length, 0)).toBeLessThan(file.size / 100);
    });
  });
});

describe("targets", () => {
  test.each([
    ["gfx90a:xnack+ gfx90a:xnack-", "gfx90a:sramecc+:xnack-", "gfx90a:xnack-"],
    ["gfx90a:xnack+ gfx90a:xnack-", "gfx90a:sramecc+:xnack+", "gfx90a:xnack+"],
    ["gfx90a:xnack+ gfx942", "gfx90a:sramecc+:xnack-", undefined],
    ["gfx942:sramecc-", "gfx942:sramecc+:xnack-", undefined],
    ["gfx9-4-generic gfx942", "gfx942:sramecc+:xnack+", "gfx942"],
    ["gfx9-generic gfx9-4-generic gfx942", "gfx950:sramecc+:xnack-", "gfx9-4-generic"],
    ["gfx9-generic", "gfx90a:sramecc+:xnack-", undefined],
    ["gfx10-1-generic gfx10-3-generic", "gfx1030", "gfx10-3-generic"],
    ["gfx11-generic gfx12-generic gfx1200", "gfx1201", "gfx12-generic"],
  ])("of %s, %s takes %s", (offered, device, expected) => {
    const candidates = offered.split(" ").map((name) => ({ name, target: parseTargetId(name) }));
    expect(bestMatch(candidates, parseTargetId(device))?.name).toBe(expected);
  });

  test("ELF flags name the processor that LLVM assembled for", () => {
    const help = tool("sh", ["-c", "llvm-mc-22 -triple=amdgcn -mcpu=help </dev/null 2>&1"]);
    const processors = [...help.matchAll(/Select the (gfx(?:9|1[012])\S*) processor/g)].map((match) => match[1]);
    expect(processors.length).toBeGreaterThan(30);
    const cases = [
      ...processors.map((name) => [name, "", name]),
      ["gfx90a", "+xnack,-sramecc", "gfx90a:sramecc-:xnack+"],
    ];
    for (const [name, features, expected] of cases) {
      const output = join(folder, "empty.o");
      const options = [`-mcpu=${name}`, `-mattr=${features}`, "--amdhsa-code-object-version=6", "-filetype=obj"];
      tool("llvm-mc-22", ["-triple=amdgcn-amd-amdhsa", ...options, "/dev/null", "-o", output]);
      expect(formatTargetId(targetOfElfFlags(readFileSync(output).readUInt32LE(48)))).toBe(expected);
    }
  });
});

describe("code objects", () => {
  test("a kernel's arguments and segments are those of its source", () => {
    const kernel = code.kernel(SCALE);
    expect(kernel).toMatchObject({
      ldsBytes: 256,
      waveSize: 64,
      descriptor: addressByNm(sample.object, `${SCALE}.kd`),
    });
    expect(kernel?.args.slice(0, 4)).toEqual([
      { kind: "by_value", offset: 0, size: 1 },
      { kind: "by_value", offset: 8, size: 8 },
      { kind: "global_buffer", offset: 16, size: 8 },
      { kind: "hidden_block_count_x", offset: 24, size: 4 },
    ]);
  });

  test("only a whole name finds a kernel", () => {
    expect(code.kernelNames.sort()).toEqual([SCALE, "copy", "copy_twice"]);
    const found = ["copy", "copy_twice", "cop", "table", ""].map((name) => code.kernel(name)?.kernargBytes);
    expect(found).toEqual([8, 12, undefined, undefined, undefined]);
  });

  test("loading applies relocations for the address", () => {
    const image = Buffer.alloc(code.outline.imageSize);
    const base = 0x2345_6780_0000;
    code.loadInto(image, base);
    const pointer = Number(image.readBigUInt64LE(addressByNm(sample.object, "third")));
    expect(pointer).toBe(base + addressByNm(sample.object, "table") + 8);
    expect(image.readInt32LE(pointer - base)).toBe(3);
    expect(code.outline.variables.find(({ name }) => name === "table")?.size).toBe(96);
  });

  test.each([4, 6])("version %i, compressed inside a program", async (version) => {
    // Past the driver, which would insist on newer device libraries for version 6.
    const flags = ["-O2", "-Xclang", `-mcode-object-version=${version}`, "--offload-compress"];
    const program = await compile(source, { arch: "gfx90a", flags });
    const loaded = withFile(program, (file) => [...embeddedBundles(new Elf(file))][0].entries[0].load());
    const { version: found, target } = loaded.outline;
    expect([found, target.processor, loaded.kernel(SCALE)?.ldsBytes]).toEqual([version, "gfx90a", 256]);
  });

  test("a host program's imports and libraries are those that LLVM lists", () => {
    const imports = tool("llvm-nm-22", ["-D", "-u", "-j", "-p", sample.program]).match(/^[^@\n]+/gm);
    withFile(sample.program, (file) => {
      expect(new Elf(file).imports.map(({ name }) => name)).toEqual(imports);
      expect(new Elf(file).needed).toContain("libamdhip64.so.5");
    });
  });
});

describe("symbolising", () => {
  const lines = readFileSync(source, "utf8").split("\n");
  const lineOf = (mark: string) => lines.findIndex((line) => line.endsWith(`// ${mark}`)) + 1;
  const listing = tool("llvm-objdump-22", ["-d", sample.object]);
  const trap = { binary: code, address: Number.parseInt(/s_trap.*\/\/ (\w+):/.exec(listing)?.[1] ?? "", 16) };
  const main = { binary: sample.program, address: addressByNm(sample.program, "main") };
  afterEach(() => vi.unstubAllEnvs());

  test.each(["llvm-symbolizer-22", "addr2line"])("%s gives lines, with inlined frames", (name) => {
    vi.stubEnv("HIPSAN_SYMBOLIZER", name);
    const [device, host] = new Symbolizer().symbolize([[trap], [main]]);
    expect(device).toMatchObject([
      { function: "stop_unless(bool)", file: source, line: lineOf("inner") },
      { function: "scale(char, double, float*)", file: source, line: lineOf("outer") },
    ]);
    expect(host).toMatchObject([{ function: "main", file: source, line: lineOf("main"), module: sample.program }]);
  });

  test.each(["", "/no/such/tool"])("without a tool (%j) there is the function and the offset", (name) => {
    vi.stubEnv("HIPSAN_SYMBOLIZER", name);
    const offset = `0x${(trap.address - addressByNm(sample.object, SCALE)).toString(16)}`;
    expect(new Symbolizer().symbolize([[trap, main, { binary: "/no/such/library", address: 0x40 }]])).toEqual([
      [
        { function: "scale(char, double, float*)", offset },
        { function: "main", offset: "0x0", module: sample.program },
        { offset: "0x40", module: "/no/such/library" },
      ],
    ]);
  });

  test("only valid mangled names are changed", () => {
    expect(["_ZN2ns3addIfEEvPT_", "f", "_Zjunk"].map(demangle)).toEqual(["void ns::add<float>(float*)", "f", "_Zjunk"]);
    expect(demangle("_Z4castPDF16_")).toMatch(/^cast\((half|_Float16)\*\)$/);
  });
});

test("places that come one by one share runs of the tool for lines", () => {
  const runTool = vi.fn((addresses: number[]) => addresses.map((line) => [{ line }]));
  const lines = new DeviceLines(runTool);
  for (let address = 0; address < 32_768; address += 12) expect(lines.at([address])).toEqual([[{ line: address }]]);
  expect(runTool.mock.calls.length).toBeLessThan(16);
});

test("a bundle that does not record its length is read up to the end of the program's mapping", () => {
  const plain = sample.bundled(["gfx942"]);
  const bytes = versionOneBundle(plain);
  const readInto = (address: number, target: Uint8Array) => {
    if (bytes.copy(target, 0, address) < target.length) throw new BadAddress(bytes.length, "read");
  };
  const targets = (from: ByteSource) => readBundle(from).entries.map(({ target }) => formatTargetId(target));
  expect(targets(memorySource({ readInto } as ProgramMemory, 0))).toEqual(targets(bufferSource(plain)));
});
