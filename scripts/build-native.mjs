// Builds dist/native with the system's C compiler. The stand-ins' entry points are generated from the table of exports.
import { execFile } from "node:child_process";
import { createHash } from "node:crypto";
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  writeFileSync,
} from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { build } from "esbuild";

/** @typedef {typeof import("../src/hip/abi/exports.ts")} Table */
/** @typedef {Table["EXPORTS"][number]} Export */

const script = fileURLToPath(import.meta.url);
const root = join(script, "..", "..");
const native = join(root, "native");
const files = readdirSync(native, { recursive: true, encoding: "utf8" })
  .filter((name) => name.includes("."))
  .sort()
  .map((name) => join(native, name));
/** @type {(folder: string) => string[]} */
const sourcesIn = (folder) =>
  files.filter((path) => path.startsWith(join(native, folder, "/")) && !path.endsWith(".h"));
const CLIENT = "libhipsan-client.so";
const FLAGS = ["-std=gnu11", "-O2", "-Wall", "-D_GNU_SOURCE", "-fPIC", "-fvisibility=hidden", "-s"];
const FREESTANDING = ["-ffreestanding", "-fno-stack-protector", "-nostdlib", "-Wl,--no-undefined"];

/** @type {(...args: string[]) => Promise<void>} */
async function cc(...args) {
  const compiler = process.env.CC || "cc";
  try {
    const { stderr } = await promisify(execFile)(compiler, [...FLAGS, ...args]);
    process.stderr.write(stderr);
  } catch (error) {
    if (/** @type {NodeJS.ErrnoException} */ (error).code !== "ENOENT") throw error;
    throw new Error(`there is no C compiler named ${compiler}; install one (on Debian: apt-get install gcc libc6-dev)`);
  }
}

async function loadExports() {
  const entryPoints = [join(root, "src/hip/abi/exports.ts")];
  const [{ text }] = (await build({ entryPoints, bundle: true, format: "esm", write: false })).outputFiles;
  return { source: text, table: await import(`data:text/javascript,${encodeURIComponent(text)}`) };
}

/**
 * Each entry point puts its number and the soname's in r11, and leaves the arguments alone.
 * @type {(table: Table, wanted: Export[], abi: number, answeredBy: (name: string) => string) => string}
 */
function entryPoints({ EXPORTS, entersAt }, wanted, abi, answeredBy) {
  const numbers = new Map(EXPORTS.map(({ name }, number) => [name, number]));
  const entries = wanted.map(
    (entry) => `.globl ${entry.name}\n.type ${entry.name}, @function\n${entry.name}:
  mov $${Number(numbers.get(answeredBy(entry.name))) + (abi << 16)}, %r11d\n  jmp *${entersAt(entry)}@GOTPCREL(%rip)
.size ${entry.name}, . - ${entry.name}\n`,
  );
  return `.text\n${entries.join("")}.section .note.GNU-stack, "", @progbits\n`;
}

/** @type {(wanted: Export[]) => string} */
function versionScript(wanted) {
  /** @type {(version: string) => string[]} */
  const namesIn = (version) => wanted.filter((entry) => entry.version === version).map(({ name }) => `${name};`);
  const versions = new Set(wanted.map(({ version }) => version));
  return [...versions].map((version) => `${version} { ${namesIn(version).join(" ")} };\n`).join("");
}

/** @type {(table: Table) => string} */
function callNumbers({ EXPORTS }) {
  /** @type {(name: string) => number} */
  const number = (name) => EXPORTS.findIndex((entry) => entry.name === name);
  return `#include "${join(native, "client", "client.h")}"
const char *const export_names[] = {${EXPORTS.map(({ name }) => `"${name}"`)}};
const uint16_t kernel_launch_calls[] = {${number("hipLaunchKernel")}, ${number("hipLaunchKernel_spt")}},
  last_error_calls[] = {${number("hipGetLastError")}, ${number("hipPeekAtLastError")}},
  module_launch_call = ${number("hipModuleLaunchKernel")}, unregister_call = ${number("__hipUnregisterFatBinary")},
  tensor_call = ${number("hipsanTensor")};\n`;
}

/** @type {(table: Table, work: string, out: string) => Promise<void>} */
async function compile(table, work, out) {
  /** @type {(name: string, text: string) => string} */
  const generated = (name, text) => {
    writeFileSync(join(work, name), text);
    return join(work, name);
  };
  /** @type {(name: string, ...args: string[]) => Promise<void>} */
  const library = (name, ...args) => cc("-shared", `-Wl,-soname,${name}`, "-o", join(out, name), ...args);
  /** @type {(name: string, abi: number, belongs: (entry: Export) => boolean, answeredBy?: (name: string) => string) => Promise<void>} */
  const standIn = (name, abi, belongs, answeredBy = (own) => own) => {
    const wanted = table.EXPORTS.filter(belongs);
    const versions = generated(`${name}.map`, versionScript(wanted));
    const entries = generated(`${name}.s`, entryPoints(table, wanted, abi, answeredBy));
    return library(name, "-nostdlib", entries, "-Xlinker", `--version-script=${versions}`, join(out, CLIENT));
  };
  const sources = [...sourcesIn("client"), generated("numbers.c", callNumbers(table))];
  await Promise.all([
    library("libhipsan-audit.so", ...FREESTANDING, ...sourcesIn("audit")),
    // The standby's thread outlives Node's unloading of it.
    library("libhipsan-system.so", join(native, "system.c"), join(native, "standby.c"), "-Wl,-z,nodelete", "-pthread"),
    library("librocprofiler-sdk.so.1", "-nostdlib", join(native, "profilers/rocprofiler.c")),
    library(
      "libroctracer64.so.4",
      "-nostdlib",
      join(native, "profilers/roctracer.c"),
      "-Xlinker",
      `--version-script=${join(native, "profilers/roctracer.map")}`,
    ),
    cc("-o", join(out, "hipsan-supervisor"), join(native, "supervisor.c")),
    // It is never unloaded, because its threads and handlers outlive any dlclose.
    library(CLIENT, ...sources, "-static-libgcc", "-Wl,-z,nodelete,-z,now", "-pthread", "-ldl").then(() =>
      Promise.all([
        ...table.HIP_ABIS.map((abi) => standIn(`libamdhip64.so.${abi}`, abi, (entry) => table.isInHip(entry, abi))),
        standIn("libhsa-runtime64.so.1", 0, table.isHsaExport),
        standIn("libhipsan-smi.so", 0, table.isSmiExport),
        standIn("libhipsan-old-smi.so", 0, table.isSmiExport, table.inOldAmdSmi),
      ]),
    ),
  ]);
}

/** @type {(target: string) => Promise<void>} */
export async function buildNative(target) {
  const { source, table } = await loadExports();
  const hash = createHash("sha256").update(source);
  for (const path of [script, ...files]) hash.update(readFileSync(path));
  const digest = hash.digest("hex");
  const stamp = join(target, "sources.sha256");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === digest) return;

  const work = mkdtempSync(join(tmpdir(), "hipsan-build-"));
  const out = mkdtempSync(`${target}-`);
  try {
    await compile(table, work, out);
    mkdirSync(target, { recursive: true });
    for (const name of readdirSync(out)) renameSync(join(out, name), join(target, name));
    writeFileSync(stamp, digest);
  } finally {
    for (const folder of [work, out]) rmSync(folder, { recursive: true });
  }
}
