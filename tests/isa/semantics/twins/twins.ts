// Builds a twin (see twin.h) for the host and for GPUs, and runs the two side by side under hipsan.
import { execFile } from "node:child_process";
import { rmSync } from "node:fs";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { compile, root } from "../../../support/compile.ts";
import { HOT, run } from "../../../support/run.ts";
import { scratchFolder } from "../../../support/scratch.ts";

export interface Variant {
  name: string;
  arch: string;
  /** The device that runs it. */
  gpu: string;
  waveSize: 32 | 64;
  flags: string[];
}

const variant = (arch: string, waveSize: 32 | 64, suffix = "", flags: string[] = []): Variant => ({
  name: arch + suffix,
  arch,
  gpu: arch,
  waveSize,
  flags,
});
const feature = (name: string) => ["-Xclang", "-target-feature", "-Xclang", name];

export const TARGETS = [
  ...["gfx906", "gfx90a", "gfx942", "gfx950"].map((arch) => variant(arch, 64)),
  ...["gfx1030", "gfx1100", "gfx1201"].map((arch) => variant(arch, 32)),
];

/** What RDNA code looks like under options that are not the default. */
export const OTHER_MODES = [
  variant("gfx1030", 64, "-wave64", ["-mwavefrontsize64"]),
  variant("gfx1100", 64, "-wave64-whole-registers", ["-mwavefrontsize64", ...feature("-real-true16")]),
  variant("gfx1201", 64, "-wave64-halves", ["-mwavefrontsize64", ...feature("+real-true16")]),
];

export const GENERIC_TARGETS = [
  { ...variant("gfx9-generic", 64), gpu: "gfx906" },
  { ...variant("gfx9-4-generic", 64), gpu: "gfx950" },
  { ...variant("gfx10-3-generic", 32), gpu: "gfx1030" },
  { ...variant("gfx11-generic", 32), gpu: "gfx1100" },
  { ...variant("gfx12-generic", 32), gpu: "gfx1201" },
];

const here = join(root, "tests", "isa", "semantics", "twins");
const COMMON = [
  "-std=c++20",
  "-w",
  "-fwrapv",
  "-ffp-contract=off",
  "-fno-math-errno",
  "-fno-crash-diagnostics",
  `-I${here}`,
  `-I${here}/..`,
];
export const DEVICE_ONLY = ["--offload-device-only", "--no-gpu-bundle-output", "-nogpuinc"];
const execute = promisify(execFile);

export async function buildHost(source: string, folder: string): Promise<string> {
  const built = join(folder, `${basename(source)}.so`);
  const exact = ["-O0", "-fexcess-precision=16", "-frounding-math"];
  await execute("clang++-22", [...COMMON, ...exact, "-shared", "-fPIC", "-x", "c++", source, "-o", built]);
  return built;
}

async function buildDevice(source: string, folder: string, { name, arch, waveSize, flags }: Variant, level: string) {
  const built = join(folder, `${basename(source)}.${name}${level}.co`);
  await execute(join(root, "tools", "hipcc"), [
    arch,
    ...COMMON,
    ...DEVICE_ONLY,
    `-DWAVE64=${waveSize === 64}`,
    ...flags,
    level,
    source,
    "-o",
    built,
  ]);
  return built;
}

async function kernelsIn(object: string) {
  const { stdout } = await execute("llvm-nm-22", ["--dynamic", object]);
  return [...stdout.matchAll(/(\w+)\.kd$/gm)].map(([, name]) => name);
}

/** `problems` holds all that was said but agreement, and every kernel of the code objects that did not agree. */
export async function compareTwins(source: string, host: string, folder: string, target: Variant, levels: string[]) {
  const driver = await compile(join(here, "driver.hip"), { flags: ["-O1", "-std=c++20", "--offload-host-only"] });
  const objects = [];
  const expected = [];
  for (const level of levels) {
    const object = await buildDevice(source, folder, target, level);
    objects.push(object);
    expected.push(...(await kernelsIn(object)).map((kernel) => `same ${kernel} (${object})`));
  }
  // Kernels this short would never reach the code that is compiled for speed.
  const env = levels.includes("-O3") ? HOT : {};
  const checks = levels.includes("-O1") || levels.includes("-Os") ? "all" : "default";
  const { stdout, stderr, status, errors } = await run(
    [driver, host, target.gpu.slice(3), String(target.waveSize), ...objects],
    { options: ["--gpu", target.gpu, "--gpus", "1", "--threads", "1", "--check", checks], timeout: 3_600_000, env },
  );
  const lines = new Set(stdout.split("\n").filter(Boolean));
  const problems = expected.filter((line) => !lines.delete(line)).map((line) => `not ${line}`);
  problems.unshift(...lines);
  if (status !== 0 || errors.length > 0) problems.unshift(`${target.name} ended with ${status}: ${stderr}`);
  for (const object of objects) rmSync(object);
  return { kernels: expected.length, problems };
}

/** Defines a test for each variant: all kernels of the source, at least `least` of them, agree with the host. */
export function testTwins(path: string, least: number, variants: Variant[], levels: string[]) {
  const source = join(here, "..", path);
  const folder = scratchFolder();
  let host: Promise<string> | undefined;
  for (const target of variants) {
    test(`${basename(path, ".hip")} on ${target.name} at ${levels.join(" ")}`, async () => {
      host ??= buildHost(source, folder);
      const { kernels, problems } = await compareTwins(source, await host, folder, target, levels);
      expect(problems).toEqual([]);
      expect(kernels).toBeGreaterThanOrEqual(least * levels.length);
    });
  }
}
