// Each *.hip file here says in its first comments what hipsan must make of it. A faulty one marks its offending line
// with "// here", and is correct when built with -DFIXED.
import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { expect } from "vitest";
import { compile, root } from "../support/compile.ts";
import { HOT, run } from "../support/run.ts";

const folder = join(root, "tests", "cases");

export const CASES = readdirSync(folder)
  .filter((name) => name.endsWith(".hip"))
  .map((name) => basename(name, ".hip"));

const sourceOf = (name: string) => readFileSync(join(folder, `${name}.hip`), "utf8");

export const optionsOf = (name: string) => /^\/\/ options: (.+)/m.exec(sourceOf(name))?.[1].trim().split(/\s+/) ?? [];

export const suits = (name: string, arch: string) =>
  arch.startsWith("gfx9") || !/^\/\/ needs: wave64/m.test(sourceOf(name));

export async function checkCase(name: string, arch: string, level: string) {
  const source = sourceOf(name);
  const kinds = /^\/\/ expect: (\S+)/m.exec(source)?.[1].split("|") ?? [];
  const options = ["--check", "all", ...optionsOf(name)];
  // Cases are too short for their code to become hot by itself.
  const env = arch === "gfx950" ? HOT : undefined;
  const runWith = async (defines: string[]) =>
    run([await compile(join(folder, `${name}.hip`), { arch, flags: [level, "-g", ...defines] })], { options, env });

  if (kinds[0] !== "clean") {
    const { status, errors, stderr } = await runWith([]);
    expect(kinds, stderr).toContain(errors[0]?.kind);
    const line = source.split("\n").findIndex((row) => row.endsWith("// here")) + 1;
    // Either side of a race or a deadlock may be the marked one.
    const sites = /race|deadlock/.test(kinds.join()) ? errors[0].sites : errors[0].sites.slice(0, 1);
    const places = sites.flatMap(({ frames }) => frames.map((frame) => `${basename(frame.file ?? "")}:${frame.line}`));
    expect(places, stderr).toContain(`${name}.hip:${line}`);
    expect(status).toBe(66);
  }
  const { status, errors, stderr } = await runWith(kinds[0] === "clean" ? [] : ["-DFIXED"]);
  expect({ status, errors }, stderr).toEqual({ status: 0, errors: [] });
}
