// Runs the command's bundle once, and saves the bytecode of all that it used, for src/cli/start.ts to load.
//   node scripts/save-bytecode.mjs BUNDLE ARGUMENT...
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import v8 from "node:v8";
import { Script } from "node:vm";

const [filename] = process.argv.splice(2, 1);
const script = new Script(readFileSync(filename, "utf8"), { filename });

// V8 takes bytecode only under the flags that it was saved with, so the command's changes to them are undone first.
const { setFlagsFromString } = v8;
const changed = [];
v8.setFlagsFromString = (flag) => {
  // These only tune, and could not be undone.
  if (flag.includes("=")) return;
  changed.push(flag);
  setFlagsFromString(flag);
};

process.on("exit", () => {
  for (const flag of changed) setFlagsFromString(flag.replace(/^--(no-)?/, (_, no) => (no ? "--" : "--no-")));
  writeFileSync(`${filename}.${process.pid}`, script.createCachedData());
  renameSync(`${filename}.${process.pid}`, `${filename}.cache`);
});
script.runInThisContext()(createRequire(filename), pathToFileURL(filename).href);
