#!/usr/bin/env node
// The file that `hipsan` runs. It loads the command with the bytecode that the build saved, which halves the start-up.
import { createRequire } from "node:module";

/** The bundle of main.ts, named after its content, because V8 does not check that bytecode fits its source. */
declare const COMMAND_BUNDLE: string;

// Importing a built-in module loads all that it has; requiring one does not.
const require = createRequire(import.meta.url);
const fs: typeof import("node:fs") = require("node:fs");
const vm: typeof import("node:vm") = require("node:vm");

const filename = require.resolve(`./${COMMAND_BUNDLE}`);
// Another release of Node ignores it.
const cachedData = fs.existsSync(`${filename}.cache`) ? fs.readFileSync(`${filename}.cache`) : undefined;
new vm.Script(fs.readFileSync(filename, "utf8"), { filename, cachedData }).runInThisContext()(require, import.meta.url);
