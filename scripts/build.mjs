// Builds dist/: the command, the API, the workers' code, and the native libraries when their sources have changed.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { buildNative } from "./build-native.mjs";
import { buildTypes } from "./build-types.mjs";

/** @typedef {[name: string, text: string]} Output */

const root = fileURLToPath(new URL("..", import.meta.url));
const dist = join(root, "dist");

/** Every run needs these, and loading them from their own files takes longer than most kernels. */
const INLINED = ["commander", "@msgpack/msgpack", "@exodus/bytes"];

/** @type {(options: import("esbuild").BuildOptions) => Promise<Output[]>} */
async function bundle(options) {
  const { outputFiles } = await build({
    absWorkingDir: root,
    outdir: dist,
    bundle: true,
    platform: "node",
    format: "esm",
    target: "node20",
    loader: { ".css": "text", ".tsv": "text" },
    logLevel: "warning",
    ...options,
    write: false,
  });
  return outputFiles.map(({ path, text }) => [basename(path), text]);
}

/**
 * One function of `require` and its own URL. Each command's modules start only when it imports them.
 * @type {(name: string, entry: string) => Promise<Output>}
 */
async function bundleScript(name, entry) {
  const { dependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const [[, text]] = await bundle({
    entryPoints: [entry],
    format: "cjs",
    external: Object.keys(dependencies).filter((dependency) => !INLINED.includes(dependency)),
    define: { "import.meta.url": "bundleUrl" },
    supported: { "dynamic-import": false },
    banner: { js: "(function (require, bundleUrl) {" },
    footer: { js: "})" },
  });
  // One other character would make V8 widen the whole source.
  const ascii = text.replace(/[\x80-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return [`${name}-${createHash("sha256").update(text).digest("hex").slice(0, 12)}.js`, ascii];
}

const licences = () =>
  INLINED.map((name) => `${name}\n\n${readFileSync(join(root, "node_modules", name, "LICENSE"), "utf8")}`).join("\n");

/**
 * A bundle, and the file that starts it.
 * @type {(name: string, entry: string, starter: string) => Promise<Output[]>}
 */
async function bundleProgram(name, entry, starter) {
  const script = await bundleScript(name, entry);
  const define = { BUNDLE: JSON.stringify(script[0]) };
  return [script, ...(await bundle({ entryPoints: { [starter]: "src/cli/start.ts" }, define }))];
}

/** Returns the paths of the command's bundle and of the workers'. */
async function buildBundles() {
  // All lie in dist/ itself, as import.meta.url tells.
  const [command, worker, api] = await Promise.all([
    bundleProgram("command", "src/cli/main.ts", "hipsan"),
    bundleProgram("worker", "src/checks/worker.ts", "worker"),
    bundle({ entryPoints: { index: "src/index.ts" }, packages: "external" }),
  ]);
  const files = new Map([...command, ...worker, ...api, ["licences.txt", licences()]]);
  // Renaming keeps a hipsan that is running from reading half a file.
  for (const [name, text] of files) {
    const partial = join(dist, `${name}.${process.pid}`);
    writeFileSync(partial, text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
    renameSync(partial, join(dist, name));
  }
  for (const name of readdirSync(dist)) {
    if (/\.js(\.cache)?$/.test(name) && !files.has(name.replace(/\.cache$/, ""))) rmSync(join(dist, name));
  }
  return [command, worker].map(([[name]]) => join(dist, name));
}

/**
 * If the demo cannot run here, the command is only slower to start.
 * @type {(bundles: string[]) => void}
 */
function saveBytecode(bundles) {
  if (bundles.every((path) => existsSync(`${path}.cache`))) return;
  const args = [join(root, "scripts/save-bytecode.mjs"), ...bundles, "run", join(root, "examples/demo/demo")];
  // With no cache on disk, the demo goes through all of the compiler.
  const env = { ...process.env, XDG_CACHE_HOME: "/dev/null" };
  spawnSync(process.execPath, args, { env, stdio: "ignore", timeout: 30_000, killSignal: "SIGKILL" });
}

mkdirSync(dist, { recursive: true });
const [bundles] = await Promise.all([
  buildBundles(),
  buildNative(join(dist, "native")),
  buildTypes(root, join(dist, "types")),
]);
saveBytecode(bundles);
