import { join } from "node:path";
import { expect } from "vitest";
import { compile, root } from "../support/compile.ts";
import { type Ran, run, type Settings } from "../support/run.ts";

export const source = (name: string) => join(root, "tests", "machine", name);

export const compileModule = () =>
  compile(source("module.hip"), { flags: ["-O2", "-g", "--offload-device-only", "-c"] });

/** Gives a function that runs one scenario of a program: `scenario("name bug")`. */
export function scenariosOf(file: string, optimisation = "-O2", arch = "gfx942") {
  let program: Promise<string> | undefined;
  return async (words: string, options: string[] = [], settings: Settings = {}): Promise<Ran> => {
    program ??= compile(source(file), { arch, flags: [optimisation, "-g"] });
    return run([await program, ...words.split(" ")], { timeout: 100_000, ...settings, options });
  };
}

export function expectClean({ status, stdout, stderr, errors }: Ran): void {
  expect(errors, stderr).toEqual([]);
  expect([status, stdout.endsWith("finished\n")], stderr).toEqual([0, true]);
}
