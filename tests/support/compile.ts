// Builds HIP test programs with the project's toolchain, and keeps them between runs.
import { execFile } from "node:child_process";
import { createHash, randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync } from "node:fs";
import { homedir } from "node:os";
import { basename, dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

export const root = fileURLToPath(new URL("../..", import.meta.url));
const hipcc = join(root, "tools", "hipcc");
const cache = join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "hipsan-tests");
const sharedHeaders = join(root, "tests", "cases");
const supportHeaders = join(root, "tests", "support");

const headersIn = (folder: string) =>
  readdirSync(folder)
    .filter((name) => /\.(h|hpp)$/.test(name))
    .map((name) => join(folder, name));

/** Returns the path of the built file. Any source may include "case.h". */
export async function compile(source: string, { arch = "gfx942", flags = ["-O2", "-g"] } = {}): Promise<string> {
  const args = [arch, "-std=c++17", "-w", `-I${sharedHeaders}`, source, ...flags];
  const hash = createHash("sha256").update(args.join("\0"));
  for (const input of [source, hipcc, ...[dirname(source), sharedHeaders, supportHeaders].flatMap(headersIn)]) {
    hash.update(readFileSync(input));
  }
  const built = join(cache, `${basename(source, ".hip")}-${hash.digest("hex").slice(0, 16)}`);
  if (!existsSync(built)) {
    mkdirSync(cache, { recursive: true });
    const partial = `${built}.${randomUUID()}`;
    await promisify(execFile)(hipcc, [...args, "-o", partial]);
    renameSync(partial, built);
  }
  return built;
}
