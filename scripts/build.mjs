// Builds dist/: the bundles, and the native libraries when their sources have changed.
import { chmodSync, existsSync, mkdirSync, readdirSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { fileURLToPath } from "node:url";
import { build } from "esbuild";
import { buildNative } from "./build-native.mjs";

const root = fileURLToPath(new URL("..", import.meta.url));
const dist = join(root, "dist");

const entries = { hipsan: "src/cli/main.ts", index: "src/index.ts", worker: "src/exec/worker.ts" };

async function buildBundles() {
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: Object.fromEntries(Object.entries(entries).filter(([, path]) => existsSync(join(root, path)))),
    outdir: dist,
    bundle: true,
    // A command's code is a chunk of its own, read only when it runs. All lie in dist/ itself, as import.meta.url tells.
    splitting: true,
    packages: "external",
    platform: "node",
    format: "esm",
    target: "node20",
    loader: { ".css": "text", ".tsv": "text" },
    write: false,
    logLevel: "warning",
  });
  // Renaming keeps a hipsan that is running from reading half a file.
  for (const { path, contents } of outputFiles) {
    writeFileSync(`${path}.partial`, contents);
    renameSync(`${path}.partial`, path);
  }
  const current = new Set(outputFiles.map(({ path }) => basename(path)));
  for (const name of readdirSync(dist)) {
    if (name.endsWith(".js") && !current.has(name)) rmSync(join(dist, name));
  }
  chmodSync(join(dist, "hipsan.js"), 0o755);
}

mkdirSync(dist, { recursive: true });
await Promise.all([buildBundles(), buildNative(join(dist, "native"))]);
