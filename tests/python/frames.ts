import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import type { Site } from "../../src/report/finding.ts";
import { ownFrames } from "../../src/report/frames.ts";
import { run } from "../support/run.ts";

export const script = join(import.meta.dirname, "frames.py");
const lines = readFileSync(script, "utf8").split("\n");

const places = (site: Site) =>
  ownFrames(site).map(({ file, line = 0 }) =>
    file === script ? lines[line - 1].split("# at ")[1] : `${file}:${line}`,
  );

export async function expectFrames(python: string) {
  const ran = await run([python, "-X", "dev", script]);
  expect(ran.errors.map(({ sites, count }) => [[...new Set(places(sites[0]))].join(" "), count])).toEqual([
    ["second released", 1],
    ["second held", 1],
    ["second constructor generator loop", 100],
    ["second coroutine run", 1],
    ["second", 1],
    ["second deep", 1],
    ...[2, 3, 4, 5, 6].map((line) => [`second <cell>:${line} cells`, 1]),
  ]);
  const { sites } = ran.errors[2];
  expect(sites.map((site) => [site.role, places(site)[0]]).sort()).toEqual([
    ["allocation", "allocate"],
    ["call", "second"],
    ["free", "first"],
  ]);
  const outer = sites[0].frames.slice(sites[0].frames.findIndex(({ file }) => file === script));
  expect(outer.map((frame) => frame.function)).toEqual(["free_twice", "__init__", "größe_计算", "<module>"]);
  expect(sites[0].frames.filter((frame) => /PyEval/.test(frame.function ?? ""))).toEqual([]);
  expect(ran.stderr).not.toMatch(/Warning|Fatal|sitecustomize/);
  return ran;
}
