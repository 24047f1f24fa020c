// What each call does, and that no call is left out.
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { isHiprtc } from "../../../src/hip/abi/exports.ts";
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

/** Calls that the compiler or hipsan's own code makes for a program: a test file, and the words in it that lead to the call. */
const INDIRECT = {
  __hipRegisterManagedVar: ["host/plugin.hip", "__managed__"],
  __hipUnregisterFatBinary: ["host/stand-ins.test.ts", "dlclose("],
  hipsanExit: ["host/processes.test.ts", "numa-at-exit"],
  hipsanHostFault: ["hip/memory/misuse.hip", "SCENARIO(host_after_free)"],
  hipsanSubAllocate: ["hip/memory/misuse.hip", "hipsanMarkAllocated("],
  hipsanSubFree: ["hip/memory/misuse.hip", "hipsanMarkFreed("],
  hipsanTensor: ["python/tensors.test.ts", "runWithC10("],
};

test("every call that has a handler is made by a test program", () => {
  const read = (name: string) => readFileSync(join(root, "tests", name), "utf8");
  const text = readdirSync(join(root, "tests"), { recursive: true, encoding: "utf8" })
    .filter((name) => /\.(hip|h|c|cpp)$/.test(name) || name === "hip/library.test.ts")
    .map(read)
    .join("\n")
    .replace(/\/\/.*|^(extern "C" )?(hipError_t|hsa_status_t) \w+\([^;{]*;/gm, "");
  const made = new Set(text.match(/\b(hip|amd_dbgapi_)\w+(?=\()|\bhsa_\w+|\bhipsan\w+/g));
  for (const [name, [file, words]] of Object.entries(INDIRECT)) if (read(file).includes(words)) made.add(name);
  // The hiprtc calls go to AMD's own library.
  expect(Object.keys(CALLS).filter((name) => !made.has(name) && !isHiprtc(name))).toEqual([]);
});
