// Which releases have which of HIP's names.
import { EXPORTS, handlerName } from "../hip/exports.ts";
import { compareVersions, type Release } from "../hip/releases.ts";
import table from "./names.generated.json" with { type: "json" };
import { listReleases, type ReleaseSet, releasesFrom, releasesWhere } from "./release-set.ts";

const seriesOf = (version: string): string => version.split(".", 2).join(".");

/** The sampled releases that speak for one: the nearest of its own series, or else both its neighbours. */
function witnessesOf({ name }: Release): string[] {
  const before = table.releases.findLast((sample) => compareVersions(sample, name) <= 0);
  const after = table.releases.find((sample) => compareVersions(sample, name) >= 0);
  const neighbours = [before, after].filter((sample) => sample !== undefined);
  const sibling = neighbours.find((sample) => seriesOf(sample) === seriesOf(name));
  return sibling ? [sibling] : neighbours;
}

function readTable(): Map<string, ReleaseSet> {
  const names = new Map<string, ReleaseSet>();
  for (const [key, group] of Object.entries(table.names)) {
    const changes = key.split(" ");
    const isIn = (sample: string): boolean => changes.filter((at) => compareVersions(at, sample) <= 0).length % 2 === 1;
    const set = releasesWhere((release) => witnessesOf(release).some(isIn));
    for (const name of group) names.set(name, set);
  }
  // It came in a patch release that has no sample.
  return names.set(
    "hipMemAllocationTypeUncached",
    releasesWhere((release) => release.uncachedAllocationType),
  );
}

/** The releases whose headers have each name. */
export const HEADER_NAMES: ReadonlyMap<string, ReleaseSet> = readTable();

const SYMBOL_VERSIONS = new Map(
  EXPORTS.filter(({ version }) => version.startsWith("hip_")).map(({ name, version }) => [name, version.slice(4)]),
);

/** The releases whose libraries export a symbol, if it is HIP's. An export stays when its declaration goes. */
export function releasesExporting(symbol: string): ReleaseSet | undefined {
  const version = SYMBOL_VERSIONS.get(symbol);
  // A C++ symbol with one of HIP's names can be the program's own overload.
  if (symbol.startsWith("_Z") && version === undefined) return undefined;
  const declared = HEADER_NAMES.get(handlerName(symbol));
  const first = declared ? listReleases(declared)[0].name : undefined;
  // A symbol's version can be older than its first release, so it only dates what the headers do not.
  const since = symbol.endsWith("_spt") && version ? [version, first ?? version] : [first ?? version];
  return since.reduce<ReleaseSet | undefined>(
    (set, each) => (each ? releasesFrom(each) & (set ?? -1n) : set),
    undefined,
  );
}
