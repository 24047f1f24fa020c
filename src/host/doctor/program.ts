// What would stop one program under `hipsan run`, told from its files without running it.
import { spawnSync } from "node:child_process";
import { existsSync, realpathSync, statSync } from "node:fs";
import { basename, join, resolve } from "node:path";
import { plural } from "../../base/text.ts";
import { Elf, isElf } from "../../code/elf.ts";
import { FormatError, withFile } from "../../code/source.ts";
import { formatTargetId } from "../../code/target-id.ts";
import { missingArchives, missingCode, missingImports, summariseBinary } from "../../compat/binaries.ts";
import { type BinaryContents, readBinary } from "../../compat/read-binary.ts";
import { releasesWhere } from "../../compat/release-set.ts";
import type { Concern } from "../../compat/usage.ts";
import { EXPORTS, HIP_ABIS, handlerName, isInHip, LOCAL_EXPORTS } from "../../hip/abi/exports.ts";
import { CALLS } from "../../hip/table.ts";
import { deviceTarget, GPU_MODELS, modelFor } from "../../machine/models.ts";
import { pathFolders } from "../../os/executables.ts";
import { NATIVE_FOLDER, nativeFile } from "../../os/system.ts";
import { systemReason } from "../../os/text-file.ts";
import type { Settings } from "../options.ts";
import { noteOnUnlisted, releaseFor } from "../release-in-use.ts";
import { type Examination, missing, ok, warning } from "./examination.ts";

const EM_X86_64 = 62;
const SET_ID_BITS = 0o6000;

/** A file of the program's that has GPU code or calls HIP. */
interface Part extends BinaryContents {
  path: string;
}

/** As a shell finds it, or else in the working folder, where a library would be. */
function locate(name: string): string {
  const folders = name.includes("/") ? [] : pathFolders();
  return folders.map((folder) => join(folder, name)).find(existsSync) ?? resolve(name);
}

function unfitness(path: string): Examination | undefined {
  const { mode, uid, gid } = statSync(path);
  if (mode & SET_ID_BITS && (uid !== process.geteuid?.() || gid !== process.getegid?.())) {
    return missing(`leave to enter ${path}, which is set-user-ID or set-group-ID`, "Run a copy without those bits.");
  }
  return withFile(path, (source) => {
    if (!isElf(source)) {
      const remedy = "hipsan runs scripts and all that they start. Name one of those programs, or a library, here.";
      return warning(`${path} is no program or library, so it was not examined`, remedy);
    }
    const elf = new Elf(source);
    if (elf.machine !== EM_X86_64) return missing(`a program for x86-64: ${path} is for another processor`);
    if (elf.needed.length > 0) return undefined;
    return missing(`dynamic linking: ${path} is static, so hipsan cannot replace its runtime`, "Link libamdhip64.so.");
  });
}

/** Asks the loader, which is sent to the stand-ins as in a run. */
function loadedBy(path: string): { libraries: string[]; results: Examination[] } {
  const env = {
    ...process.env,
    LD_AUDIT: nativeFile("libhipsan-audit.so"),
    HIPSAN_LIBRARIES: NATIVE_FOLDER,
    LC_ALL: "C",
  };
  const { stdout, stderr, error } = spawnSync("ldd", [path], { env, encoding: "utf8" });
  if (error) return { libraries: [], results: [warning("its libraries were not examined, since there is no ldd")] };
  const libraries = [...stdout.matchAll(/^\t(?:\S+ => )?(\/.*) \(0x\w+\)$/gm)].map(([, library]) => library);
  const absent = new Set([...stdout.matchAll(/^\t(\S+) => not found$/gm)].map(([, name]) => name));
  const versions = [...`${stdout}${stderr}`.matchAll(/([^/]+): version `(.*)' not found \(required by (.*)\)/g)];
  const results = [
    ...[...absent].map((name) => missing(`the library ${name}`, "Install it, or add its folder to LD_LIBRARY_PATH.")),
    ...versions.map(([, library, version, user]) => missing(`version ${version} of ${library}, which ${user} needs`)),
  ];
  return {
    libraries: libraries.filter((library) => !library.startsWith(`${NATIVE_FOLDER}/`)),
    results: results.length > 0 ? results : [ok(`the loader finds all that ${basename(path)} links`)],
  };
}

const sentence = (text: string): string => text[0].toUpperCase() + text.slice(1);

/** A library's code is needed only if the program calls it. */
function resultOf({ finding }: Concern, isNeeded: boolean): Examination {
  const { severity, message, notes = [], help } = finding;
  const remedy = [...notes, ...(help ? [help] : [])].map(sentence).join(" ");
  return (isNeeded && severity === "error" ? missing : warning)(message, remedy);
}

function* examineRelease(path: string, libraries: string[], parts: Part[], settings: Settings): Generator<Examination> {
  const sonames = [...new Set(parts.flatMap(({ soname }) => soname ?? []))];
  if (sonames.length > 1) {
    yield warning(`its files link libamdhip64.so.${sonames.join(" and .")}`, "On ROCm those are separate runtimes.");
  }
  const soname = sonames[0] ?? Math.max(...HIP_ABIS);
  const { release, unlisted } = settings.release
    ? { release: settings.release, unlisted: undefined }
    : releaseFor(soname, { program: path, libraries, environment: process.env, resolve });
  yield unlisted ? warning(noteOnUnlisted(unlisted, release)) : ok(`it runs as ROCm ${release.name}`);
  const only = releasesWhere((it) => it === release);
  for (const part of parts) {
    for (const concern of missingImports(summariseBinary(part.path, part), only)) yield resultOf(concern, false);
  }
}

function* examineCode(path: string, parts: Part[], { machine }: Settings): Generator<Examination> {
  const units = parts.flatMap((part) => part.units);
  const withCode = parts.filter((part) => part.units.length > 0 || part.portable);
  if (withCode.length === 0) return yield ok("it links no GPU code, and may load or compile some as it runs");
  const model = machine.model ?? modelFor(units);
  const targets = [...new Set(units.flat().map(formatTargetId))].join(", ");
  if (!model && targets) {
    const known = [...new Set(GPU_MODELS.map(({ target }) => target))].join(", ");
    return yield missing(`a GPU model for its code, which is for ${targets}`, `Build it for one of ${known}.`);
  }
  const { id, target } = model ?? GPU_MODELS[0];
  const gpu = deviceTarget(model ?? GPU_MODELS[0], process.env.HSA_XNACK === "1");
  for (const part of withCode) {
    const isNeeded = part.path === path || withCode.length === 1;
    const archives = missingArchives(part.path, part);
    const concerns = archives.length > 0 ? archives : missingCode(part.path, part, gpu);
    yield* concerns.map((concern) => resultOf(concern, isNeeded));
    if (part.portable) yield warning(`${part.path} has SPIR-V, which hipsan cannot run`, `Build it for ${target}.`);
    else if (concerns.length === 0) yield ok(`${part.path} has code for ${id} (${target})`);
  }
}

function* examineCalls(parts: Part[]): Generator<Examination> {
  const isImplemented = (name: string): boolean => LOCAL_EXPORTS.has(name) || Object.hasOwn(CALLS, handlerName(name));
  // Other libraries, such as hiprtc and hipBLAS, have names of the same form.
  const ours = new Set(EXPORTS.filter((entry) => HIP_ABIS.some((abi) => isInHip(entry, abi))).map(({ name }) => name));
  const gaps = parts.flatMap(({ path, imports }) => {
    const names = [...imports].filter((name) => ours.has(name) && !isImplemented(name)).map(handlerName);
    const text = `${path} imports ${plural(names.length, "call")} that hipsan lacks: ${names.sort().join(", ")}`;
    return names.length > 0 ? warning(text, "A run ends with `unsupported` if it makes one of them.") : [];
  });
  yield* gaps.length > 0 ? gaps : [ok("hipsan implements every HIP call that it imports")];
}

export function* examineProgram(name: string, settings: Settings): Generator<Examination> {
  let reading = locate(name);
  try {
    const path = realpathSync(reading);
    const unfit = unfitness(path);
    if (unfit) return yield unfit;
    const { libraries, results } = loadedBy(path);
    yield* results;
    const parts = [path, ...libraries].flatMap((file): Part[] => {
      reading = file;
      const contents = withFile(file, (source) => readBinary(source, file));
      return contents.soname || contents.units.length + contents.imports.size > 0 ? [{ ...contents, path: file }] : [];
    });
    if (parts.length === 0) {
      return yield warning(`${path} does not link HIP`, "If it loads a library that does, name that library here.");
    }
    yield* examineRelease(path, libraries, parts, settings);
    yield* examineCode(path, parts, settings);
    yield* examineCalls(parts);
  } catch (error) {
    if (!(error instanceof FormatError) && !(error as NodeJS.ErrnoException).syscall) throw error;
    yield missing(`${reading}: ${systemReason(error)}`);
  }
}
