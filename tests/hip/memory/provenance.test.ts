import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { widened } from "../../support/breadth.ts";
import { compile } from "../../support/compile.ts";
import { run } from "../../support/run.ts";

const source = join(import.meta.dirname, "provenance.hip");

async function firstError(build: Parameters<typeof compile>[1], ...args: string[]) {
  const { errors } = await run([await compile(source, build), ...args], { options: ["--check", "memory"] });
  return errors[0];
}

function expectTableBlamed(error, note: string) {
  expect(error.kind).toBe("out-of-bounds");
  expect(error.message).toContain("24-byte allocation");
  expect(error.notes[0]).toBe(note);
}

describe.each(widened(["gfx942"], ["gfx1100"]))("on %s", (arch) => {
  test.each([
    ["gather", "0x123456789abc"],
    // Nearer to the allocation before the table than to the table.
    ["gather", "-2000000000"],
    ["loop", "0x123456789abc"],
  ])("the code shows which pointer an index from memory was added to: %s %s", async (...args) => {
    expectTableBlamed(await firstError({ arch }, ...args), "the pointer came from table");
  });

  test("a wild pointer that was loaded is not blamed on the list's head", async () => {
    const error = await firstError({ arch }, "list", "0x123456789abc0");
    expect(error.kind).toBe("invalid-address");
    expect(error.notes.join()).not.toContain("the pointer came from");
  });
});

test.each([
  ["0x7f3a5c21d040", "0x7f3a5c21d040"],
  ["0xdeadbeefdeadbeef", "-0x2152411021524111"],
])("a stride of %s among the arguments leads to the pointer, even through a call", async (stride, shown) => {
  expectTableBlamed(
    await firstError({}, "strided", stride),
    `the pointer came from view.data, and was moved by 24 times ${shown}, the number in view.stride[1]`,
  );
});

test("without debug information, arguments are counted", async () => {
  const { notes } = await firstError({ flags: ["-O2"] }, "loop", "0x123456789abc");
  expect(notes[0]).toBe("the pointer came from argument 3");
  expect(notes[1]).toMatch(/^the address comes from argument 2 = 0x\w+, argument 3 = 0x\w+$/);
  expect(notes[2]).toBe("conditions before it test argument 4 = 3");
});

test("where the code hides the address's inputs, all arguments are listed", async () => {
  const { notes } = await firstError({}, "strided", "5");
  expect(notes).toEqual([
    expect.stringMatching(
      /^the kernel was given out = 0x\w+, view.data = 0x\w+, view.stride\[0\] = 0, view.stride\[1\] = 5$/,
    ),
  ]);
});
