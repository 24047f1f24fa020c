// Every compressed bundle in the ROCm root, inflated by hipsan and by the zstd command.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { readBundle } from "../../src/code/bundle.ts";
import { Elf, isElf } from "../../src/code/elf.ts";
import { asBuffer, type ByteSource, bufferSource, slice, startsWith, withFile } from "../../src/code/source.ts";
import { decodeZstd } from "../../src/code/zstd.ts";

const root = process.env.ROCM_ROOT ?? "/var/cache/rocm-root";
const HEADER_BYTES: Record<number, number> = { 1: 20, 2: 24, 3: 32 };
const ALIGNMENT = 4096;

function* compressedBundles(file: ByteSource): Generator<Buffer> {
  const isHost = isElf(file) && file.read(4, 1)[0] === 2;
  const section = isHost ? new Elf(file).section(".hip_fatbin") : { offset: 0, size: file.size };
  const bundles = slice(file, section?.offset ?? 0, section?.size ?? 0);
  for (let at = 0; at < bundles.size; at += ALIGNMENT) {
    if (!startsWith(slice(bundles, at), "CCOB")) {
      if (isHost) continue;
      return;
    }
    const { size } = readBundle(slice(bundles, at));
    yield asBuffer(bundles.read(at, size));
    at += Math.floor((size - 1) / ALIGNMENT) * ALIGNMENT;
  }
}

test("hipsan and zstd -d agree", () => {
  const files = execFileSync("find", [`${root}/usr`, "-type", "f", "-size", "+1", "-print0"], { maxBuffer: 1 << 28 });
  let [bundles, inflated] = [0, 0];
  for (const path of String(files).split("\0").slice(0, -1)) {
    withFile(path, (file) => {
      for (const bundle of compressedBundles(file)) {
        const input = bundle.subarray(HEADER_BYTES[bundle.readUInt16LE(4)]);
        const hash = createHash("sha1");
        decodeZstd(bufferSource(input), (piece) => {
          inflated += piece.length;
          return Boolean(hash.update(piece));
        });
        const expected = execFileSync("sh", ["-c", "zstd -d --long=31 | openssl sha1 -r"], { input, encoding: "utf8" });
        expect(hash.digest("hex"), path).toBe(expected.split(" ")[0]);
        bundles++;
      }
    });
  }
  console.log(`${bundles} bundles, ${(inflated / 2 ** 30).toFixed(1)} GiB`);
  expect(bundles).toBeGreaterThan(100);
});
