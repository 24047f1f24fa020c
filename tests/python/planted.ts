import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { FINDING_KINDS, type Finding } from "../../src/report/finding.ts";
import { mainFrame } from "../../src/report/frames.ts";

export const program = (name: string) => join(import.meta.dirname, "programs", `${name}.py`);

/** Each line that ends in a kind has a finding of that kind, as the first line of the file that its story names, and help without C. */
export function expectPlantedBugs(script: string, errors: Finding[]) {
  const planted = readFileSync(script, "utf8")
    .split("\n")
    .flatMap((text, at) => FINDING_KINDS.filter((kind) => text.endsWith(`# ${kind}`)).map((kind) => [kind, at + 1]));
  const named = errors.map(({ kind, sites }) => [kind, sites.map(mainFrame).find((it) => it?.file === script)?.line]);
  expect(planted.length).toBeGreaterThan(2);
  expect(named).toEqual(planted);
  expect(errors.filter(({ help }) => !help || /hip[A-Z]|__|in bytes/.test(help))).toEqual([]);
}
