// Finds the names that a source tree uses where a release lacks them.
import { ADVISED_NAMES } from "../hip/advisories.ts";
import type { Finding, Site } from "../report/finding.ts";
import { Guards } from "./guards.ts";
import { Includes } from "./includes.ts";
import { HEADER_NAMES } from "./names.ts";
import { describeReleases, EVERY_RELEASE, listReleases, NO_RELEASE, type ReleaseSet } from "./release-set.ts";
import { type Mention, type Scanned, scan, type Watch } from "./scan.ts";
import type { Concern, Usage } from "./usage.ts";

const HIP_WORD = String.raw`\b(?:hip|HIP)\w+`;
/** Macros in files that never speak of HIP cannot depend on its version, and some trees have millions. */
const SPEAKS_OF_HIP = /hip|HIP|ROCM|VERSION/;
const FEATURE_TEST = /VERSION|_VER$|MAJOR|HAVE|HAS_|SUPPORT|AVAILABLE|^__has_include$/;
const NO_FEATURE_TEST = /(?:HAVE|HAS)_(?:HIP|ROCM|GPU|AMDGPU|CUDA)$|_H(?:PP|XX)?_*$/;
const COMMON_WORDS = /^(?:device|stream|memory|type|error|enable|attribute|flags|default|host)$/;
const HEADER = /\.(?:h|hh|hpp|hxx|cuh|in[cl]|[it]pp|tcc|icc)$/i;

const siteOf = ({ file, line, column }: Mention, role: string, label?: string): Site => ({
  role,
  label,
  frames: [{ file, line, column }],
});

/** Such as HAVE_VMM, or USE_UNCACHED round hipMemAllocationTypeUncached: the build probably sets it by release. */
function looksLikeTestFor(name: string, macro: string): boolean {
  if (NO_FEATURE_TEST.test(macro)) return false;
  const words = (name.match(/[A-Z][a-z]{3,}|[A-Z]{4,}/g) ?? []).map((word) => word.toLowerCase());
  const named = words.some((word) => !COMMON_WORDS.test(word) && macro.toLowerCase().includes(word));
  return named || FEATURE_TEST.test(macro);
}

function helpFor(having: ReleaseSet): string {
  const releases = listReleases(having);
  const others = listReleases(EVERY_RELEASE & ~having);
  const first = releases[0];
  const successor = others.find(({ hipVersion }) => hipVersion > releases[releases.length - 1].hipVersion);
  const seriesStart = (version: number): number => version - (version % 100_000);
  if (successor) return `use it only under #if HIP_VERSION < ${seriesStart(successor.hipVersion)}, or replace it.`;
  const last = others[others.length - 1];
  if (last.hipVersion === first.hipVersion) {
    return `use it only under #if HIP_VERSION > ${first.hipVersion}: ROCm ${last.name} and ${first.name} have the same HIP_VERSION.`;
  }
  const next = releases.find(({ hipVersion }) => hipVersion > last.hipVersion) ?? first;
  const bound = seriesStart(next.hipVersion) > last.hipVersion ? seriesStart(next.hipVersion) : next.hipVersion;
  return `use it only under #if HIP_VERSION >= ${bound}, or require ROCm ${next.name}.`;
}

export class SourceTree {
  private readonly files = new Map<string, Scanned>();
  private readonly watch: Watch;

  constructor(
    private readonly range: ReleaseSet,
    private readonly read: (file: string) => string,
  ) {
    const has = (name: string): boolean => ADVISED_NAMES.has(name) || this.lacking(name) !== NO_RELEASE;
    this.watch = { pattern: HIP_WORD, has };
  }

  get size(): number {
    return this.files.size;
  }

  add(file: string): void {
    const text = this.read(file);
    const scanned = scan(file, text, this.watch);
    this.files.set(file, SPEAKS_OF_HIP.test(text) ? scanned : { ...scanned, macros: [] });
  }

  check(): { concerns: Concern[]; usages: Usage[] } {
    const all = [...this.files.values()];
    const guards = new Guards(all.flatMap(({ macros }) => macros));
    const includes = new Includes(this.files, guards);
    const reachOf = ({ file, guard }: Mention): ReleaseSet =>
      this.range & guards.reachOf(guard).releases & includes.reachOf(file);
    const uses = all.flatMap((scanned) => scanned.uses).filter((use) => reachOf(use) !== NO_RELEASE);
    const declarations = byName(all.flatMap((scanned) => scanned.declarations));
    const expansions = this.findExpansions(uses);
    const concerns = new Map<string, Concern>();
    const usages: Usage[] = [];
    for (const use of uses) {
      const { name, file, macro } = use;
      const expanded = expansions.get(macro ?? "") ?? [];
      let releases = reachOf(use);
      if (expanded.length > 0) releases &= union(expanded.map(reachOf));
      const suppliers = declarations.get(name) ?? [];
      const supplied = (each: Mention[]): ReleaseSet => union(each.map(({ guard }) => guards.reachOf(guard).releases));
      releases &= ~supplied(suppliers.filter((each) => includes.dependentsOf(each.file).has(file)));
      const unexpanded = macro !== undefined && expanded.length === 0;
      if (!unexpanded) usages.push({ name, releases: releases & ~this.lacking(name), site: siteOf(use, "use") });
      releases &= this.lacking(name);
      if (releases === NO_RELEASE) continue;

      const expansion = expanded.find((each) => (reachOf(each) & releases) !== NO_RELEASE);
      const unknowns = [use, expansion].flatMap((each) => guards.reachOf(each?.guard).unknowns);
      const test = unknowns.find((each) => looksLikeTestFor(name, each));
      const fallbacks = HEADER.test(file) ? suppliers.filter((each) => HEADER.test(each.file)) : [];
      const doubt = [
        unexpanded && `it stands in the macro ${macro}, which these files never use.`,
        test && `it is compiled only as ${test} decides, which the build may set by release.`,
        (releases & ~supplied(fallbacks)) === NO_RELEASE &&
          `${fallbacks[0].file} supplies it, if that is included first.`,
      ].find((each) => typeof each === "string");
      const key = `${file} ${use.line} ${name}`;
      const twin = concerns.get(key);
      if (twin) twin.finding.count++;
      else concerns.set(key, { finding: findingFor(use, releases, expansion, doubt), releases });
    }
    return { concerns: [...concerns.values()], usages };
  }

  private lacking(name: string): ReleaseSet {
    return this.range & ~(HEADER_NAMES.get(name) ?? EVERY_RELEASE);
  }

  /** A name in a macro's body is used only where the macro is, and finding that takes a second reading. */
  private findExpansions(uses: Mention[]): Map<string, Mention[]> {
    const macros = new Set(uses.flatMap(({ macro }) => macro ?? []));
    if (macros.size === 0) return new Map();
    const watch: Watch = { pattern: String.raw`\b(?:${[...macros].join("|")})\b`, has: () => true };
    const anywhere = new RegExp(watch.pattern);
    return byName(
      [...this.files.keys()].flatMap((file) => {
        const text = this.read(file);
        if (!anywhere.test(text)) return [];
        const { uses: found, declarations, macros: defined } = scan(file, text, watch);
        // Where a macro looks declared it is expanded all the same, except in its own #define.
        const isDefinition = ({ name, line }: Mention): boolean =>
          defined.some((macro) => macro.line === line && macro.name === name);
        return [...found, ...declarations.filter((each) => !isDefinition(each))];
      }),
    );
  }
}

const union = (sets: ReleaseSet[]): ReleaseSet => sets.reduce((all, set) => all | set, NO_RELEASE);

function byName(mentions: Mention[]): Map<string, Mention[]> {
  const groups = new Map<string, Mention[]>();
  for (const mention of mentions) if (!groups.get(mention.name)?.push(mention)) groups.set(mention.name, [mention]);
  return groups;
}

function findingFor(use: Mention, releases: ReleaseSet, expansion?: Mention, doubt?: string): Finding {
  const having = HEADER_NAMES.get(use.name) ?? NO_RELEASE;
  return {
    kind: "unavailable",
    severity: doubt ? "warning" : "error",
    message: `${use.name} does not exist in ROCm ${describeReleases(releases)}`,
    count: 1,
    sites: [siteOf(use, "use"), ...(expansion ? [siteOf(expansion, "expansion", `${use.macro} is used`)] : [])],
    notes: [`it exists in ${describeReleases(having)}.`, ...(doubt ? [doubt] : [])],
    help: helpFor(having),
  };
}
