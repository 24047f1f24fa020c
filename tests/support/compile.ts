// Builds HIP test programs with the project's toolchain, and keeps them between runs.
import { execFile } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const root = fileURLToPath(new URL("../..", import.meta.url));
const hipcc = join(root, "tools", "hipcc");
const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "hipsan-tests");
const sharedHeaders = join(root, "tests", "cases");
const supportHeaders = join(root, "tests", "support");
const LANGUAGE = ["-std=c++17", "-w"];

const headersIn = (folder: string) =>
  readdirSync(folder)
    .filter((name) => /\.(h|hpp)$/.test(name))
    .map((name) => join(folder, name));

const builds = new Map<string, Promise<string>>();

/** Runs hipcc, with `speedUp`'s options too, unless the cache has what it made of these arguments and inputs. */
function cached(name: string, args: string[], inputs: (string | Buffer)[], speedUp?: () => Promise<string[]>) {
  const hash = createHash("sha256").update(args.join("\0"));
  for (const input of inputs) hash.update(input);
  const built = join(cache, `${name}-${hash.digest("hex").slice(0, 16)}`);
  const build = async () => {
    if (existsSync(built)) return built;
    mkdirSync(cache, { recursive: true });
    const partial = `${built}.${randomUUID()}`;
    await promisify(execFile)(hipcc, [...args, ...((await speedUp?.()) ?? []), "-o", partial]);
    renameSync(partial, built);
    return built;
  };
  if (!builds.has(built)) builds.set(built, build());
  return builds.get(built) as Promise<string>;
}

/** Options that do not change what HIP's headers mean. */
const NEUTRAL = /^-(?:g|l|Wl,|c$|shared$|-offload-\w+-only$|D(?!_|HIP|NDEBUG))/;

/** Parsing HIP's headers, once for the host and once for the GPU, is most of a small program's build. */
async function precompiledHeaders(source: string, arch: string, flags: string[]): Promise<string[]> {
  const [preamble] = readFileSync(source, "utf8").split("#include");
  if (flags.includes("-nogpuinc") || preamble.includes("#define")) return [];
  const options = [];
  for (const [side, other] of [
    ["host", "device"],
    ["device", "host"],
  ]) {
    if (flags.includes(`--offload-${other}-only`)) continue;
    // The host's side knows the GPU only by the size of its waves.
    const target = side === "device" ? arch : arch.startsWith("gfx9") ? "gfx942" : "gfx1100";
    const args = [
      ...[target, ...LANGUAGE, ...flags.filter((flag) => !NEUTRAL.test(flag))],
      ...["-include", "hip/hip_runtime.h", "-include", "vector", "/dev/null", `--offload-${side}-only`],
      ...[
        "--no-gpu-bundle-output",
        "-S",
        "-fpch-instantiate-templates",
        "-Xclang=-emit-pch",
        "-Xclang=-fno-pch-timestamp",
      ],
    ];
    // Another build of clang refuses the file.
    const inputs = [readFileSync(hipcc), String(statSync("/usr/bin/clang++-22").mtimeMs)];
    options.push(`-Xarch_${side}`, `-Wp,-include-pch,${await cached(`${side}-headers`, args, inputs)}`);
  }
  return options;
}

/** Returns the path of the built file. Any source may include "case.h". */
export async function compile(source: string, { arch = "gfx942", flags = ["-O2", "-g"] } = {}): Promise<string> {
  const args = [arch, ...LANGUAGE, `-I${sharedHeaders}`, source, ...flags];
  const files = [source, hipcc, ...[dirname(source), sharedHeaders, supportHeaders].flatMap(headersIn)];
  const inputs = files.map((file) => readFileSync(file));
  return cached(basename(source, ".hip"), args, inputs, () => precompiledHeaders(source, arch, flags));
}
