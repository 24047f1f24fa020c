// A cache on disk of results that take long to make. Its contract:
// - An entry is named by a digest of all that it was made from and of hipsan's build, so none is ever stale.
// - It carries a digest of its contents, and appears by a rename: parallel runs, kills and damage only cause misses.
// - The folder is private to its user. One that is not, or that cannot be written, is not used.
// - The entries used longest ago go when all of them pass `MAX_BYTES`.
import * as fs from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { orElse } from "../base/or-else.ts";
import { createHash } from "./hash.ts";

const MAX_BYTES = 2 * 2 ** 30;
const DIGEST_BYTES = 32;
const OTHERS_MAY_USE = 0o077;

/** Large bytes may come in pieces, each of which need last only until the next is asked for. */
type Ingredient = string | Uint8Array | { length: number; pieces: Iterable<Uint8Array> };

function digest(ingredients: readonly Ingredient[]): Buffer {
  const hash = createHash("sha256");
  for (const ingredient of ingredients) {
    hash.update(`${ingredient.length}:`);
    const isWhole = typeof ingredient === "string" || ingredient instanceof Uint8Array;
    for (const piece of isWhole ? [ingredient] : ingredient.pieces) hash.update(piece);
  }
  return hash.digest();
}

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

/** An ingredient that stands for others. */
export const digestOf = (ingredients: readonly Ingredient[]): string => digest(ingredients).toString("hex");

const nameOf = (ingredients: readonly Ingredient[]): string => digestOf([buildName(), ...ingredients]);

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
  const contents = entry.subarray(DIGEST_BYTES);
  if (!digest([name, contents]).equals(entry.subarray(0, DIGEST_BYTES))) return undefined;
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
  makeRoom(folder, DIGEST_BYTES + contents.length);
  const partial = join(folder, `${name}.${process.pid}`);
  try {
    fs.writeFileSync(partial, digest([name, contents]), { mode: 0o600 });
    fs.appendFileSync(partial, contents);
    fs.renameSync(partial, join(folder, name));
  } finally {
    fs.rmSync(partial, { force: true });
  }
}

export const lookUp = (ingredients: readonly Ingredient[]): Buffer<ArrayBuffer> | undefined =>
  orElse(undefined, () => readEntry(nameOf(ingredients)));

export const store = (ingredients: readonly Ingredient[], contents: Uint8Array): void =>
  orElse(undefined, () => writeEntry(nameOf(ingredients), contents));

/** What `make` gives, which must depend on nothing but `ingredients`. */
export function cached(ingredients: readonly Ingredient[], make: () => Uint8Array): Uint8Array {
  const name = nameOf(ingredients);
  const known = orElse(undefined, () => readEntry(name));
  if (known) return known;
  const made = make();
  orElse(undefined, () => writeEntry(name, made));
  return made;
}
