import { execFileSync } from "node:child_process";
import { copyFileSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { compat } from "../../src/compat/compat.ts";
import { parseReport } from "../../src/report/saved.ts";
import { compile, root } from "../support/compile.ts";
import { hipsan } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";

const scratch = scratchFolder();
const ROCRAND = "/usr/lib/x86_64-linux-gnu/librocrand.so";
let program: string;
beforeAll(async () => {
  program = await compile(join(root, "tests/cases/map-twice.hip"));
});

function build(name: string, input: string, ...flags: string[]) {
  execFileSync("clang-22", [...flags, "-x", "c", "-", "-o", join(scratch, name)], { input });
  return join(scratch, name);
}

const errorsOf = async (...args: Parameters<typeof compat>) =>
  (await compat(...args)).findings.filter(({ severity }) => severity === "error").map(({ kind }) => kind);

test("a program's GPUs, imports and oldest release", async () => {
  const listing = execFileSync("nm", ["-Du", program], { encoding: "utf8" });
  const imports = listing.match(/\b(?:__)?hip[A-Z]\w+/g)?.sort();
  const { binaries } = await compat([program]);
  expect(binaries).toMatchObject([{ gpus: ["gfx942"], imports, oldestRelease: "5.2.0", soname: 5 }]);
  expect(binaries[0].newestImports).toContain("hipMemMap");
  expect(await errorsOf([program], { rocm: "5.1" })).toContain("unavailable");
  expect(await errorsOf([program], { rocm: "5.2+", gpu: ["mi300x"] })).toEqual([]);
});

test("the command prints the table, and exits with 66 for a GPU that has no code", async () => {
  const args = ["compat", program, "--rocm", "5.1-6.0", "--gpu", "MI300A,gfx1100", "--json", "-"];
  const { status, stdout, stderr } = await hipsan(args);
  expect(status).toBe(66);
  expect(stderr).toContain(
    [
      "ROCm            gfx942       gfx1100",
      "5.1.0           unavailable  unavailable",
      "5.2.0 to 5.7.1  warning      no-code-object",
      "6.0.0 to 6.0.2  rebuild      no-code-object",
    ].join("\n"),
  );
  expect(parseReport(stdout, "report").findings.map(({ kind }) => kind)).toContain("no-code-object");
});

test("a known defect comes with its source and standing, for its releases and GPUs only", async () => {
  const advice = async (rocm: string, gpu: string, name: string) =>
    (await compat([program], { rocm, gpu: [gpu] })).findings.filter(({ message }) => message.startsWith(name));
  const [finding] = await advice("6.4.0", "gfx942", "hipMemRelease");
  expect(finding.notes?.join()).toContain("https://github.com/ROCm/hip/issues/3781 (confirmed by AMD)");
  expect(await advice("6.4.2", "gfx942", "hipMemRelease")).toEqual([]);
  expect(await advice("7.2", "gfx942", "hipMemSetAccess")).toHaveLength(1);
  expect(await advice("7.2", "gfx90a", "hipMemSetAccess")).toEqual([]);
});

test("an archive's imports count, but not weak ones", async () => {
  const input = `int hipGetProcAddress(); int hipMemcpyBatchAsync() __attribute__((weak));
    int f() { return hipGetProcAddress() + hipMemcpyBatchAsync(); }`;
  const archive = join(scratch, "libpart.a");
  execFileSync("ar", ["rc", archive, build("part.o", input, "-c")]);
  expect((await compat([archive])).binaries).toMatchObject([
    { imports: ["hipGetProcAddress"], oldestRelease: "6.2.0" },
  ]);
});

test("the code objects of one folder count together, with their features", async () => {
  const folder = join(scratch, "kernels");
  mkdirSync(folder);
  for (const cpu of ["gfx90a:xnack+", "gfx11-generic"]) {
    const object = build("kernel.o", "void f() {}", "-c", "--target=amdgcn-amd-amdhsa", `-mcpu=${cpu}`, "-nogpulib");
    copyFileSync(object, join(folder, `${cpu}.hsaco`));
  }
  const severities = async (gpu: string) =>
    (await compat([folder], { gpu: [gpu] })).findings.map(({ severity }) => severity);
  expect(await Promise.all(["gfx1101", "gfx90a:xnack+", "gfx90a", "gfx90a:xnack-", "gfx942"].map(severities))).toEqual([
    [],
    [],
    ["warning"],
    ["error"],
    ["error"],
  ]);
});

test("librocrand has code for the GPUs that Debian builds it for", async () => {
  expect(await errorsOf([ROCRAND], { gpu: ["mi50", "mi250x", "w6800"] })).toEqual([]);
  expect(await errorsOf([ROCRAND], { gpu: ["mi300x"] })).toEqual(["no-code-object"]);
});

test("bad input is refused with its cause, but a damaged file in a folder is only a note", async () => {
  const [folder, empty] = [join(scratch, "mixed"), join(scratch, "empty")];
  for (const each of [folder, empty]) mkdirSync(each);
  writeFileSync(join(folder, "cut"), readFileSync(program).subarray(0, 5000));
  writeFileSync(join(folder, "picture.png"), "\x89PNG\0\0");
  writeFileSync(join(folder, "a.cpp"), "");
  await expect(compat([join(folder, "cut")])).rejects.toThrow(/cannot read .*cut: the data is truncated/);
  await expect(compat([join(folder, "picture.png")])).rejects.toThrow("neither source code nor an ELF file");
  await expect(compat([join(folder, "absent")])).rejects.toThrow("no such file");
  await expect(compat([empty])).rejects.toThrow("found no C, C++ or HIP source");
  await expect(compat([program], { gpu: ["h100"] })).rejects.toThrow('"h100" is neither a gfx name');
  expect((await compat([folder])).notes?.[0]).toContain("the data is truncated");
});
