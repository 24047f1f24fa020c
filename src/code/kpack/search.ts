// Where a binary's archives are: the paths in its reference, and the variables of AMD's loader.
import { existsSync, readdirSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { readExactly, withFile } from "../source.ts";
import { parseTargetId, type TargetId } from "../target-id.ts";
import { Fields } from "./fields.ts";

export const PLACEHOLDER = "@GFXARCH@";

export interface Surroundings {
  /** The binary's own path, without links. */
  binary: string;
  environment: Readonly<Record<string, string | undefined>>;
  workingFolder: string;
}

export interface ArchivePath {
  path: string;
  /** The loader opens it only on a GPU that suits this. */
  only?: TargetId;
}

export const isDisabled = ({ environment }: Surroundings): boolean =>
  /^[^0]/.test(environment.ROCM_KPACK_DISABLE ?? "");

/** Archives, manifests and patterns, in the loader's order. */
export function searchPaths(recorded: string[], { binary, environment, workingFolder }: Surroundings): string[] {
  const listed = (variable: string): string[] =>
    (environment[variable] ?? "").split(":").flatMap((path) => (path ? resolve(workingFolder, path) : []));
  const overriding = listed("ROCM_KPACK_PATH");
  if (overriding.length > 0) return overriding;
  return [...listed("ROCM_KPACK_PATH_PREFIX"), ...recorded.map((path) => resolve(dirname(binary), path))];
}

/** The GPU is not chosen yet, so the folder says which targets a pattern can stand for. */
function matching(pattern: string): ArchivePath[] {
  const at = pattern.indexOf(PLACEHOLDER);
  const [before, after] = [pattern.slice(0, at), pattern.slice(at + PLACEHOLDER.length)];
  const folder = dirname(`${before}x`);
  const [start, [end]] = [basename(`${before}x`).slice(0, -1), after.split("/")];
  return (existsSync(folder) ? readdirSync(folder) : [])
    .filter((name) => name.startsWith(`${start}gfx`) && name.endsWith(end))
    .map((name) => name.slice(start.length, name.length - end.length))
    .map((target) => ({ path: before + target + after, only: parseTargetId(target) }));
}

function listedIn(manifest: string): ArchivePath[] {
  const bytes = withFile(manifest, (file) => readExactly(file, 0, file.size, "the manifest"));
  const files = Fields.decode(bytes, "the manifest").map("kpack_files");
  return files.keys.map((target) => ({
    path: join(dirname(manifest), files.map(target).text("file")),
    only: parseTargetId(target),
  }));
}

/** The archives that one search path names, which need not exist. */
export function archivesAt(path: string): ArchivePath[] {
  if (path.includes(PLACEHOLDER)) return matching(path);
  return path.endsWith(".kpm") && existsSync(path) ? listedIn(path) : [{ path }];
}

/** What AMD calls the package that installs an archive for one GPU. */
export function usualPackage(archive: string, processor: string): string {
  const [, project] = /\/(?:site|dist)-packages\/([^/]+)\//.exec(archive) ?? [];
  if (project?.startsWith("_rocm_sdk")) return `the Python package rocm-sdk-device-${processor}`;
  if (project) return `the Python package amd-${project}-device-${processor}`;
  return `the ${processor} device package of the release that the binary came with`;
}
