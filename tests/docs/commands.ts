// Sorts the commands that the manual shows by what runs them. Any that is not named here runs in `npm test`.
import { copyFileSync, existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { dmesgBlock, overrun } from "../explain/samples.ts";
import { root } from "../support/compile.ts";
import { scriptsOn } from "../support/docs.ts";

export const PAGES = [
  "README.md",
  ...readdirSync(join(root, "docs")).map((name) => `docs/${name}`),
  ...readdirSync(join(root, "examples")).map((name) => `examples/${name}/README.md`),
].filter((page) => page.endsWith(".md") && existsSync(join(root, page)));

/** tests/host/manual.test.ts runs these, in a project with tests of its own. */
const PAGES_OF_THE_HOST = ["docs/commands.md", "docs/ci.md"];

export const NOT_RUN_HERE: [line: RegExp, reason: string][] = [
  [/^npm (start|ci|install)\b/, "npm run test:install runs it"],
  [/^(\w+=\S+ )*npm (test|run (test|bench))\b/, "it is a suite of tests or benchmarks itself"],
  [/^npm run generate:names /, "it needs the headers of every ROCm release"],
  [/^sudo dmesg /, "it needs root and AMD's driver; a sample stands in for its output"],
  [/^AMD_LOG_LEVEL=3 \.\/solver /, "it needs an AMD GPU; a sample stands in for its output"],
];

const SLOW = /^(npm run example|hipcc )/m;

export const SHOWN = PAGES.filter((page) => !PAGES_OF_THE_HOST.includes(page)).flatMap((page) =>
  scriptsOn(page).map((script) => ({ page, lines: script.trimEnd().split("\n") })),
);

/** One line at a time, since a finding's exit status would stop a script. */
const runnable = SHOWN.flatMap(({ page, lines }) =>
  lines.filter((line) => !NOT_RUN_HERE.some(([pattern]) => pattern.test(line))).map((line) => ({ page, line })),
);

export const QUICK_COMMANDS = runnable.filter(({ line }) => !SLOW.test(line) && !line.includes("&& hipsan"));
export const SLOW_COMMANDS = runnable.filter((command) => !QUICK_COMMANDS.includes(command));

/** The files that the commands name. */
export function furnish(folder: string): void {
  for (const name of ["app", "solver"]) copyFileSync(join(root, "examples/demo/demo"), join(folder, name));
  copyFileSync(join(root, "examples/demo/demo.hip"), join(folder, "app.hip"));
  writeFileSync(join(folder, "solver.log"), overrun().join("\n"));
  writeFileSync(join(folder, "dmesg.log"), dmesgBlock().join("\n"));
  mkdirSync(join(folder, "src"));
  writeFileSync(join(folder, "src/window.cpp"), "prop.type = hipMemAllocationTypeUncached;\n");
}
