import { mkdtempSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { encode } from "@msgpack/msgpack";
import { expect, test } from "vitest";
import { embeddedBundles } from "../../src/code/bundle.ts";
import { Elf } from "../../src/code/elf.ts";
import { bufferSource } from "../../src/code/source.ts";
import { examineProgram } from "../../src/host/doctor/program.ts";
import { settingsOf } from "../../src/host/options.ts";
import { compile, root } from "../support/compile.ts";
import { hipsan, run } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { archiveOf, put, splitProgram } from "./kpack.ts";

const scratch = scratchFolder();
const whole = await compile(join(root, "tests", "cases", "oob-one-past-end.hip"));
const [{ entries }] = embeddedBundles(new Elf(bufferSource(readFileSync(whole))));
const code = Buffer.from(entries[0].load().bytes);
const junk = Buffer.from("not code");
const good = archiveOf({ "bin/app#0": { gfx90a: junk, gfx942: code } });
const PATTERN = "../.kpack/app_@GFXARCH@.kpack";

/** A split program in a Python package, with these files in its .kpack folder. */
function install(files: Record<string, Uint8Array>, path = PATTERN, unit = 0) {
  const prefix = join(mkdtempSync(join(scratch, "é ")), "site-packages", "torch");
  const program = join(prefix, "bin", "app");
  splitProgram(whole, program, "bin/app", [path], unit);
  for (const [name, bytes] of Object.entries(files)) put(join(prefix, ".kpack", name), bytes);
  return { program, folder: join(prefix, ".kpack") };
}

async function expectItsBug(...args: Parameters<typeof run>) {
  const { errors, stderr } = await run(...args);
  expect(
    errors.map(({ kind }) => kind),
    stderr,
  ).toEqual(["out-of-bounds"]);
  expect(errors[0].sites[0].frames[0].file).toMatch(/oob-one-past-end.hip$/);
}

test.each<[string, Parameters<typeof install>]>([
  ["a pattern", [{ "app_gfx942.kpack": good, "app_gfx1100.kpack": junk }]],
  ["plain storage", [{ all: archiveOf({ "bin/app": { gfx90a: junk, gfx942: code } }, "none") }, "../.kpack/all"]],
  ["a manifest", [{ "app.kpm": encode({ kpack_files: { gfx942: { file: "a" } } }), a: good }, "../.kpack/app.kpm"]],
  [
    "its translation unit",
    [{ "app_gfx942.kpack": archiveOf({ "bin/app#0": { gfx942: junk }, "bin/app#3": { gfx942: code } }) }, PATTERN, 3],
  ],
  [
    "the most specific target that suits",
    [
      {
        "app_gfx942.kpack": archiveOf({ "bin/app#0": { gfx942: junk } }),
        "app_gfx942:xnack+.kpack": archiveOf({ "bin/app#0": { "gfx942:xnack+": junk } }),
        "app_gfx942:xnack-.kpack": archiveOf({ "bin/app#0": { "gfx942:xnack-": code } }),
      },
    ],
  ],
])("code is found through %s", (_, setup) => expectItsBug([install(...setup).program]));

test("archives lie beside the binary itself, not beside a link to it", async () => {
  const link = join(scratch, "link");
  symlinkSync(install({ "app_gfx942.kpack": good }).program, link);
  await expectItsBug([link]);
  expect((await hipsan(["compat", link])).stderr).toContain("code for gfx942");
});

test("doctor names the archive that a program lacks", () => {
  const said = (files: Record<string, Uint8Array>) =>
    [...examineProgram(install(files).program, settingsOf({}))].filter(({ state }) => state === "missing");
  expect(said({})).toMatchObject([{ text: expect.stringMatching(/\.kpack\/app_.*\.kpack/) }]);
  expect(said({ "app_gfx942.kpack": good })).toEqual([]);
});

test.each(["ROCM_KPACK_PATH", "ROCM_KPACK_PATH_PREFIX"])("%s comes first", (variable) => {
  const { program, folder } = install({ "app_gfx942.kpack": archiveOf({ "bin/app#0": { gfx942: junk } }), good });
  return expectItsBug([program], { cwd: folder, env: { [variable]: "absent:good" } });
});

test.each([
  [
    "a missing archive",
    {},
    /belongs in \/.*\/torch\/.kpack\/app_gfx1100.kpack, which is missing/,
    /amd-torch-device-gfx1100/,
  ],
  ["ROCM_KPACK_DISABLE", { ROCM_KPACK_DISABLE: "1" }, /ROCM_KPACK_DISABLE turns off/, /unset ROCM_KPACK_DISABLE/],
])("%s is named by run and by compat", async (_, env, message, help) => {
  const { program } = install({ "app_gfx942.kpack": good });
  const options = ["--gpu", "w7900"];
  const { errors } = await run([program], { options, env });
  const checked = await hipsan(["compat", ...options, "--json", "-", program], { env });
  const expected = {
    kind: "no-code-object",
    message: expect.stringMatching(message),
    help: expect.stringMatching(help),
  };
  expect([errors, JSON.parse(checked.stdout).findings]).toMatchObject([[expected], [expected]]);
});

test("compat fails a binary that has no archive at all", async () => {
  const { status, stderr } = await hipsan(["compat", install({}).program]);
  expect(stderr).toMatch(/no-code-object.*app_gfxNNN.kpack, which is missing/);
  expect(status).toBe(66);
});

test("a damaged archive is refused by name", async () => {
  const { program } = install({ "app_gfx942.kpack": good.subarray(0, -20) });
  for (const { status, stderr } of [await run([program]), await hipsan(["compat", program])]) {
    expect(stderr).toMatch(/app_gfx942.kpack: its table of contents is damaged/);
    expect(status).toBe(125);
  }
});
