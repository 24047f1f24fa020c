import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../../support/scratch.ts";
import { buildHost, compareTwins, OTHER_MODES, TARGETS, type Variant } from "../twins/twins.ts";
import { writeKernels } from "./kernels.ts";

const LEVELS = ["-O2", "-O1", "-O3", "-Os"];
const nth = <T>(list: T[], index: number) => list[index % list.length];

/**
 * Defines a test for each batch of seeds. A batch is built for every target, each at the next of the levels. Its first
 * quarter is also built for one of RDNA's other modes, and for one target at -O0, which takes five times as long to
 * run. All three choices move on with each batch. EVERY_LEVEL builds everything in every way.
 */
export function testRandomKernels(firstSeed: number, programs: number, batchSize: number) {
  const folder = scratchFolder();

  async function compare(first: number, count: number, builds: [Variant, string][]) {
    const source = join(folder, `random${first}.hip`);
    writeFileSync(source, writeKernels(first, count));
    const host = await buildHost(source, folder);
    for (const [target, level] of builds) {
      const { kernels, problems } = await compareTwins(source, host, folder, target, [level]);
      // The message is shown at once, and the rest only when all batches have run.
      expect.soft(problems, problems.join("\n")).toEqual([]);
      expect(kernels).toBe(count);
    }
    rmSync(host);
  }

  for (let first = firstSeed; first < firstSeed + programs; first += batchSize) {
    const count = Math.min(batchSize, firstSeed + programs - first);
    const turn = Math.floor(first / batchSize);
    test(`random kernels ${first} to ${first + count - 1}`, async () => {
      if (process.env.EVERY_LEVEL) {
        const builds = [...TARGETS, ...OTHER_MODES].flatMap((target) =>
          ["-O0", ...LEVELS].map((level) => [target, level]),
        );
        return compare(first, count, builds as [Variant, string][]);
      }
      await compare(
        first,
        count,
        TARGETS.map((target, index) => [target, nth(LEVELS, turn + index)]),
      );
      await compare(first, Math.ceil(count / 4), [
        [nth(OTHER_MODES, turn), "-O2"],
        [nth(TARGETS, turn), "-O0"],
      ]);
    });
  }
}
