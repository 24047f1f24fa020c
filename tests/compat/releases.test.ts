import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { HEADER_NAMES } from "../../src/compat/names.ts";
import { describeReleases, parseRange } from "../../src/compat/release-set.ts";

test.each([
  ["6.4", "6.4.0 to 6.4.4"],
  ["7.0.0", "7.0.0"],
  ["7.1", "7.1.0 to 7.1.1"],
  ["5.2.3", "5.2.0"],
  ["6.x", "6.0.0 to 6.4.4"],
  ["6.4-7.0", "6.4.0 to 7.0.2"],
  ["6.4.2..7.0.0", "6.4.2 to 7.0.0"],
  ["6.4 to 7.0", "6.4.0 to 7.0.2"],
  ["..5.1", "5.0.0 to 5.1.0"],
  [">=6.3, <7", "6.3.0 to 6.4.4"],
  ["6.4,7.0.2", "6.4.0 to 6.4.4, 7.0.2"],
])("the range %s is %s", (text, releases) => {
  expect(describeReleases(parseRange(text))).toBe(releases);
});

test.each([
  ["latest", "is not a release or a range"],
  ["", "is not a release or a range"],
  ["7.0-6.4", "runs backwards"],
  ["8.1", "no release matches 8.1"],
  [">7,<6", "no release matches"],
])("the range %j is refused", (text, words) => {
  expect(() => parseRange(text)).toThrow(words);
});

test("the table agrees with the compiler on which names Debian's HIP 5.2 has", () => {
  const input = ["hip_runtime_api", "hiprtc", "library_types", "hip_ext"]
    .map((name) => `#include <hip/${name}.h>\n`)
    .join("");
  const flags = ["-x", "c++", "-E", "-dD", "-D__HIP_PLATFORM_AMD__", "-"];
  const words = new Set(execFileSync("clang-22", flags, { input, encoding: "utf8", maxBuffer: 2 ** 26 }).match(/\w+/g));
  const release = parseRange("5.2");
  const changing = [...HEADER_NAMES].filter(([, releases]) => releases !== parseRange("all"));
  expect(changing.length).toBeGreaterThan(500);
  expect(changing.filter(([name, releases]) => words.has(name) !== ((releases & release) !== 0n))).toEqual([]);
});

test("a release that is not listed counts as the one before it, with a note", () => {
  const notes: string[] = [];
  expect(describeReleases(parseRange("6.9", (text) => notes.push(text)))).toBe("6.4.4");
  expect(notes).toEqual(["hipsan does not know ROCm 6.9, and takes it as ROCm 6.4.4"]);
});
