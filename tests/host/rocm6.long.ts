// Against ROCm 6.3's real libraries, from conda-forge. ROCM6_PREFIX names an installation; otherwise micromamba makes one.
import { join } from "node:path";
import { expect, test } from "vitest";
import { condaPrefix } from "../support/conda.ts";
import { run } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { cc, missingExports, scenarioProgram } from "./programs.ts";

const folder = scratchFolder();
const prefix = condaPrefix("ROCM6_PREFIX", "hip-runtime-amd=6.3.3");
const lib = join(prefix, "lib");
const linked = (...libraries: string[]) => [`-L${lib}`, ...libraries, `-Wl,-rpath,${lib},--allow-shlib-undefined`];

test.each(["libamdhip64.so.6", "libhsa-runtime64.so.1"])("%s has all of the real exports and versions", (soname) => {
  expect(missingExports(lib, soname)).toEqual([]);
});

test("a program linked against the real library runs", async () => {
  const ran = await run([await scenarioProgram(folder, linked("-lamdhip64")), "devices", "clean"]);
  expect(ran).toMatchObject({ status: 0, stdout: "2 x AMD Instinct MI300X, HIP 60342134\nright\n" });
});

test.each([
  ["mi300x", ["-lhiprtc", "-lamdhip64"]],
  ["w7900", ["-lamdhip64"]],
])("hiprtc compiles for a virtual %s when linked with %j", async (gpu, libraries) => {
  const ran = await run([cc("hiprtc.c", join(folder, gpu), ...linked(...libraries))], { options: ["--gpu", gpu] });
  expect(ran).toMatchObject({ stdout: "0 1 4 9\n", findings: [{ kind: "out-of-bounds", kernel: "squares" }] });
});

test("hiprtc is found through a library that was opened by its path", async () => {
  const code = `import ctypes, sys
major = ctypes.c_int()
print(ctypes.CDLL(sys.argv[1]).hiprtcVersion(ctypes.byref(major), ctypes.byref(ctypes.c_int())), major.value > 0)`;
  const ran = await run(["/usr/bin/python3", "-c", code, join(lib, "libamdhip64.so")]);
  expect(ran).toMatchObject({ status: 0, stdout: "0 True\n" });
});
