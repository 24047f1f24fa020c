// For which releases the compiler may reach a line, given the macros that ROCm and the source tree define.
import { hipNumbers, RELEASES, type Release } from "../hip/releases.ts";
import { evaluate, type KnownMacro } from "./condition.ts";
import { HEADER_NAMES } from "./names.ts";
import { EVERY_RELEASE, holds, NO_RELEASE, type ReleaseSet, releasesWhere } from "./release-set.ts";
import type { Guard, Macro } from "./scan.ts";

export interface Reach {
  readonly releases: ReleaseSet;
  /** The macros of the build's own on which it also depends. */
  readonly unknowns: readonly string[];
}

const part = ({ name }: Release, index: number): number => Number(name.split(".")[index]);
const rocmVersion = (release: Release): number => part(release, 0) * 10_000 + part(release, 1) * 100 + part(release, 2);

/** Those of HIP, of rocm_version.h, and of PyTorch's and TensorFlow's builds. */
const VERSION_MACROS = new Map<string, (release: Release) => number>([
  ["HIP_VERSION", ({ hipVersion }) => hipVersion],
  ["HIP_VERSION_MAJOR", ({ hipVersion }) => hipNumbers(hipVersion)[0]],
  ["HIP_VERSION_MINOR", ({ hipVersion }) => hipNumbers(hipVersion)[1]],
  ["HIP_VERSION_PATCH", ({ hipVersion }) => hipNumbers(hipVersion)[2]],
  ["ROCM_VERSION", rocmVersion],
  ["ROCM_VERSION_MAJOR", (release) => part(release, 0)],
  ["ROCM_VERSION_MINOR", (release) => part(release, 1)],
  ["ROCM_VERSION_PATCH", (release) => part(release, 2)],
  ["TF_ROCM_VERSION", rocmVersion],
  ["TORCH_HIP_VERSION", ({ hipVersion }) => Math.floor(hipVersion / 100_000)],
]);
const OTHER_PLATFORMS = /^__(?:HIP_PLATFORM_(?:NVIDIA|NVCC|SPIRV)|NVCC)__$/;
const UNDEFINED: KnownMacro = { defined: false };
const EVERYWHERE: Reach = { releases: EVERY_RELEASE, unknowns: [] };
const MOST_UNKNOWNS = 8;
/** Macros can be defined under conditions on other macros, to this depth. */
const DEEPEST = 8;
/** A name with more definitions than this is some common switch. */
const MOST_DEFINITIONS = 32;

export class Guards {
  private readonly macros = new Map<string, Macro[]>();
  private readonly known = new Map<Guard, Reach>();
  private depth = 0;

  constructor(macros: Iterable<Macro>) {
    for (const macro of macros) {
      if (!this.macros.get(macro.name)?.push(macro)) this.macros.set(macro.name, [macro]);
    }
  }

  reachOf(innermost: Guard | undefined): Reach {
    const pending: Guard[] = [];
    let guard = innermost;
    for (; guard && !this.known.has(guard); guard = guard.outer) pending.push(guard);
    let reach = (guard && this.known.get(guard)) ?? EVERYWHERE;
    for (const each of pending.reverse()) {
      // A condition that leads back to itself through macros sees only what is outside it.
      this.known.set(each, reach);
      reach = this.narrow(reach, each);
      this.known.set(each, reach);
    }
    return reach;
  }

  private narrow(outer: Reach, guard: Guard): Reach {
    const unknowns = new Set(outer.unknowns);
    const releases = releasesWhere((_, index) => {
      if (!holds(outer.releases, index)) return false;
      const asked: string[] = [];
      const value = evaluate(guard.condition, (name) => {
        const macro = this.lookUp(name, index, guard);
        if (!macro || (macro.defined && macro.body === undefined)) asked.push(name);
        return macro;
      });
      if (value === undefined) for (const name of asked) unknowns.add(name);
      return value === undefined || (value !== 0) === guard.holds;
    });
    return { releases, unknowns: [...unknowns].slice(-MOST_UNKNOWNS) };
  }

  private lookUp(name: string, index: number, guard: Guard): KnownMacro | undefined {
    const version = VERSION_MACROS.get(name);
    if (version) return { defined: true, body: String(version(RELEASES[index])) };
    if (name === "__HIP_PLATFORM_AMD__") return { defined: true, body: "1" };
    if (OTHER_PLATFORMS.test(name)) return UNDEFINED;
    const inHeaders = HEADER_NAMES.get(name);
    // The table does not say which names are macros.
    if (inHeaders !== undefined) return holds(inHeaders, index) ? undefined : UNDEFINED;
    if (this.depth >= DEEPEST) return undefined;
    this.depth++;
    const macro = this.ownMacro(name, index, guard);
    this.depth--;
    return macro;
  }

  /** The definitions above in the same file count, or else those of all other files. */
  private ownMacro(name: string, index: number, { file, line }: Guard): KnownMacro | undefined {
    const all = this.macros.get(name) ?? [];
    if (all.length > MOST_DEFINITIONS) return undefined;
    const above = all.filter((macro) => macro.file === file && macro.line < line);
    const definitions = (above.length > 0 ? above : all.filter((macro) => macro.file !== file))
      .map((macro) => ({ macro, ...this.reachOf(macro.guard) }))
      .filter(({ releases }) => releases !== NO_RELEASE);
    const byRelease = definitions.some(({ releases }) => releases !== EVERY_RELEASE);
    const possible = definitions.filter(({ releases }) => holds(releases, index));
    if (possible.length === 0) return byRelease ? UNDEFINED : undefined;
    const certain = above.length > 0 ? possible.findLast(({ unknowns }) => unknowns.length === 0) : undefined;
    const candidates = certain ? possible.slice(possible.indexOf(certain)) : possible;
    const { parameters, body } = candidates[0].macro;
    // A plain switch is the build's to set.
    if (!byRelease && !certain && /^[01]?$/.test(body)) return undefined;
    return { defined: true, parameters, body: candidates.every(({ macro }) => macro.body === body) ? body : undefined };
  }
}
