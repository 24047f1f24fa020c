// What the finer bounds must make of each scenario in bounds.hip.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { compile, root } from "../support/compile.ts";
import { type HOT, run } from "../support/run.ts";

const source = join(import.meta.dirname, "bounds.hip");

/** The scenario, whose name marks its line; the kind; and the message followed by the notes. */
const FAULTY: [string, string, RegExp][] = [
  [
    "strided_over",
    "out-of-bounds",
    /wrote shared memory across the border between bins \(1024 bytes\) and tail.*count = 260/,
  ],
  ["among_many", "out-of-bounds", /wrote shared memory across the border between first \(512 bytes\) and a /],
  ["at_length", "out-of-bounds", /belong to another buffer/],
  ["before_the_start", "out-of-bounds", /read memory 4 bytes before .* 256-byte .*belong to another buffer.*by = -1/],
  ["stored_before_the_start", "out-of-bounds", /wrote memory 4 bytes before .*belong to another buffer/],
  ["into_the_extern_array", "out-of-bounds", /atomically updated .* between counts \(192 bytes\) and the extern array/],
  ["into_another_argument", "out-of-bounds", /read memory .* 256-byte .*belong to another buffer.*from in = 0x/],
  [
    "never_launched",
    "uninitialized",
    /computed from a value shuffled from a lane that was switched off or never launched/,
  ],
  ["replayed_from_deeper", "use-after-free", /copy of 4 bytes uses a local variable/],
  [
    "named_arguments",
    "out-of-bounds",
    /from grid\.cells = 0x\w+, grid\.pitch = 100 conditions before it test rows = 7$/,
  ],
];

export function describeBounds(arch: string, env?: typeof HOT) {
  const flags = ["-O2", "-g", `-I${join(root, "include")}`];
  const scenario = async (name: string) => run([await compile(source, { arch, flags }), name], { env });

  describe(`on ${arch}${env ? ", hot" : ""}`, () => {
    test("programs that only look like these bugs are silent", async () => {
      expect(await scenario("correct")).toMatchObject({ status: 0, stderr: "" });
    });

    test("a lane that is off gives 0", async () => {
      expect((await scenario("never_launched")).stdout).toBe(`${(19 * 20) / 2}\n`);
    });

    test.each(FAULTY)("%s", async (name, kind, story) => {
      const { errors, stderr } = await scenario(name);
      expect(errors[0]?.kind, stderr).toBe(kind);
      expect([errors[0].message, ...(errors[0].notes ?? [])].join(" ")).toMatch(story);
      const line =
        readFileSync(source, "utf8")
          .split("\n")
          .findIndex((row) => row.endsWith(`// ${name}`)) + 1;
      expect(errors[0].sites[0].frames.filter(({ file }) => file === source).map((frame) => frame.line)).toContain(
        line,
      );
    });
  });
}
