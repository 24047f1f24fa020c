// Lists the examples, or builds one and runs it under hipsan.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync } from "node:fs";
import { constants } from "node:os";
import { join, relative } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

/** @typedef {{ summary?: string, options?: Record<string, string>, arguments?: string[] }} Bug */
/** @typedef {{ summary: string, options: Record<string, string>, libraries?: string[], bugs: Record<string, Bug> }} Example */

const root = fileURLToPath(new URL("..", import.meta.url));
/** @type {Record<string, Example>} */
const examples = JSON.parse(readFileSync(join(root, "examples", "examples.json"), "utf8"));
const hipcc = join(root, "tools", "hipcc");
const USAGE = "npm run example -- NAME [--bug KIND] [--arch TARGET] [option of hipsan run...]";

/** @type {(message: string) => never} */
function fail(message) {
  console.error(`example: ${message}`);
  process.exit(125);
}

function list() {
  console.log(`Usage: ${USAGE}`);
  for (const [name, { summary, options, bugs }] of Object.entries(examples)) {
    console.log(`\n${name.padEnd(24)}${summary} (ROCm ${options.rocm})`);
    for (const [kind, bug] of Object.entries(bugs)) console.log(`  --bug ${kind.padEnd(16)}${bug.summary}`);
  }
}

/** @type {<T>(what: string, name: string, choices: Record<string, T>) => T} */
function choose(what, name, choices) {
  if (!Object.hasOwn(choices, name)) fail(`${what} one of ${Object.keys(choices).join(", ")}`);
  return choices[name];
}

/**
 * Takes --bug and --arch out of the arguments, and leaves the others for hipsan.
 * @type {(args: string[]) => { bug?: string, arch?: string, rest: string[] }}
 */
function splitArguments(args) {
  const options = /** @type {const} */ ({ bug: { type: "string" }, arch: { type: "string" } });
  const { values, tokens } = parseArgs({ args, options, strict: false, tokens: true });
  const own = tokens.filter((token) => token.kind === "option").filter(({ name }) => Object.hasOwn(options, name));
  const taken = own.flatMap(({ index, inlineValue }) => (inlineValue ? [index] : [index, index + 1]));
  return {
    bug: values.bug?.toString(),
    arch: values.arch?.toString(),
    rest: args.filter((_, index) => !taken.includes(index)),
  };
}

/**
 * Compiles the example unless a build of the same sources is there, and returns its path.
 * @type {(name: string, arch: string) => string}
 */
function build(name, arch) {
  const folder = join(root, "examples", name);
  const libraries = (examples[name].libraries ?? []).map((library) => `-l${library}`);
  const args = [arch, "-std=c++17", "-O2", "-g", "-Wall", join(folder, "main.hip"), ...libraries];
  const hash = createHash("sha256").update(args.join("\0")).update(readFileSync(hipcc));
  for (const sources of [folder, join(root, "examples", "common")]) {
    for (const file of readdirSync(sources)) hash.update(readFileSync(join(sources, file)));
  }
  const output = join(root, "build", "examples", hash.digest("hex").slice(0, 8));
  const program = join(output, name);
  if (existsSync(program)) return program;

  console.error(`Building examples/${name} for ${arch}`);
  mkdirSync(output, { recursive: true });
  const partial = `${program}.${process.pid}`;
  if (spawnSync(hipcc, [...args, "-o", partial], { stdio: ["ignore", 2, 2] }).status !== 0) fail("the build failed");
  renameSync(partial, program);
  return program;
}

/** @type {(name: string, args: string[]) => void} */
function run(name, args) {
  const example = choose(`${JSON.stringify(name)} is not`, name, examples);
  const { bug: kind, arch, rest } = splitArguments(args);
  const bug = kind === undefined ? { arguments: [] } : choose(`for ${name}, --bug takes`, kind, example.bugs);
  if (arch !== undefined && !/^gfx\w+$/.test(arch)) fail("--arch takes a target, such as gfx90a");

  const defaults = { ...example.options, ...(arch && { gpu: arch }), ...bug.options };
  /** @type {(option: string) => boolean} */
  const isGiven = (option) => rest.some((arg) => arg.split("=")[0] === `--${option}`);
  const options = Object.entries(defaults).flatMap(([option, value]) =>
    isGiven(option) ? [] : [`--${option}`, value],
  );
  const program = relative(".", build(name, arch ?? "gfx942"));
  const command = ["run", ...options, ...rest, "--", program, ...(bug.arguments ?? ["--bug", String(kind)])];

  console.error(`$ hipsan ${command.join(" ")}`);
  const hipsan = join(root, "dist", "hipsan.js");
  const { status, signal } = spawnSync(process.execPath, [hipsan, ...command], { stdio: "inherit" });
  process.exitCode = status ?? 128 + constants.signals[signal ?? "SIGKILL"];
}

const [name, ...args] = process.argv.slice(2);
if (name === undefined || name === "--help") list();
else run(name, args);
