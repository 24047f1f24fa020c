import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { root } from "../support/compile.ts";

/** The interpreter of an environment with the packages of requirements/NAME.txt. */
export function pythonWith(name: string): string {
  const folder = execFileSync(join(root, "tools/python-env"), [name], { encoding: "utf8" }).trim();
  return join(folder, "bin/python");
}
