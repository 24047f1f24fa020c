// What `hipsan doctor PROGRAM` says of programs that would not run.
import { execFileSync } from "node:child_process";
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { examineProgram } from "../../src/host/doctor/program.ts";
import { type RunOptions, settingsOf } from "../../src/host/options.ts";
import { root } from "../support/compile.ts";
import { scratchFolder } from "../support/scratch.ts";
import { standIn } from "./programs.ts";

const folder = scratchFolder();
const demo = join(root, "examples/demo/demo");

const said = (path: string, options: RunOptions = {}) =>
  [...examineProgram(path, settingsOf(options))].map(({ state, text }) => `${state} ${text}`).join("\n");

function build(name: string, input: string, ...flags: string[]) {
  execFileSync("cc", ["-w", "-xc", "-", "-xnone", "-o", join(folder, name), ...flags], { input });
  return join(folder, name);
}

test("a program that would run gets its release and its GPU", () => {
  expect(said(demo, { rocm: "5.7" })).toMatch(/^ok .*\nok it runs as ROCm 5\.7.*\nok .* for mi300x \(gfx942\)\nok .*$/);
});

test("code for another GPU is missing", () => {
  expect(said(demo, { gpu: "w6800" })).toMatch(/^missing .*demo has no code for gfx1030/m);
});

test("calls that hipsan or the release lacks are named", () => {
  const source = "int main() { hipInit(); hipGraphicsGLRegisterBuffer(); hipStreamGetId(); }";
  const program = build("calls", source, standIn("libamdhip64.so.7"), "-Wl,--allow-shlib-undefined");
  const text = said(program, { rocm: "7.0" });
  expect(text).toMatch(/^warning .* imports 1 call that hipsan lacks: hipGraphicsGLRegisterBuffer$/m);
  expect(text).toMatch(/^warning .* imports hipStreamGetId, which does not exist in ROCm 7\.0/m);
  expect(text).not.toContain("missing");
});

test("a library that is gone, static linking, a script and a wrong name are each named", () => {
  const library = build("libgone.so", "int gone() {}", "-shared", "-Wl,-soname,libgone.so");
  const program = build("needs", "int main() { gone(); }", library);
  rmSync(library);
  expect(said(program)).toMatch(/^missing the library libgone\.so$/m);
  expect(said(build("static", "int main() {}", "-static"))).toMatch(/^missing dynamic linking/);
  writeFileSync(join(folder, "script"), "#!/bin/sh\n");
  expect(said(join(folder, "script"))).toMatch(/^warning .* was not examined$/);
  expect(said("no-such-program")).toMatch(/^missing .*no-such-program: no such file or directory$/);
});
