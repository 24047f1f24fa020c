// Runs the command's bundle once, and saves the bytecode of all that it used, and of all the workers' bundle, for
// src/cli/start.ts to load.
//   node scripts/save-bytecode.mjs COMMAND_BUNDLE WORKER_BUNDLE ARGUMENT...
import { readFileSync, renameSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { pathToFileURL } from "node:url";
import v8 from "node:v8";
import { Script } from "node:vm";

const [commandPath, workerPath] = process.argv.splice(2, 2);
/** @type {(filename: string) => Script} */
const compile = (filename) => new Script(readFileSync(filename, "utf8"), { filename });
const command = compile(commandPath);

/** @type {(script: Script, path: string) => void} */
function save(script, path) {
  writeFileSync(`${path}.${process.pid}`, script.createCachedData());
  renameSync(`${path}.${process.pid}`, `${path}.cache`);
}

// V8 takes bytecode only under the flags that it was saved with. The command is loaded before it changes them, and its
// workers after. A flag with a value cannot be undone, but only tunes, so it waits.
const { setFlagsFromString } = v8;
/** @type {string[]} */
const flags = [];
/** @type {(flag: string) => boolean} */
const isSwitch = (flag) => !flag.includes("=");
v8.setFlagsFromString = (flag) => {
  flags.push(flag);
  if (isSwitch(flag)) setFlagsFromString(flag);
};

process.on("exit", () => {
  for (const flag of flags.filter(isSwitch))
    setFlagsFromString(flag.replace(/^--(no-)?/, (_, no) => (no ? "--" : "--no-")));
  save(command, commandPath);
  for (const flag of [...flags, "--no-lazy"]) setFlagsFromString(flag);
  const worker = compile(workerPath);
  setFlagsFromString("--lazy");
  save(worker, workerPath);
});
command.runInThisContext()(createRequire(commandPath), pathToFileURL(commandPath).href);
