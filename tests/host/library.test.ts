// What findings look like when they come from a library, under a test framework.
import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { compile } from "../support/compile.ts";
import { run } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { here } from "./programs.ts";

const folder = scratchFolder();
const [program, library, rules] = ["user", "libmine.so", "rules"].map((name) => join(folder, name));
const GENERATED = `Cijk_${"MT64x32_".repeat(60)}end`;

/** One kernel that loads from address 8, with no size and no lines, as Tensile writes them. */
function assemble(name: string) {
  const path = join(folder, name.slice(0, 5));
  const sizes = ["kernarg", "group", "private"].map(
    (it) => `.${it}_segment_${it === "kernarg" ? "" : "fixed_"}size: 0`,
  );
  writeFileSync(
    `${path}.s`,
    `.text\n.globl ${name}\n.p2align 8\n.type ${name},@function\n${name}:
      v_mov_b32 v0, 8\nv_mov_b32 v1, 0\nglobal_load_dword v0, v[0:1], off\ns_waitcnt 0\nglobal_store_dword v[0:1], v0, off\ns_endpgm
    .rodata\n.p2align 6\n.amdhsa_kernel ${name}
      .amdhsa_next_free_vgpr 4\n.amdhsa_next_free_sgpr 8\n.amdhsa_accum_offset 4\n.end_amdhsa_kernel
.amdgpu_metadata
{ amdhsa.version: [1, 2], amdhsa.kernels: [{ .name: ${name}, .symbol: ${name}.kd, ${sizes.join(", ")},
  .kernarg_segment_align: 8, .wavefront_size: 64, .sgpr_count: 8, .vgpr_count: 4, .max_flat_workgroup_size: 64 }] }
.end_amdgpu_metadata\n`,
  );
  execFileSync("clang-22", ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx942", `${path}.s`, "-o", path]);
  return path;
}

beforeAll(async () => {
  const object = await compile(here("library.hip"), { flags: ["-O2", "-g", "-c", "-fPIC"] });
  execFileSync("c++", ["-shared", object, "-o", library, "-lamdhip64"]);
  // The kernels keep their lines, which lie in the GPU code.
  execFileSync("strip", [library]);
  const libraries = [library, "-lamdhip64", "-lgtest", "-pthread"];
  execFileSync("c++", ["-s", here("library-user.cpp"), "-o", program, ...libraries]);
});

const runTest = (name: string, args: string[] = [], options: string[] = []) =>
  run([program, `--gtest_filter=*${name}*`, "--gtest_brief=1", ...args], { options });

test("one line of a template is one finding, which names the test and the library's call", async () => {
  const { findings, stderr } = await runTest("Overruns");
  expect(findings).toMatchObject([{ kind: "out-of-bounds", count: 60 + 62 }]);
  expect(stderr).toContain("during the test Small/Sized.Overruns/0\n");
  expect(stderr).toMatch(/launched on GPU 0 .*\(by library_fill\)/);
});

test("hiding one instance of a template does not hide the other", async () => {
  const { findings } = await runTest("Overruns", [], ["--skip-kernel", "*<float>*"]);
  expect(findings).toMatchObject([{ kernel: expect.stringContaining("<double>") }]);
});

test("one load of unwritten memory is one finding, wherever its value goes", async () => {
  expect((await runTest("UsesUnwritten")).findings).toMatchObject([{ kind: "uninitialized", count: 2 }]);
});

test("a kernel that a later module has is no warning, and its long name is shortened in text", async () => {
  const { findings, stderr } = await runTest("Launches", [GENERATED, assemble("other"), assemble(GENERATED)]);
  expect(findings.map(({ kind }) => kind)).not.toContain("api-error");
  expect(findings[0].sites[0].frames[0]).toMatchObject({ function: GENERATED, offset: "0x8" });
  expect(stderr).toMatch(/ in Cijk_MT64x32_\w{40,60}\.\.\.\w+_end\+0x8, /);
});

test("a kernel that no module has is a warning, and its suppression hides no other", async () => {
  const module = assemble("other");
  const first = await runTest("Launches", ["absent", module, module], ["--gen-suppressions", rules]);
  expect(first.findings).toMatchObject([{ kind: "api-error", message: expect.stringContaining("for absent") }]);
  expect(readFileSync(rules, "utf8")).toContain("hipModuleGetFunction");
  const suppressed = (name: string) => runTest("Launches", [name, module], ["--suppressions", rules]);
  expect((await suppressed("absent")).findings).toEqual([]);
  expect((await suppressed("misspelt")).findings).toHaveLength(1);
});
