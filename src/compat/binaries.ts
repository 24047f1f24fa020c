// Holds a binary against the releases and GPUs that were asked about.

import { plural } from "../base/text.ts";
import type { Absence } from "../code/bundle.ts";
import { coversProcessor, formatTargetId, runsOn, type TargetId } from "../code/target-id.ts";
import { handlerName } from "../hip/abi/exports.ts";
import type { Finding, Site } from "../report/finding.ts";
import { releasesExporting } from "./names.ts";
import type { BinaryContents } from "./read-binary.ts";
import {
  describeReleases,
  EVERY_RELEASE,
  NO_RELEASE,
  type ReleaseSet,
  releaseNames,
  releasesWhere,
} from "./release-set.ts";
import type { Concern, Usage } from "./usage.ts";

export interface BinarySummary {
  /** A folder stands for the code objects in it. */
  path: string;
  /** Target IDs, such as "gfx90a:xnack-". */
  gpus: string[];
  /** The HIP symbols that it imports. */
  imports: string[];
  /** The oldest release that has them all, and the imports that older ones lack. */
  oldestRelease?: string;
  newestImports: string[];
  /** It loads only with the releases whose libamdhip64.so has this number. */
  soname?: number;
}

const targetsOf = ({ units }: BinaryContents): string[] =>
  [...new Set(units.flat().map(formatTargetId))].sort((a, b) => a.length - b.length || a.localeCompare(b));

const exporting = (symbol: string): ReleaseSet => releasesExporting(symbol) ?? EVERY_RELEASE;
const siteIn = (path: string): Site => ({ role: "binary", frames: [{ file: path }] });

export function summariseBinary(path: string, contents: BinaryContents): BinarySummary {
  const imports = [...contents.imports].filter((symbol) => releasesExporting(symbol) !== undefined).sort();
  const having = imports.reduce((set, symbol) => set & exporting(symbol), EVERY_RELEASE);
  return {
    path,
    gpus: targetsOf(contents),
    imports,
    oldestRelease: imports.length > 0 ? releaseNames(having)[0] : undefined,
    newestImports: having === EVERY_RELEASE ? [] : imports.filter((symbol) => exporting(symbol) === having),
    soname: contents.soname,
  };
}

export function describeBinary(summary: BinarySummary, { portable, absence, imports: all }: BinaryContents): string {
  const { path, gpus, imports, oldestRelease, newestImports, soname } = summary;
  const targets = portable ? [...gpus, "any GPU (as SPIR-V)"] : gpus;
  const why = newestImports.length > 0 ? `which added ${newestImports.slice(0, 3).join(", ")}` : "the oldest known";
  const unknown = [...all].filter((symbol) => !imports.includes(symbol) && !symbol.startsWith("_Z"));
  const facts = [
    targets.length > 0
      ? `code for ${targets.join(", ")}`
      : absence
        ? "no kpack archive with its code"
        : "no device code",
    oldestRelease && `${plural(imports.length, "HIP import")}, all in ROCm ${oldestRelease}, ${why}`,
    unknown.length > 0 && `imports that hipsan cannot date: ${unknown.slice(0, 8).join(", ")}`,
    soname &&
      `linked against libamdhip64.so.${soname}, so it needs a rebuild outside ROCm ${describeReleases(releasesWhere((release) => release.soname === soname)) || soname}`,
  ];
  return `${path}: ${facts.filter(Boolean).join("; ")}`;
}

export function importUsages({ path, imports }: BinarySummary, range: ReleaseSet): Usage[] {
  return imports.map((name) => ({ name: handlerName(name), releases: range & exporting(name), site: siteIn(path) }));
}

export function missingImports({ path, imports }: BinarySummary, range: ReleaseSet): Concern[] {
  return imports.flatMap((symbol) => {
    const releases = range & ~exporting(symbol);
    if (releases === NO_RELEASE) return [];
    const finding: Finding = {
      kind: "unavailable",
      severity: "error",
      message: `${path} imports ${symbol}, which does not exist in ROCm ${describeReleases(releases)}`,
      count: 1,
      sites: [siteIn(path)],
      help: `require ROCm ${releaseNames(exporting(symbol))[0]}, or build against the oldest release that it must run on.`,
    };
    return { finding, releases };
  });
}

/** A feature that the user left out of a GPU's name can be set either way. */
function suits(code: TargetId, gpu: TargetId): boolean {
  return runsOn(code, {
    processor: gpu.processor,
    sramecc: gpu.sramecc ?? code.sramecc,
    xnack: gpu.xnack ?? code.xnack,
  });
}

function absentCode(path: string, gpu: string | undefined, { reason, help }: Absence): Concern {
  const message = `${path} has no code for ${gpu ?? "any GPU"}: ${reason}`;
  const finding: Finding = {
    kind: "no-code-object",
    severity: "error",
    message,
    count: 1,
    sites: [siteIn(path)],
    help,
  };
  return { finding, releases: EVERY_RELEASE, gpus: gpu ? [gpu] : undefined };
}

/** Code that was moved out of a binary and is not there fails on whatever GPU. */
export function missingArchives(path: string, { units, absence }: BinaryContents): Concern[] {
  const absent = units.every((targets) => targets.length === 0) && absence?.();
  return absent ? [absentCode(path, undefined, absent)] : [];
}

export function missingCode(path: string, contents: BinaryContents, gpu: TargetId): Concern[] {
  const { units, portable } = contents;
  const name = formatTargetId(gpu);
  const lacking = units.filter((targets) => !targets.some((code) => suits(code, gpu))).length;
  const needsXnack = (targets: TargetId[]): boolean =>
    targets.every((code) => code.xnack || !coversProcessor(code, gpu.processor));
  const onlyXnack = lacking === 0 && gpu.xnack === undefined && units.some(needsXnack);
  if (lacking === 0 && !onlyXnack) return [];
  const none = lacking === units.length && !portable;
  const absence = onlyXnack ? undefined : contents.absence?.(gpu);
  if (absence) return [absentCode(path, name, absence)];
  const part = none ? "" : ` in ${lacking} of its ${plural(units.length, "translation unit")}`;
  const finding: Finding = {
    kind: "no-code-object",
    severity: none ? "error" : "warning",
    message: onlyXnack ? `${path} has code for ${name} only with XNACK on` : `${path} has no code for ${name}${part}`,
    count: 1,
    sites: [siteIn(path)],
    notes: [`it has code for ${targetsOf(contents).join(", ")}.`],
    help: `${onlyXnack ? "run it with HSA_XNACK=1, or " : ""}build it with --offload-arch=${name}.`,
  };
  return [{ finding, releases: EVERY_RELEASE, gpus: [name] }];
}
