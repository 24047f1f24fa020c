// Checks sources and binaries against ROCm releases and GPUs.
import { dirname } from "node:path";
import { plural } from "../base/text.ts";
import { UserError } from "../base/user-error.ts";
import { FormatError, withFile } from "../code/source.ts";
import { formatTargetId, parseTargetId, type TargetId } from "../code/target-id.ts";
import { adviceFor, advisoryFinding } from "../hip/advisories.ts";
import { findModel, GPU_MODELS } from "../machine/models.ts";
import { readTextFile, systemReason } from "../os/text-file.ts";
import type { Finding, Report } from "../report/finding.ts";
import {
  type BinarySummary,
  describeBinary,
  importUsages,
  missingArchives,
  missingCode,
  missingImports,
  summariseBinary,
} from "./binaries.ts";
import { ANY_GPU, buildMatrix, type MatrixRow } from "./matrix.ts";
import { type BinaryContents, isBinary, readBinary } from "./read-binary.ts";
import {
  describeReleases,
  NO_RELEASE,
  parseRange,
  type ReleaseSet,
  releaseNames,
  releasesWhere,
} from "./release-set.ts";
import { SourceTree } from "./sources.ts";
import type { Concern, Usage } from "./usage.ts";
import { type FoundFile, walk } from "./walk.ts";

export interface CompatOptions {
  /** Such as "6.4", "6.2-7.0" or "6.2+". From 6.0 on by default. */
  rocm?: string;
  /** Models or `gfx` names. By default those that the binaries have code for, and no code is then called missing. */
  gpu?: readonly string[];
}

export interface CompatReport extends Report {
  /** How many source files were read. */
  sources: number;
  binaries: BinarySummary[];
  /** One row for each release in the range. */
  matrix: MatrixRow[];
}

const DEFAULT_RANGE = "6.0+";
const SOURCE = /\.(?:c|cc|cpp|cxx|c\+\+|cppm|h|hh|hpp|hxx|h\+\+|hip|cu|cuh|in[cl]|[it]pp|tcc|icc)(?:\.in)?$/i;
const TARGET_ID = /^gfx[0-9a-f]{3,4}(?::(?:sramecc|xnack)[+-]){0,2}$/;
const MAX_SOURCE_BYTES = 64 * 2 ** 20;
const MOST_ADVISORY_SITES = 4;

function parseGpu(name: string): TargetId {
  const target = findModel(name)?.target ?? name.toLowerCase();
  if (TARGET_ID.test(target)) return parseTargetId(target);
  const models = GPU_MODELS.map(({ id }) => id).join(", ");
  throw new UserError(`--gpu: "${name}" is neither a gfx name, such as gfx942, nor one of ${models}`);
}

/** The sources and binaries among some files. */
class Inputs {
  readonly sources: SourceTree;
  readonly binaries = new Map<string, BinaryContents>();

  constructor(
    range: ReleaseSet,
    private readonly notes: string[],
  ) {
    this.sources = new SourceTree(range, (file) => readTextFile(file, MAX_SOURCE_BYTES));
  }

  /** A file that cannot be read ends the check only if the user named it. */
  add(file: FoundFile): void {
    try {
      this.read(file);
    } catch (error) {
      if (!(error instanceof UserError) && !(error as NodeJS.ErrnoException).syscall) throw error;
      const worded = error instanceof UserError && !(error instanceof FormatError);
      const message = worded ? error.message : `cannot read ${file.path}: ${systemReason(error)}`;
      if (file.named) throw new UserError(message);
      this.notes.push(message);
    }
  }

  private read({ path, named }: FoundFile): void {
    const isSource = SOURCE.test(path);
    const contents = isSource
      ? undefined
      : withFile(path, (file) => (isBinary(file) ? readBinary(file, path) : undefined));
    if (!contents) {
      if (!isSource && !named) return;
      if (!isSource && readTextFile(path, MAX_SOURCE_BYTES).includes("\0")) {
        throw new FormatError("it is neither source code nor an ELF file, archive or offload bundle");
      }
      this.sources.add(path);
    } else if (contents.deviceOnly && !named) {
      // Libraries keep one file for each GPU, so together they make one unit.
      const folder = dirname(path);
      const units = [[...(this.binaries.get(folder)?.units ?? []), ...contents.units].flat()];
      if (units[0].length > 0) this.binaries.set(folder, { ...contents, units });
    } else if (named || contents.units.length > 0 || contents.imports.size > 0 || contents.portable) {
      this.binaries.set(path, contents);
    }
  }
}

function advisories(usages: Usage[], range: ReleaseSet, gpus: string[]): Concern[] {
  const used = new Map<string, ReleaseSet>();
  for (const { name, releases } of usages) used.set(name, (used.get(name) ?? NO_RELEASE) | releases);
  const uses = (name: string, release: string): boolean => releaseNames(used.get(name) ?? NO_RELEASE).includes(release);
  const processors = gpus.length > 0 ? gpus.map((gpu) => gpu.split(":")[0]) : undefined;
  return adviceFor(uses, { releases: releaseNames(range), gpus: processors }).map((advice) => {
    const releases = releasesWhere(({ name }) => advice.releases.includes(name));
    const places = usages.filter((usage) => usage.name === advice.name && (usage.releases & releases) !== NO_RELEASE);
    const sites = places.map(({ site }, index) => (index > 0 ? { ...site, label: "also used" } : site));
    const finding = advisoryFinding(advice, sites.slice(0, MOST_ADVISORY_SITES));
    finding.notes?.push(`of the releases checked, this concerns ${describeReleases(releases)}.`);
    return { finding, releases, gpus: advice.advisory.gpus };
  });
}

/** Will these files, and those in these folders, work on these releases and GPUs? Rejects on a bad option or path. */
export async function compat(paths: readonly string[], options: CompatOptions = {}): Promise<CompatReport> {
  return checkCompat(paths, options, () => true);
}

/** A finding that `keep` turns down, such as a suppressed one, leaves no mark in the table. */
export async function checkCompat(
  paths: readonly string[],
  options: CompatOptions,
  keep: (finding: Finding) => boolean,
): Promise<CompatReport> {
  const notes: string[] = [];
  const range = parseRange(options.rocm ?? DEFAULT_RANGE, (text) => notes.push(text));
  const wanted = [...new Map(options.gpu?.map(parseGpu).map((gpu) => [formatTargetId(gpu), gpu]))];
  const inputs = new Inputs(range, notes);
  for (const file of walk(paths, (text) => notes.push(text))) inputs.add(file);
  const sources = inputs.sources.size;
  if (sources + inputs.binaries.size === 0) {
    throw new UserError(`found no C, C++ or HIP source and no HIP binary in ${paths.join(", ") || "no path"}`);
  }

  const { concerns, usages } = inputs.sources.check();
  const binaries = [...inputs.binaries].map(([path, contents]) => {
    const binary = summariseBinary(path, contents);
    notes.push(describeBinary(binary, contents));
    usages.push(...importUsages(binary, range));
    concerns.push(...missingImports(binary, range), ...wanted.flatMap(([, gpu]) => missingCode(path, contents, gpu)));
    if (wanted.length === 0) concerns.push(...missingArchives(path, contents));
    return binary;
  });
  const built = new Set(binaries.flatMap((binary) => binary.gpus.map((gpu) => gpu.split(":")[0])));
  const gpus = wanted.length > 0 ? wanted.map(([name]) => name) : [...built];
  // Sources can be built for any GPU, and generic code runs on several.
  const anyGpu = wanted.length === 0 && (sources > 0 || gpus.some((gpu) => gpu.endsWith("generic")));
  concerns.push(...advisories(usages, range, anyGpu ? [] : gpus));

  const counts = [
    sources > 0 && plural(sources, "source file"),
    binaries.length > 0 && plural(binaries.length, "binary file"),
  ];
  notes.push(`checked ${counts.filter(Boolean).join(" and ")} against ROCm ${describeReleases(range)}`);
  const sonames = binaries.flatMap(({ soname }) => soname ?? []);
  const kept = concerns.filter(({ finding }) => keep(finding));
  const matrix = buildMatrix(range, gpus.length > 0 ? gpus : [ANY_GPU], kept, sonames);
  return { version: 1, findings: kept.map(({ finding }) => finding), notes, sources, binaries, matrix };
}
