import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { scratchFolder } from "../../support/scratch.ts";
import { buildHost, compareTwins, OTHER_MODES, TARGETS } from "../twins/twins.ts";
import { writeKernels } from "./kernels.ts";

const LEVELS = ["-O0", "-O2", "-O1", "-O3", "-Os", "-O2", "-O3"];

/**
 * Defines a test for each batch of seeds. A batch is built for every target, each at another of the levels unless
 * EVERY_LEVEL is set, and for one of RDNA's other modes. Both move on with each batch.
 */
export function testRandomKernels(firstSeed: number, programs: number, batchSize: number) {
  const folder = scratchFolder();
  for (let first = firstSeed; first < firstSeed + programs; first += batchSize) {
    const count = Math.min(batchSize, firstSeed + programs - first);
    const turn = Math.floor(first / batchSize);
    test(`random kernels ${first} to ${first + count - 1}`, async () => {
      const source = join(folder, `random${first}.hip`);
      writeFileSync(source, writeKernels(first, count));
      const host = await buildHost(source, folder);
      const atLevels = (index: number) =>
        process.env.EVERY_LEVEL ? [...new Set(LEVELS)] : [LEVELS[(turn + index) % LEVELS.length]];
      const builds = TARGETS.map((target, index) => ({ target, levels: atLevels(index) }));
      builds.push({ target: OTHER_MODES[turn % OTHER_MODES.length], levels: ["-O2"] });
      for (const { target, levels } of builds) {
        const { kernels, problems } = await compareTwins(source, host, folder, target, levels);
        expect.soft(problems).toEqual([]);
        expect(kernels).toBe(count * levels.length);
      }
      rmSync(host);
    });
  }
}
