// Builds dist/: the command, the API, the workers' code, and the native libraries when their sources have changed.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { buildNative } from "./build-native.mjs";
import { buildTypes } from "./build-types.mjs";

const root = fileURLToPath(new URL("..", import.meta.url));
const dist = join(root, "dist");

/** Every run needs these, and loading them from their own files takes longer than most kernels. */
const INLINED = ["commander", "@msgpack/msgpack", "fzstd"];

async function bundle(options) {
  const { outputFiles } = await build({
    absWorkingDir: root,
    outdir: dist,
    bundle: true,
    platform: "node",
    format: "esm",
    target: "node20",
    loader: { ".css": "text", ".tsv": "text" },
    write: false,
    logLevel: "warning",
    ...options,
  });
  return outputFiles.map(({ path, text }) => [basename(path), text]);
}

/** One function of `require` and its own URL. Each command's modules start only when it imports them. */
async function bundleCommand() {
  const { dependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
  const [[, text]] = await bundle({
    entryPoints: ["src/cli/main.ts"],
    format: "cjs",
    external: Object.keys(dependencies).filter((name) => !INLINED.includes(name)),
    define: { "import.meta.url": "bundleUrl" },
    supported: { "dynamic-import": false },
    banner: { js: "(function (require, bundleUrl) {" },
    footer: { js: "})" },
  });
  // One other character would make V8 widen the whole source.
  const ascii = text.replace(/[\x80-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return [`command-${createHash("sha256").update(text).digest("hex").slice(0, 12)}.js`, ascii];
}

const licences = () =>
  INLINED.map((name) => `${name}\n\n${readFileSync(join(root, "node_modules", name, "LICENSE"), "utf8")}`).join("\n");

/** Returns the path of the command's bundle. */
async function buildBundles() {
  const [command, modules] = await Promise.all([
    bundleCommand(),
    // Shared code is a chunk of its own. All lie in dist/ itself, as import.meta.url tells.
    bundle({
      entryPoints: { index: "src/index.ts", worker: "src/exec/worker.ts" },
      splitting: true,
      packages: "external",
    }),
  ]);
  const define = { COMMAND_BUNDLE: JSON.stringify(command[0]) };
  const start = await bundle({ entryPoints: { hipsan: "src/cli/start.ts" }, define });
  const files = new Map([command, ...modules, ...start, ["licences.txt", licences()]]);
  // Renaming keeps a hipsan that is running from reading half a file.
  for (const [name, text] of files) {
    const partial = join(dist, `${name}.${process.pid}`);
    writeFileSync(partial, text, { mode: text.startsWith("#!") ? 0o755 : 0o644 });
    renameSync(partial, join(dist, name));
  }
  for (const name of readdirSync(dist)) {
    if (/\.js(\.cache)?$/.test(name) && !files.has(name.replace(/\.cache$/, ""))) rmSync(join(dist, name));
  }
  return join(dist, command[0]);
}

/** If the demo cannot run here, the command is only slower to start. */
function saveBytecode(command) {
  if (existsSync(`${command}.cache`)) return;
  const args = [join(root, "scripts/save-bytecode.mjs"), command, "run", join(root, "examples/demo/demo")];
  // So that the compiler of hot code is saved too.
  const env = { ...process.env, HIPSAN_ALL_CODE_HOT: "1" };
  spawnSync(process.execPath, args, { env, stdio: "ignore", timeout: 30_000, killSignal: "SIGKILL" });
}

mkdirSync(dist, { recursive: true });
const [command] = await Promise.all([
  buildBundles(),
  buildNative(join(dist, "native")),
  buildTypes(root, join(dist, "types")),
]);
saveBytecode(command);
