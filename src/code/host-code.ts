// The GPU code of a program or library on disk, wherever it is kept.
import { realpathSync } from "node:fs";
import { type Bundle, embeddedBundles, readBundle } from "./bundle.ts";
import { Elf, EM_AMDGPU, isElf } from "./elf.ts";
import { packedBundles } from "./kpack/packed-code.ts";
import { type ByteSource, FormatError } from "./source.ts";

/** One bundle for each translation unit. Archives are looked for as if the binary at `path` were run from here. */
export function bundlesOf(host: Elf, path: string | undefined): Bundle[] {
  const surroundings = path && { binary: realpathSync(path), environment: process.env, workingFolder: process.cwd() };
  return (surroundings && packedBundles(host, surroundings)) || [...embeddedBundles(host)];
}

/** Of a program, a library, an offload bundle or a code object. */
export function bundlesIn(source: ByteSource, path: string | undefined): Bundle[] {
  const elf = isElf(source) ? new Elf(source) : undefined;
  const bundles = elf && elf.machine !== EM_AMDGPU ? bundlesOf(elf, path) : [readBundle(source)];
  if (bundles.length === 0) throw new FormatError("the file holds no GPU code");
  return bundles;
}
