// Runs Debian's prebuilt rocRAND and holds its output against the host's.
import { mkdtempSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { compile } from "../support/compile.ts";
import { run } from "../support/run.ts";
import { mrg32k3a, philox, SOBOL_DIMENSIONS, SUBSEQUENCES, sobol, xorwow } from "./generators.ts";

const SEED = 0x9e3779b9n;
/** Every subsequence gives two values, and some a third. */
const COUNT = 2 * SUBSEQUENCES + 1000;

let expected: Record<string, Uint32Array> | undefined;

function meanAndVariance(values: Float32Array | Uint32Array) {
  const mean = [...values].reduce((sum, value) => sum + value) / values.length;
  return [mean, [...values].reduce((sum, value) => sum + (value - mean) ** 2, 0) / values.length];
}

export async function checkRocrand(scratch: string, options: string[]) {
  const program = await compile(join(import.meta.dirname, "rocrand.hip"), {
    flags: ["--offload-host-only", "-O1", "-g", "-lrocrand"],
  });
  const folder = mkdtempSync(join(scratch, "rocrand-"));
  const ran = await run([program, folder, ...[SEED, COUNT, SOBOL_DIMENSIONS].map(String)], {
    options,
    timeout: 900_000,
  });
  expect(ran).toMatchObject({ status: 0, stderr: "", findings: [] });
  const output = (name, Type = Uint32Array) => new Type(Uint8Array.from(readFileSync(join(folder, name))).buffer);

  expected ??= {
    philox: philox(SEED, COUNT),
    xorwow: xorwow(SEED, COUNT),
    mrg32k3a: mrg32k3a(SEED, COUNT),
    sobol: sobol(COUNT),
  };
  for (const [name, values] of Object.entries(expected)) {
    const actual = output(name);
    expect(
      values.findIndex((value, at) => value !== actual[at]),
      `the first wrong value of ${name}`,
    ).toBe(-1);
  }

  // Box and Muller's transform of Philox's pairs, in single precision on the device.
  const normal = output("normal", Float32Array);
  const errors = Float64Array.from(expected.philox, (_, at) => {
    const [u, v] = [at & ~1, at | 1].map((word) => Math.fround((Math.fround(expected.philox[word]) + 1) / 2 ** 32));
    return Math.abs(normal[at] - Math.sqrt(-2 * Math.log(u)) * (at & 1 ? Math.cos : Math.sin)(2 * Math.PI * v));
  });
  expect(errors.findIndex((error) => !(error < 1e-4))).toBe(-1);

  expect(meanAndVariance(output("mtgp32", Float32Array))).toEqual([
    expect.closeTo(1 / 2, 2),
    expect.closeTo(1 / 12, 2),
  ]);
  expect(meanAndVariance(output("poisson"))).toEqual([expect.closeTo(10, 1), expect.closeTo(10, 0)]);
}
