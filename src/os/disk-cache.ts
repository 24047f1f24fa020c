// A cache on disk of results that take long to make. Its contract:
// - An entry is named by a digest of hipsan's build and of all that it was made from, or a checksum of that, so none is stale.
// - It carries a checksum of its contents, and appears by a rename: parallel runs, kills and damage only cause misses.
// - The folder is private to its user. One that is not, or that cannot be written, is not used.
// - The entries used longest ago go when all of them pass `MAX_BYTES`.
import * as fs from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { orElse } from "../base/or-else.ts";
import { CHECKSUM_BYTES, checksumOf, createHash } from "./hash.ts";

const MAX_BYTES = 2 * 2 ** 30;
const OTHERS_MAY_USE = 0o077;

let scripts: string | undefined;

/** The build names its scripts by their contents. */
function buildName(): string {
  scripts ??= String(
    orElse([], () => fs.readdirSync(new URL(".", import.meta.url))).filter((name) => /-[0-9a-f]{12}\.js$/.test(name)),
  );
  return scripts;
}

/** False where hipsan runs from its sources, or from another's bundle, so that nothing tells one version from the next. */
export const isBuilt = (): boolean => buildName() !== "";

const nameOf = (ingredients: readonly string[]): string =>
  createHash("sha256")
    .update(JSON.stringify([buildName(), ...ingredients]))
    .digest("hex");

const sealOf = (name: string, contents: Uint8Array): Buffer => checksumOf([Buffer.from(name), contents]);

function privateFolder(): string {
  const folder = join(process.env.XDG_CACHE_HOME || join(homedir(), ".cache"), "hipsan");
  fs.mkdirSync(folder, { recursive: true, mode: 0o700 });
  const { uid, mode } = fs.statSync(folder);
  if (uid !== process.getuid?.() || mode & OTHERS_MAY_USE) throw new Error(`${folder} is not private`);
  return folder;
}

function readEntry(name: string): Buffer<ArrayBuffer> | undefined {
  const path = join(privateFolder(), name);
  const entry = fs.readFileSync(path);
  const contents = entry.subarray(CHECKSUM_BYTES);
  if (!sealOf(name, contents).equals(entry.subarray(0, CHECKSUM_BYTES))) return undefined;
  orElse(undefined, () => fs.utimesSync(path, new Date(), new Date()));
  return contents;
}

function makeRoom(folder: string, bytes: number): void {
  const entries = fs.readdirSync(folder).flatMap((name) => {
    const status = fs.statSync(join(folder, name), { throwIfNoEntry: false });
    return status ? { name, status } : [];
  });
  let total = bytes;
  for (const { name, status } of entries.sort((a, b) => b.status.mtimeMs - a.status.mtimeMs)) {
    total += status.size;
    if (total > MAX_BYTES) fs.rmSync(join(folder, name), { force: true });
  }
}

function writeEntry(name: string, contents: Uint8Array): void {
  const folder = privateFolder();
  makeRoom(folder, CHECKSUM_BYTES + contents.length);
  const partial = join(folder, `${name}.${process.pid}`);
  try {
    fs.writeFileSync(partial, sealOf(name, contents), { mode: 0o600 });
    fs.appendFileSync(partial, contents);
    fs.renameSync(partial, join(folder, name));
  } finally {
    fs.rmSync(partial, { force: true });
  }
}

export const lookUp = (ingredients: readonly string[]): Buffer<ArrayBuffer> | undefined =>
  orElse(undefined, () => readEntry(nameOf(ingredients)));

export const store = (ingredients: readonly string[], contents: Uint8Array): void =>
  orElse(undefined, () => writeEntry(nameOf(ingredients), contents));

/** What `make` gives, which must depend on nothing but `ingredients`. */
export function cached(ingredients: readonly string[], make: () => Uint8Array): Uint8Array {
  const name = nameOf(ingredients);
  const known = orElse(undefined, () => readEntry(name));
  if (known) return known;
  const made = make();
  orElse(undefined, () => writeEntry(name, made));
  return made;
}
