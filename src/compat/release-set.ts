// Sets of ROCm releases, as bits by position in RELEASES, and how people write them.

import { UserError } from "../base/user-error.ts";
import { compareVersions, RELEASES, type Release, releaseBefore } from "../hip/releases.ts";

export type ReleaseSet = bigint;

type Note = (text: string) => void;

export const NO_RELEASE: ReleaseSet = 0n;

export function releasesWhere(test: (release: Release, index: number) => boolean): ReleaseSet {
  return RELEASES.reduce((set, release, index) => (test(release, index) ? set | (1n << BigInt(index)) : set), 0n);
}

export const EVERY_RELEASE = releasesWhere(() => true);

export const holds = (set: ReleaseSet, index: number): boolean => ((set >> BigInt(index)) & 1n) === 1n;

export const listReleases = (set: ReleaseSet): Release[] => RELEASES.filter((_, index) => holds(set, index));

export const releaseNames = (set: ReleaseSet): string[] => listReleases(set).map(({ name }) => name);

export const releasesFrom = (version: string): ReleaseSet =>
  releasesWhere(({ name }) => compareVersions(name, version) >= 0);

/** "6.0.0 to 6.4.4, 7.0.2". */
export function describeReleases(set: ReleaseSet): string {
  const runs: string[] = [];
  for (let first = 0; first < RELEASES.length; first++) {
    if (!holds(set, first)) continue;
    let last = first;
    while (holds(set, last + 1)) last++;
    runs.push(last > first ? `${RELEASES[first].name} to ${RELEASES[last].name}` : RELEASES[first].name);
    first = last;
  }
  return runs.join(", ");
}

const VERSION = String.raw`v?(\d{1,3}(?:\.\d{1,3}){0,2})(?:\.[x*])?`;
const SPAN = new RegExp(String.raw`^(?:${VERSION})?(?:-|–|\.\.=?|:|\+|to)(?:${VERSION})?$`);
const BOUND = new RegExp(`^([<>]=?|==?)?${VERSION}$`);

/** Compares only the numbers that the version has, so that 6.4.3 is neither before nor after "6.4". */
function bounded(operator: string, version: string): ReleaseSet {
  const digits = version.split(".").length;
  return releasesWhere(({ name }) => {
    const order = compareVersions(name.split(".", digits).join("."), version);
    return operator.includes(order === 0 ? "=" : order < 0 ? "<" : ">");
  });
}

/** A patch or minor release that hipsan does not list, such as 5.2.3, has the names of the one before it. */
function exactly(version: string, note: Note): ReleaseSet {
  const listed = bounded("=", version);
  const before = listed === NO_RELEASE ? releaseBefore(version) : undefined;
  if (!before) return listed;
  note(`hipsan does not know ROCm ${version}, and takes it as ROCm ${before.name}`);
  return releasesWhere((release) => release === before);
}

/** Reads `6.4`, `6.2-7.0`, `6.2..7.0`, `6.2+`, `>=6.2,<7` and lists such as `6.4,7.0.0`. */
export function parseRange(text: string, note: Note = () => {}): ReleaseSet {
  const known = `hipsan knows ROCm ${describeReleases(EVERY_RELEASE)}`;
  const terms = text.replace(/\s*(-|\.\.|to)\s*|([<>=])\s+/g, "$1$2").split(/[\s,]+/);
  let listed: ReleaseSet | undefined;
  let allowed = EVERY_RELEASE;
  for (const term of terms.filter((each) => each !== "" || text.trim() === "")) {
    const [, from, to] = SPAN.exec(term) ?? [];
    const [, operator = "=", version] = BOUND.exec(term) ?? [];
    if (!from && !to && !version && term !== "all") {
      throw new UserError(`--rocm: "${term}" is not a release or a range, such as 6.4, 6.2-7.0 or 6.2+`);
    }
    if (version && !operator.startsWith("=")) {
      allowed &= bounded(operator, version);
      continue;
    }
    if (from && to && compareVersions(from.split(".", to.split(".").length).join("."), to) > 0) {
      throw new UserError(`--rocm: the range ${term} runs backwards`);
    }
    const start = from ? bounded(">=", from) | exactly(from, note) : EVERY_RELEASE;
    const set = version ? exactly(version, note) : start & bounded("<=", to ?? "999");
    if (set === NO_RELEASE) throw new UserError(`--rocm: no release matches ${term}; ${known}`);
    listed = (listed ?? NO_RELEASE) | set;
  }
  const range = (listed ?? EVERY_RELEASE) & allowed;
  if (range === NO_RELEASE) throw new UserError(`--rocm: no release matches ${text}; ${known}`);
  return range;
}
