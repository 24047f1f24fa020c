// The programs that this folder's tests run.
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { compile, root } from "../support/compile.ts";

export const here = (name: string) => join(import.meta.dirname, name);

export const MPI_ENVIRONMENT = {
  OMPI_ALLOW_RUN_AS_ROOT: "1",
  OMPI_ALLOW_RUN_AS_ROOT_CONFIRM: "1",
  OMPI_MCA_rmaps_base_oversubscribe: "1",
};

/** `runtime` is what to link for HIP. */
async function scenarioLibrary(folder: string, runtime = ["-lamdhip64"]) {
  const object = await compile(here("scenarios.hip"), { flags: ["-O1", "-g", "-c", "-fPIC"] });
  const library = join(folder, "libscenarios.so");
  execFileSync("c++", ["-shared", object, "-o", library, ...runtime, "-pthread"]);
  return library;
}

export function ranksProgram() {
  const mpi = execFileSync("mpicc", ["--showme"], { encoding: "utf8" }).trim().split(" ").slice(1);
  return compile(here("ranks.hip"), { flags: ["-O1", "-g", ...mpi] });
}

/** Compiles host code alone, and returns `output`. */
export function cc(source: string, output: string, ...flags: string[]) {
  execFileSync("cc", ["-g", here(source), "-o", output, ...flags]);
  return output;
}

/** A program that runs the scenarios that its arguments name. */
export const scenarioProgram = async (folder: string, runtime?: string[]) =>
  cc(
    "project/launcher.c",
    join(folder, "scenarios"),
    await scenarioLibrary(folder, runtime),
    "-Wl,--allow-shlib-undefined",
  );

/** Functions, such as "hipMalloc@@hip_4.2". */
export function exportsOf(library: string): string[] {
  const listing = execFileSync("nm", ["--dynamic", "--defined-only", library], { encoding: "utf8" });
  return [...listing.matchAll(/ [TW] (\S+)/g)].map(([, symbol]) => symbol);
}

export const standIn = (soname: string) => join(root, "dist", "native", soname);

/** What a real library exports and its stand-in does not. */
export function missingExports(folder: string, soname: string): string[] {
  const real = exportsOf(join(folder, soname));
  if (real.length < 100) throw new Error(`${soname} in ${folder} is not the real library`);
  const ours = new Set(exportsOf(standIn(soname)));
  return real.filter((symbol) => !ours.has(symbol));
}

/** The number of the line that ends in this comment. */
export const lineOf = (source: string, comment: string) =>
  readFileSync(here(source), "utf8")
    .split("\n")
    .findIndex((line) => line.endsWith(`// ${comment}`)) + 1;

/** The live processes whose command line holds this text, such as a scratch folder's name. */
export function processesWith(text: string): number[] {
  const has = (pid: string) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, "latin1").includes(text);
    } catch {
      return false;
    }
  };
  return readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name) && has(name))
    .map(Number);
}
