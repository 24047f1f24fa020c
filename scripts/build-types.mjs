// Writes the API's .d.ts files. `npm run typecheck` does the checking.
import { execFile } from "node:child_process";
import { existsSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";

/** @type {(folder: string) => string[]} */
const declarationsIn = (folder) =>
  readdirSync(folder, { recursive: true, encoding: "utf8" }).filter((name) => name.endsWith(".d.ts"));

/** @type {(root: string, folder: string) => boolean} */
function isCurrent(root, folder) {
  const index = join(folder, "index.d.ts");
  if (!existsSync(index)) return false;
  /** @type {(name: string) => number} */
  const changed = (name) =>
    statSync(join(root, "src", name.replace(/d\.ts$/, "ts")), { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
  return declarationsIn(folder).every((name) => changed(name) < statSync(index).mtimeMs);
}

/** @type {(root: string, folder: string) => Promise<void>} */
export async function buildTypes(root, folder) {
  if (isCurrent(root, folder)) return;
  const tsc = join(root, "node_modules", ".bin", "tsc");
  await promisify(execFile)(tsc, ["-p", join(root, "tsconfig.types.json"), "--outDir", folder]);
  // The compiler declares all that the API runs, and users need only what its types name.
  const needed = new Set(["index.d.ts"]);
  for (const name of needed) {
    for (const [, path] of readFileSync(join(folder, name), "utf8").matchAll(/"(\.[^"]*)\.ts"/g)) {
      needed.add(join(dirname(name), `${path}.d.ts`));
    }
  }
  for (const name of declarationsIn(folder)) if (!needed.has(name)) rmSync(join(folder, name));
}
