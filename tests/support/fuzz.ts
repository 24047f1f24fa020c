// Seeded fuzzing. `npm test` runs a quick slice; `npm run test:fuzz` runs every file named *fuzz* FUZZ_SCALE times as
// long. FUZZ_SEED picks other inputs.
import fc from "fast-check";

/** Parameters for `fc.assert`. */
export const fuzzRuns = (quick: number) => ({
  seed: Number(process.env.FUZZ_SEED ?? 1),
  numRuns: quick * Number(process.env.FUZZ_SCALE ?? 1),
});

const EDGE_VALUES = [0n, 1n, 0x7fn, 0xffn, 0xffffn, 0x7fff_ffffn, 0xffff_ffffn, 2n ** 32n, 2n ** 63n, 2n ** 64n - 1n];

/** A valid input with a few fields overwritten, mostly within the `hot` ranges, and sometimes cut short. */
export function damaged(original: Uint8Array, hot: [start: number, end: number][] = []): fc.Arbitrary<Buffer> {
  const ranges = [[0, original.length], ...hot];
  const edit = fc.record({
    at: fc.oneof(...ranges.map(([min, end]) => fc.noBias(fc.integer({ min, max: end - 1 })))),
    width: fc.constantFrom(1, 2, 4, 8),
    value: fc.oneof(fc.constantFrom(...EDGE_VALUES), fc.bigInt(0n, 0xffffn), fc.bigInt(0n, 2n ** 64n - 1n)),
  });
  const cut = fc.oneof({ arbitrary: fc.constant(original.length), weight: 7 }, fc.nat(original.length));
  return fc.tuple(fc.array(edit, { minLength: 1, maxLength: 4 }), cut).map(([edits, end]) => {
    const bytes = Buffer.from(original);
    for (const { at, width, value } of edits) {
      Buffer.from(new BigUint64Array([value]).buffer).copy(bytes, at - (at % width), 0, width);
    }
    return bytes.subarray(0, end);
  });
}
