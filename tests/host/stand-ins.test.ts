// The libraries that take the place of ROCm's, and the ways in which programs reach them.
import { execFileSync } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { ROCM_ROOT } from "../rocm/records.ts";
import { compile } from "../support/compile.ts";
import { run } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { cc, exportsOf, here, missingExports, scenarioProgram, standIn } from "./programs.ts";

const DEBIAN = "/usr/lib/x86_64-linux-gnu";
const folder = scratchFolder();

function subfolder(name: string) {
  mkdirSync(join(folder, name));
  return join(folder, name);
}

const python = (code: string, ...args: string[]) => run(["/usr/bin/python3", "-c", code, ...args]);

test.each(["libamdhip64.so.5", "libhsa-runtime64.so.1"])("%s has all of Debian's exports and versions", (soname) => {
  expect(missingExports(DEBIAN, soname)).toEqual([]);
});

test.for(["libamdhip64.so.6", "libamdhip64.so.7", "libhsa-runtime64.so.1"])(
  "%s has all exports and versions of that in the ROCm root",
  (soname, { skip }) => {
    const libraries = join(ROCM_ROOT, DEBIAN);
    skip(!existsSync(join(libraries, soname)), "scripts/rocm has not installed it");
    expect(missingExports(libraries, soname)).toEqual([]);
  },
);

test("each soname has the calls of its releases", () => {
  const [five, six, seven] = [5, 6, 7].map((abi) => exportsOf(standIn(`libamdhip64.so.${abi}`)));
  const where = (symbol: string) => [five, six, seven].map((exports) => exports.includes(symbol));
  expect(where("hipGetDevicePropertiesR0600@@hip_6.0")).toEqual([false, true, true]);
  expect(where("hipLaunchKernelExC@@hip_6.5")).toEqual([false, false, true]);
  expect(where("hiprtcCompileProgram@@hip_4.2")).toEqual([true, true, false]);
});

test.each([
  [6, 60443484],
  [7, 71700000],
])("a program linked against .so.%i runs where no such library is installed", async (abi, version) => {
  const program = await scenarioProgram(subfolder(`abi${abi}`), [standIn(`libamdhip64.so.${abi}`)]);
  expect(await run([program, "devices", "clean", "overrun"])).toMatchObject({
    stdout: `2 x AMD Instinct MI300X, HIP ${version}\nright\n`,
    findings: [{ kind: "out-of-bounds" }],
  });
});

test("RPATH does not lead past the stand-in", async () => {
  const own = subfolder("rpath");
  copyFileSync(join(DEBIAN, "libamdhip64.so.5"), join(own, "libamdhip64.so.5"));
  const program = await scenarioProgram(own, ["-lamdhip64", `-Wl,--disable-new-dtags,-rpath,${own}`]);
  expect(await run([program, "clean"])).toMatchObject({ status: 0, stdout: "right\n" });
  rmSync(own, { recursive: true });
});

test("dlopen reaches it by any name, and an unversioned file has the ABI of its soname", async () => {
  const unversioned = join(subfolder("wheel"), "libamdhip64.so");
  copyFileSync(standIn("libamdhip64.so.6"), unversioned);
  const code = `import ctypes, sys
for name in sys.argv[1:]:
    version = ctypes.c_int()
    ctypes.CDLL(name).hipRuntimeGetVersion(ctypes.byref(version))
    print(version.value // 10_000_000)`;
  const names = ["libamdhip64.so", unversioned, `${DEBIAN}/libamdhip64.so.5`, "/opt/rocm/lib/libamdhip64.so.7"];
  expect((await python(code, ...names)).stdout).toBe("5\n6\n5\n7\n");
});

test("an export that is not implemented fails, with an unsupported finding", async () => {
  const code = `import ctypes
print(ctypes.CDLL("libamdhip64.so.5").hipGLGetDevices(0, 0, 0, 0), ctypes.CDLL("libhsa-runtime64.so.1").hsa_queue_create())`;
  expect(await python(code)).toMatchObject({
    status: 125,
    stdout: "801 4096\n",
    findings: ["hipGLGetDevices", "hsa_queue_create"].map((name) => ({
      kind: "unsupported",
      message: expect.stringContaining(name),
    })),
  });
});

test("a library that is closed takes its variables with it, and starts afresh when it is opened again", async () => {
  const library = join(folder, "libplugin.so");
  const object = await compile(here("plugin.hip"), { flags: ["-O1", "-c", "-fPIC"] });
  execFileSync("c++", ["-shared", object, "-o", library, "-lamdhip64"]);
  const code = `import _ctypes, sys
from ctypes import *
hip, address = CDLL("libamdhip64.so.5"), c_void_p()
for _ in range(2):
    plugin = CDLL(sys.argv[1])
    print(plugin.count(byref(address)), plugin.count(byref(address)))
    _ctypes.dlclose(plugin._handle)
hip.hipMemset(address, 0, 4)`;
  expect(await python(code, library)).toMatchObject({ stdout: "42 44\n42 44\n", errors: [{ kind: "use-after-free" }] });
});

describe("hiprtc", () => {
  test("goes to Debian's library, and its code runs here", async () => {
    const ran = await run([cc("hiprtc.c", join(folder, "hiprtc"), "-lamdhip64")], { options: ["--gpu", "mi250x"] });
    expect(ran).toMatchObject({ stdout: "0 1 4 9\n", findings: [{ kind: "out-of-bounds", kernel: "squares" }] });
  });

  test("is unsupported where no real library is installed", async () => {
    const program = cc("hiprtc.c", join(folder, "hiprtc6"), standIn("libamdhip64.so.6"), "-Wl,--allow-shlib-undefined");
    expect(await run([program])).toMatchObject({
      status: 125,
      findings: [{ kind: "unsupported", message: expect.stringContaining("hiprtcCreateProgram needs ROCm's own") }],
    });
  });
});

describe("HSA", () => {
  test("rocminfo lists the virtual GPUs", async () => {
    const ran = await run(["rocminfo"], { options: ["--gpus", "3", "--gpu", "mi250x"] });
    expect(ran).toMatchObject({ status: 0, findings: [] });
    expect(ran.stdout.match(/Marketing Name: +AMD Instinct MI250X/g)).toHaveLength(3);
    expect(ran.stdout).toMatch(/Compute Unit: +110 .*amdgcn-amd-amdhsa--gfx90a:sramecc\+:xnack-.*\*\*\* Done/s);
  });

  test("so does clang's amdgpu-arch", async () => {
    expect(await run(["amdgpu-arch-22"], { options: ["--gpu", "w7900"] })).toMatchObject({
      stdout: "gfx1100\ngfx1100\n",
    });
  });

  test("it shares HIP's devices and memory, and signals order its copies", async () => {
    const libraries = [standIn("libhsa-runtime64.so.1"), "-lamdhip64", "-lstdc++", "-Wl,--allow-shlib-undefined"];
    const program = cc("hsa.cpp", join(folder, "hsa"), "-w", ...libraries);
    expect(await run([program])).toMatchObject({ status: 0, stdout: "xGMI PCIe type 4, hops 1\n", errors: [] });
    expect(await run([program, "no-wait"], { options: ["--gpu", "w7900"] })).toMatchObject({
      stdout: "PCIe PCIe type 2, hops 2\n",
      errors: [{ kind: "stream-race" }],
    });
  });
});
