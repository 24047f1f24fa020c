// Which releases have which of HIP's names.
import { EXPORTS, handlerName } from "../hip/abi/exports.ts";
import { compareVersions, hipNumbers, type Release } from "../hip/releases.ts";
import table from "./names.generated.json" with { type: "json" };
import {
  EVERY_RELEASE,
  listReleases,
  NO_RELEASE,
  type ReleaseSet,
  releasesFrom,
  releasesWhere,
} from "./release-set.ts";

const seriesOf = (version: string): string => version.split(".", 2).join(".");

/** The sampled releases that speak for one: the nearest of its own series, or else both its neighbours. */
function witnessesOf({ name }: Release): string[] {
  const before = table.releases.findLast((sample) => compareVersions(sample, name) <= 0);
  const after = table.releases.find((sample) => compareVersions(sample, name) >= 0);
  const neighbours = [before, after].filter((sample) => sample !== undefined);
  const sibling = neighbours.find((sample) => seriesOf(sample) === seriesOf(name));
  return sibling ? [sibling] : neighbours;
}

/** The releases that have each export's symbol version, such as hip_7.15. It is HIP's number, not ROCm's. */
const BY_SYMBOL_VERSION = new Map(
  EXPORTS.filter(({ version }) => version.startsWith("hip_")).map(({ name, version }) => [
    name,
    releasesWhere(({ hipVersion }) => compareVersions(hipNumbers(hipVersion).join("."), version.slice(4)) >= 0),
  ]),
);

function readTable(): Map<string, ReleaseSet> {
  const names = new Map<string, ReleaseSet>();
  for (const [key, group] of Object.entries(table.names)) {
    const changes = key.split(" ");
    const isIn = (sample: string): boolean => changes.filter((at) => compareVersions(at, sample) <= 0).length % 2 === 1;
    const set = releasesWhere((release) => witnessesOf(release).some(isIn));
    for (const name of group) names.set(name, set);
  }
  const sampled = releasesWhere(({ name }) => compareVersions(name, table.releases[table.releases.length - 1]) <= 0);
  for (const [name, set] of BY_SYMBOL_VERSION) if (set !== NO_RELEASE && !(set & sampled)) names.set(name, set);
  // It came in a patch release that has no sample.
  return names.set(
    "hipMemAllocationTypeUncached",
    releasesWhere((release) => release.uncachedAllocationType),
  );
}

/** The releases whose headers have each name. */
export const HEADER_NAMES: ReadonlyMap<string, ReleaseSet> = readTable();

/** The releases whose libraries export a symbol, if it is HIP's. An export stays when its declaration goes. */
export function releasesExporting(symbol: string): ReleaseSet | undefined {
  const versioned = BY_SYMBOL_VERSION.get(symbol) || undefined;
  // A C++ symbol with one of HIP's names can be the program's own overload.
  if (symbol.startsWith("_Z") && !versioned) return undefined;
  const declared = HEADER_NAMES.get(handlerName(symbol));
  if (!declared) return versioned;
  // A symbol's version can be older than its first release, so it only dates what the headers do not.
  const since = releasesFrom(listReleases(declared)[0].name);
  return since & ((symbol.endsWith("_spt") && versioned) || EVERY_RELEASE);
}
