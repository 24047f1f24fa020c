// Which release of ROCm a process would run on without hipsan.
import { existsSync, readFileSync, realpathSync } from "node:fs";
import { dirname, join } from "node:path";
import { Elf } from "../code/elf.ts";
import { asBuffer, withFile } from "../code/source.ts";
import { pathIn } from "../hip/modules.ts";
import {
  findRelease,
  hipVersionOf,
  newestRelease,
  RELEASES,
  type Release,
  releaseBefore,
  releaseWithHip,
} from "../hip/releases.ts";
import type { Environment } from "../machine/device.ts";
import type { Process } from "../machine/process.ts";
import { inRocm } from "../os/executables.ts";
import { mappedFiles } from "../os/proc.ts";
import { NATIVE_FOLDER } from "../os/system.ts";

const SYSTEM_FOLDERS = ["/usr/lib/x86_64-linux-gnu", "/usr/lib64", "/usr/lib"];

/** Wheels hold no links, so their library's name has no version. A file near it does: ROCm's own, or PyTorch's. */
const VERSION_FILES: [path: string, pattern: RegExp][] = [
  ["../include/hip/hip_version.h", /MAJOR (\d+).*?MINOR (\d+).*?PATCH (\d+)/s],
  ["../version.py", /^hip\b.*?(\d+)\.(\d+)\.(\d+)/m],
];

interface Found {
  release: Release | undefined;
  /** As the installation or the compiler calls it, where hipsan does not list that. */
  unlisted?: string;
}

function byRocmVersion(version: string): Found {
  const release = findRelease(version);
  return release ? { release } : { release: releaseBefore(version), unlisted: `ROCm ${version}` };
}

/** The third number is a build's, except in AMD's own packages, where 7.2.70201 is ROCm 7.2.1. */
function byHipVersion([major, minor, third]: number[]): Found {
  if (Math.floor(third / 100) === major * 100 + minor) return byRocmVersion(`${major}.${minor}.${third % 100}`);
  const version = hipVersionOf(major, minor, third);
  const release = releaseWithHip(version);
  if (release) return { release };
  return { release: RELEASES.findLast(({ hipVersion }) => hipVersion < version), unlisted: `HIP ${major}.${minor}` };
}

function installedIn(folder: string, soname: number): Found | undefined {
  const library = [`libamdhip64.so.${soname}`, "libamdhip64.so"].map((name) => join(folder, name)).find(existsSync);
  if (!library) return undefined;
  const path = realpathSync(library);
  const beside = VERSION_FILES.map(([name, pattern]) => {
    const file = join(dirname(path), name);
    return existsSync(file) ? pattern.exec(readFileSync(file, "latin1")) : null;
  });
  const numbers = [/\.so\.(\d+)\.(\d+)\.(\d+)[^/]*$/.exec(path), ...beside].find(Boolean)?.slice(1).map(Number);
  return numbers?.[0] === soname ? byHipVersion(numbers) : undefined;
}

function readProgram(program: string): { searchPath: string[]; compilers: string } {
  try {
    const path = realpathSync(program);
    return withFile(path, (source) => {
      const elf = new Elf(source);
      const comment = elf.section(".comment");
      return {
        searchPath: elf.searchPath.map((folder) => folder.replace(/\$ORIGIN|\$\{ORIGIN\}/g, () => dirname(path))),
        compilers: comment ? asBuffer(source.read(comment.offset, comment.size)).toString("latin1") : "",
      };
    });
  } catch {
    // A program may be run without being readable.
    return { searchPath: [], compilers: "" };
  }
}

/** A program as the loader sees it. */
interface Loaded {
  program: string;
  libraries: string[];
  environment: Environment;
  /** Takes a path from the program's working folder. */
  resolve(path: string): string;
}

function find(soname: number, { program, libraries, environment, resolve }: Loaded): Found | undefined {
  const { searchPath, compilers } = readProgram(program);
  const loaded = libraries.flatMap((path) => (/\.so\b/.test(path) ? dirname(path) : []));
  const folders = [
    ...searchPath,
    ...(environment.LD_LIBRARY_PATH?.split(":") ?? []),
    ...loaded.filter((folder) => folder !== NATIVE_FOLDER && !SYSTEM_FOLDERS.includes(folder)),
    inRocm("lib", environment),
    ...SYSTEM_FOLDERS,
  ];
  for (const folder of new Set(folders)) {
    const found = installedIn(resolve(folder), soname);
    if (found) return found;
  }
  const builtWith = /AMD clang version .*? roc-(\d+\.\d+\.\d+)/.exec(compilers)?.[1];
  return builtWith ? byRocmVersion(builtWith) : undefined;
}

export const noteOnUnlisted = (unlisted: string, { name }: Release): string =>
  `hipsan does not know ${unlisted}, and behaves as ROCm ${name}`;

export function releaseFor(soname: number, loaded: Loaded): Found & { release: Release } {
  const { release, unlisted } = find(soname, loaded) ?? {};
  return release?.soname === soname ? { release, unlisted } : { release: newestRelease(soname) };
}

export function releaseInUse(process: Process, soname: number): Release {
  const { release, unlisted } = releaseFor(soname, {
    program: `/proc/${process.pid}/exe`,
    libraries: mappedFiles(process.pid).map(({ path }) => path),
    environment: process.environment,
    resolve: (path) => pathIn(process, path),
  });
  if (unlisted) process.machine.options.onNote?.(noteOnUnlisted(unlisted, release));
  return release;
}
