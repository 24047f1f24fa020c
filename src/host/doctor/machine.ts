// What a run needs from the machine, and how to get what is lacking. The last word goes to a real run of the demo.

import { spawnSync } from "node:child_process";
import { accessSync, constants, existsSync } from "node:fs";
import { join } from "node:path";
import { orElse } from "../../base/or-else.ts";
import { findLineTool } from "../../code/line-tool.ts";
import { addressLimit } from "../../exec/address-limit.ts";
import { inRocm, pathFolders } from "../../os/executables.ts";
import { readProc } from "../../os/proc.ts";
import { NATIVE_FOLDER, system } from "../../os/system.ts";
import { EXIT_FINDINGS } from "../../report/exit-status.ts";
import { type Examination, missing, ok, optional } from "./examination.ts";

const NATIVE_FILES = ["hipsan-supervisor", "libhipsan-audit.so", "libhipsan-client.so", "libhipsan-system.so"];
const DEMO = join(NATIVE_FOLDER, "..", "..", "examples", "demo", "demo");
const TRIAL_SECONDS = 120;

const setting = (name: string): string => readProc(`sys/${name}`).trim();

const isExecutable = (path: string): boolean => orElse(false, () => accessSync(path, constants.X_OK) === undefined);

function platform(): Examination {
  const name = `Node ${process.versions.node} on ${process.platform} ${process.arch}`;
  if (Number.parseInt(process.versions.node, 10) < 20) return missing(name, "Install Node 20 or later.");
  if (process.platform !== "linux" || process.arch !== "x64") return missing(name, "Use Linux on x86-64.");
  const { header } = process.report.getReport() as { header: { glibcVersionRuntime?: string } };
  if (header.glibcVersionRuntime) return ok(`${name}, glibc ${header.glibcVersionRuntime}`);
  return missing(`${name}, without glibc`, "Use a distribution with glibc, as ROCm's programs do.");
}

function nativeLibraries(): Examination {
  const absent = NATIVE_FILES.filter((name) => !existsSync(join(NATIVE_FOLDER, name)));
  if (absent.length > 0) {
    const remedy = "In a clone, install a C compiler and run `npm run build`. Otherwise install hipsan again.";
    return missing(`${absent.join(", ")} in ${NATIVE_FOLDER}`, remedy);
  }
  if (!isExecutable(join(NATIVE_FOLDER, "hipsan-supervisor"))) {
    const remedy = "Run `chmod +x` on it, or install hipsan on a file system that is not mounted noexec.";
    return missing(`leave to run ${NATIVE_FOLDER}/hipsan-supervisor`, remedy);
  }
  try {
    system();
    return ok(`native libraries in ${NATIVE_FOLDER}`);
  } catch (error) {
    const [reason] = (error as Error).message.split("\n");
    const remedy = "Install hipsan again, with optional dependencies, from a package that was built on this system.";
    return missing(`native libraries that load: ${reason}`, remedy);
  }
}

function accessToPrograms(): Examination {
  const scope = Number(setting("kernel/yama/ptrace_scope"));
  if (scope < 2 || (scope === 2 && process.getuid?.() === 0)) return ok("leave to read a program's memory");
  const remedy = "Run `sudo sysctl kernel.yama.ptrace_scope=1`. From 3, that takes a restart.";
  return missing(`leave to read a program's memory: kernel.yama.ptrace_scope is ${scope}`, remedy);
}

function addressSpace(): Examination {
  const limit = addressLimit();
  const why = "hipsan reserves many gigabytes that it never touches.";
  if (setting("vm/overcommit_memory") === "2") {
    return optional("overcommitted memory", `${why} If the trial fails, run \`sudo sysctl vm.overcommit_memory=0\`.`);
  }
  if (limit === undefined) return ok("no limit on address space");
  const text = `unlimited address space: the limit is ${(limit / 2 ** 30).toFixed(1)} GiB`;
  return optional(text, `${why} If the trial fails, run \`ulimit -v unlimited\`.`);
}

function lineTool(): Examination {
  const tool = findLineTool();
  if (tool && spawnSync(tool, ["--version"]).status === 0) return ok(`source lines from ${tool}`);
  return optional(
    tool ? `source lines: ${tool} does not run` : "source lines: there is no llvm-symbolizer or addr2line",
    "Findings will give functions and offsets. Install llvm or binutils, or name the tool in HIPSAN_SYMBOLIZER.",
  );
}

function compiler(): Examination {
  const folders = [...pathFolders(), inRocm("bin")];
  const names = ["hipcc", "amdclang++"];
  const found = names.flatMap((name) => folders.map((folder) => join(folder, name))).find(isExecutable);
  if (found) return ok(`a HIP compiler: ${found}`);
  return optional("a HIP compiler", "Programs built elsewhere run without one. ROCm and Debian both package hipcc.");
}

function trial(command: string): Examination {
  const { status, signal, stderr, error } = spawnSync(process.execPath, [command, "run", "--", DEMO, "--bug"], {
    encoding: "utf8",
    env: { ...process.env, NO_COLOR: "1", HIP_VISIBLE_DEVICES: "0,1", ROCR_VISIBLE_DEVICES: "0,1" },
    timeout: TRIAL_SECONDS * 1000,
    killSignal: "SIGKILL",
  });
  if (status === EXIT_FINDINGS && stderr.includes("error[wrong-device]")) {
    return ok("a trial run on two virtual GPUs found the demo's bug");
  }
  const reason = error?.message ?? (stderr.trim().split("\n")[0] || `it ended with ${signal ?? `status ${status}`}`);
  return missing(`a trial run: ${reason}`, `To see all of its output, run \`hipsan run -- ${DEMO} --bug\`.`);
}

/** `command` is the file that runs hipsan. The trial is left out when it is bound to fail. */
export function* examine(command: string): Generator<Examination> {
  const results = [platform, nativeLibraries, accessToPrograms, addressSpace, lineTool, compiler].map((ask) => ask());
  yield* results;
  if (results.every(({ state }) => state !== "missing")) yield trial(command);
}
