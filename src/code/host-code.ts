// The GPU code of a program or library on disk, wherever it is kept.
import { realpathSync } from "node:fs";
import { type Bundle, embeddedBundles } from "./bundle.ts";
import type { Elf } from "./elf.ts";
import { packedBundles } from "./kpack/packed-code.ts";

/** One bundle for each translation unit. Archives are looked for as if the binary at `path` were run from here. */
export function bundlesOf(host: Elf, path: string | undefined): Bundle[] {
  const surroundings = path && { binary: realpathSync(path), environment: process.env, workingFolder: process.cwd() };
  return (surroundings && packedBundles(host, surroundings)) || [...embeddedBundles(host)];
}
