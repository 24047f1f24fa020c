// The release that a program gets without --rocm.
import { mkdirSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { run } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { cc, standIn } from "./programs.ts";

const folder = scratchFolder();
const program = (name: string, ...flags: string[]) =>
  cc("version.c", join(folder, name), standIn("libamdhip64.so.7"), "-Wl,--allow-shlib-undefined", ...flags);

/** Returns the folder of libraries of an installation that has these files. */
function install(name: string, files: Record<string, string>, linkTo?: string) {
  for (const [path, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name, path)), { recursive: true });
    writeFileSync(join(folder, name, path), text);
  }
  if (linkTo) symlinkSync(linkTo, join(folder, name, "lib", "libamdhip64.so.7"));
  return join(folder, name, "lib");
}

const versioned = (version: string) =>
  install(version, { [`lib/libamdhip64.so.${version}`]: "" }, `libamdhip64.so.${version}`);

test.each([
  ["7.1.70100", 70125424],
  ["7.2.26015", 70226015],
  ["7.15.26333-0000000", 71526333],
])("libamdhip64.so.%s on the library path is HIP %i", async (version, expected) => {
  const ran = await run([program("plain")], { env: { LD_LIBRARY_PATH: versioned(version) } });
  expect(ran.stdout).toBe(`${expected}\n`);
  expect(ran.stderr).not.toContain("does not know");
});

test("a wheel's library on the RUNPATH is dated by the file beside it, whatever built the program", async () => {
  install("torch", { "lib/libamdhip64.so": "", "version.py": "hip: Optional[str] = '7.1.52802-26aae437f6'\n" });
  const built = program("wheel", "-Wl,-rpath,$ORIGIN/torch/lib", '-DCOMPILER="roc-7.0.2 25385"');
  expect((await run([built])).stdout).toBe("70152802\n");
});

test("with nothing installed, the compiler tells", async () => {
  expect((await run([program("stamped", '-DCOMPILER="roc-7.0.2 25385"')])).stdout).toBe("70051831\n");
});

test("a newer release runs as the newest before it, with a note", async () => {
  expect(await run([program("plain")], { env: { LD_LIBRARY_PATH: versioned("7.30.12345") } })).toMatchObject({
    stdout: "71700000\n",
    stderr: expect.stringContaining("hipsan does not know HIP 7.30, and behaves as ROCm 10.2.0"),
  });
  expect(await run([program("plain")], { options: ["--rocm", "7.2.9"] })).toMatchObject({
    stdout: "70253211\n",
    stderr: expect.stringContaining("hipsan does not know ROCm 7.2.9, and behaves as ROCm 7.2.4"),
  });
});
