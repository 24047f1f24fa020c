// Vitest's global set-up: tests run the built command, or a build of their own that they can tune.
import { execFileSync } from "node:child_process";
import { existsSync, readdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { root } from "./compile.ts";

export default function build() {
  execFileSync(process.execPath, [join(root, "scripts", "build.mjs")], { stdio: "inherit" });
  const [dist, outdir] = [join(root, "dist"), join(root, "build", "tuned")];
  buildSync({
    entryPoints: ["hipsan", "worker"].map((name) => join(root, "tests", "support", "tuned", `${name}.ts`)),
    outdir,
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
    logLevel: "warning",
  });
  for (const name of readdirSync(dist)) {
    if (!name.includes(".js") && !existsSync(join(outdir, name))) symlinkSync(join(dist, name), join(outdir, name));
  }
}
