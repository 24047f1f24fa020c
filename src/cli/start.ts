#!/usr/bin/env node
// What `hipsan`, and a worker, runs. It loads a bundle with its saved bytecode, which halves the start-up.
import { createRequire } from "node:module";

/** Named after its content, because V8 does not check that bytecode fits its source. */
declare const BUNDLE: string;

// Importing a built-in module loads all that it has; requiring one does not.
const require = createRequire(import.meta.url);
const fs: typeof import("node:fs") = require("node:fs");
const vm: typeof import("node:vm") = require("node:vm");

const filename = require.resolve(`./${BUNDLE}`);
// Another release of Node ignores it, as does one with other flags.
const cachedData = fs.existsSync(`${filename}.cache`) ? fs.readFileSync(`${filename}.cache`) : undefined;
new vm.Script(fs.readFileSync(filename, "utf8"), { filename, cachedData }).runInThisContext()(require, import.meta.url);
