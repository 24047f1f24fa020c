// Which of a tree's files include which. With no include path to go by, a name fits every file whose path ends in it.
import { basename, dirname, resolve } from "node:path";
import type { Guards } from "./guards.ts";
import { EVERY_RELEASE, NO_RELEASE, type ReleaseSet } from "./release-set.ts";
import type { Include, Scanned } from "./scan.ts";

function add<T>(map: Map<string, T[]>, key: string, value: T): void {
  if (!map.get(key)?.push(value)) map.set(key, [value]);
}

export class Includes {
  private readonly filesByName = new Map<string, string[]>();
  private readonly includesByName = new Map<string, Include[]>();
  private readonly includers = new Map<string, Include[]>();
  private readonly reaches = new Map<string, ReleaseSet>();
  private readonly dependents = new Map<string, Set<string>>();

  constructor(
    files: ReadonlyMap<string, Scanned>,
    private readonly guards: Guards,
  ) {
    for (const [file, { includes }] of files) {
      add(this.filesByName, basename(file), resolve(file));
      for (const include of includes) add(this.includesByName, basename(include.path), include);
    }
  }

  /** The releases for which a file is compiled at all: a header may be included only under a version test. */
  reachOf(file: string): ReleaseSet {
    let reach = this.reaches.get(file);
    if (reach !== undefined) return reach;
    reach = NO_RELEASE;
    const seen = new Map([[file, EVERY_RELEASE]]);
    const queue = [file];
    for (let next = queue.pop(); next !== undefined && reach !== EVERY_RELEASE; next = queue.pop()) {
      const releases = seen.get(next) ?? NO_RELEASE;
      const includers = this.includersOf(next);
      if (includers.length === 0) reach |= releases;
      for (const { file: includer, guard } of includers) {
        const before = seen.get(includer);
        const now = (before ?? NO_RELEASE) | (releases & this.guards.reachOf(guard).releases);
        seen.set(includer, now);
        if (now !== before) queue.push(includer);
      }
    }
    // Headers that only include each other are included from outside the tree.
    if (![...seen.keys()].some((each) => this.includersOf(each).length === 0)) reach = EVERY_RELEASE;
    this.reaches.set(file, reach);
    return reach;
  }

  /** The file itself, and all that include it, directly or not. */
  dependentsOf(file: string): ReadonlySet<string> {
    let files = this.dependents.get(file);
    if (!files) {
      files = new Set([file]);
      for (const each of files) for (const include of this.includersOf(each)) files.add(include.file);
      this.dependents.set(file, files);
    }
    return files;
  }

  private includersOf(file: string): Include[] {
    let found = this.includers.get(file);
    if (found) return found;
    const [absolute, name] = [resolve(file), basename(file)];
    const namesakes = new Set(this.filesByName.get(name));
    found = (this.includesByName.get(name) ?? []).filter((include) => {
      const beside = resolve(dirname(include.file), include.path);
      if (include.file === file) return false;
      return namesakes.has(beside)
        ? beside === absolute
        : absolute.endsWith(`/${include.path.replace(/^(\.+\/)+/, "")}`);
    });
    this.includers.set(file, found);
    return found;
  }
}
