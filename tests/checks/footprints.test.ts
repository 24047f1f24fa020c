import fc from "fast-check";
import { expect, test } from "vitest";
import { contains, firstOverlap, rangeSet, setOfRuns } from "../../src/base/byte-set.ts";
import { setOfBits } from "../../src/checks/streams/bitmap-runs.ts";
import { Recorder } from "../../src/checks/streams/footprints.ts";
import { Arena } from "../../src/exec/arena.ts";

const arena = new Arena();
const BLOCK_BYTES = 2 ** 22 + 100;
const region = { block: 1, blockOffset: 2 ** 20, blockSize: BLOCK_BYTES };
const whole = rangeSet(0, 2 * BLOCK_BYTES);
const starts = fc.integer({ min: 0, max: BLOCK_BYTES - 2000 });

test("a bitmap that grows both ways, in memory that held anything, has just the bytes that were touched", () => {
  const dirty = arena.requireLocal(BLOCK_BYTES);
  arena.freeLocal(dirty, BLOCK_BYTES);
  fc.assert(
    fc.property(starts, fc.array(fc.tuple(starts, fc.integer({ min: 1, max: 2000 }))), (first, others) => {
      arena.u8.fill(0xff, dirty, dirty + BLOCK_BYTES);
      const recorder = new Recorder(arena, region, 0, { kind: "read" });
      const close = Array.from({ length: 40 }, (_, at) => [first + 8 * at, 4]);
      const runs = [...close, ...others].map(([low, bytes]) => [low, low + bytes]);
      for (const [low, high] of runs) recorder.add(region.blockOffset + low, region.blockOffset + high, 0);
      expect(recorder.bitmapFor(0, region.blockOffset + first)).toBeDefined();
      const [recorded, touched] = [recorder.take().bytes, setOfRuns(runs.flat())];
      expect(firstOverlap(whole, recorded, [touched])).toBeUndefined();
      expect(firstOverlap(whole, touched, [recorded])).toBeUndefined();
    }),
  );
});

test("a bitmap's set has its bits, whether they are few or many and wherever a run ends", () => {
  const address = arena.requireLocal(256);
  const bits = arena.i32.subarray(address / 4, address / 4 + 64);
  const words = fc.oneof(fc.constantFrom(-1, 1, 1 << 31), fc.integer());
  const changes = fc.array(fc.tuple(fc.integer({ min: 0, max: 63 }), words), { maxLength: 5 });
  fc.assert(
    fc.property(fc.constantFrom(0, -1), changes, (background, others) => {
      bits.fill(background);
      for (const [at, word] of others) bits[at] = word;
      const set = setOfBits(arena, bits, 96);
      const offsets = Array.from({ length: 2300 }, (_, offset) => offset);
      expect(offsets.filter((offset) => set && contains(set, offset))).toEqual(
        offsets.filter((offset) => (bits[(offset >> 5) - 3] >>> (offset % 32)) & 1),
      );
    }),
  );
});
