// What each call does, and that no call is left out.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { CALLS } from "../../../src/hip/table.ts";
import { root } from "../../support/compile.ts";
import { run } from "../../support/run.ts";
import { scratchFolder } from "../../support/scratch.ts";
import { moduleFile, program } from "./programs.ts";
import { checkTextures } from "./textures.ts";

const folder = scratchFolder();

test.each([
  ["runtime", 5, ["hipApiName is not implemented: hipsan has no profiler interface"]],
  ["later", 7, []],
  ["graphs", 7, []],
])("the calls of %s.hip", async (name, soname, gaps) => {
  const env = { MODULE: await moduleFile("module.hip") };
  const { stdout, stderr, errors } = await run([await program(folder, name, soname), "all"], { env });
  expect([stdout, errors.map(({ message }) => message)], stderr).toEqual(["finished\n", gaps]);
});

// On gfx9 an image instruction does not say how many addresses it reads.
test.each(["gfx906", "gfx1100"])("the calls of textures.hip on %s", (arch) => checkTextures(folder, arch));

test("every HIP call that has a handler is made by a test program", () => {
  const tests = join(root, "tests");
  const programs = readdirSync(tests, { recursive: true, encoding: "utf8" }).filter((name) =>
    /\.(hip|h|c|cpp)$/.test(name),
  );
  const text = programs
    .map((name) => readFileSync(join(tests, name), "utf8"))
    .join("\n")
    .replace(/\/\/.*|^(extern "C" )?hipError_t hip[^;]*;/gm, "");
  const made = new Set(text.match(/\bhip\w+(?=\()/g));
  expect(Object.keys(CALLS).filter((name) => /^hip[A-Z]/.test(name) && !made.has(name))).toEqual([]);
});
