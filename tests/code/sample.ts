// sample.hip, taken apart by LLVM's own tools.
import { execFileSync } from "node:child_process";
import { createHash } from "node:crypto";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { deflateSync } from "node:zlib";
import { compile, root } from "../support/compile.ts";

export const source = join(root, "tests", "code", "sample.hip");

export const tool = (name: string, args: string[], env = {}) =>
  execFileSync(name, args, { encoding: "utf8", env: { ...process.env, ...env }, maxBuffer: 1 << 28 });

export async function buildSample(folder: string) {
  const program = await compile(source);
  const [bundle, object] = [join(folder, "bundle"), join(folder, "code object é")];
  tool("llvm-objcopy-22", ["--dump-section", `.hip_fatbin=${bundle}`, program, "/dev/null"]);
  const target = "hipv4-amdgcn-amd-amdhsa--gfx942";
  const unbundle = ["--unbundle", `--targets=${target}`, `--input=${bundle}`, `--output=${object}`];
  tool("clang-offload-bundler-22", ["--type=o", ...unbundle]);

  /** A bundle from clang's bundler, holding the same code under each target's name. */
  const bundled = (targets: string[], compressedVersion?: number, code = object) => {
    const output = join(folder, "bundled");
    const names = ["host-x86_64-unknown-linux-gnu", ...targets.map((name) => `hipv4-amdgcn-amd-amdhsa--${name}`)];
    const inputs = ["/dev/null", ...targets.map(() => code)].map((input) => `--input=${input}`);
    const args = ["--type=o", `--targets=${names}`, ...inputs, `--output=${output}`];
    if (compressedVersion) args.push("--compress");
    tool("clang-offload-bundler-22", args, { COMPRESSED_BUNDLE_FORMAT_VERSION: String(compressedVersion ?? 3) });
    return readFileSync(output);
  };
  return { program, object, bundled, code: readFileSync(object), bundle: readFileSync(bundle) };
}

/** This clang writes neither version 1 nor zlib any more. */
export function versionOneBundle(plain: Buffer, zstdFrame?: Buffer) {
  const header = Buffer.alloc(20);
  header.write("CCOB");
  header.writeUInt16LE(1, 4);
  header.writeUInt16LE(zstdFrame ? 1 : 0, 6);
  header.writeUInt32LE(plain.length, 8);
  createHash("md5").update(plain).digest().copy(header, 12);
  return Buffer.concat([header, zstdFrame ?? deflateSync(plain)]);
}
