// Python packages for tests, by the name of their file in requirements/.
import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { root } from "../support/compile.ts";

// Triton's cache would give a kernel the path of the same file in another checkout.
process.env.TRITON_CACHE_DIR = join(root, "build/triton-cache");

const output = ([command, ...args]: string[]) => execFileSync(command, args, { encoding: "utf8" }).trim();
const tool = join(root, "tools/python-env");

/** An interpreter that has them. */
export const pythonWith = (name: string): string => join(output([tool, name]), "bin/python");

/** A folder for the PYTHONPATH of another interpreter, which is given by its command. */
export function packagesFor(name: string, python: string[]): string {
  const version = output([...python, "-c", "import sys; print(*sys.version_info[:2], sep='.')"]);
  return join(output([tool, name, version]), "site-packages");
}
