// Vitest's global set-up: tests run the built command, or a build of their own that they can tune.
import { execFileSync } from "node:child_process";
import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { buildSync } from "esbuild";
import { root } from "./compile.ts";

export default function build() {
  // With core dumps on, a trap aborts under every release, and aborted programs would leave files.
  execFileSync("prlimit", ["--pid", String(process.pid), "--core=0:"]);
  execFileSync(process.execPath, [join(root, "scripts", "build.mjs")], { stdio: "inherit" });
  const [dist, outdir] = [join(root, "dist"), join(root, "build", "tuned")];
  const { outputFiles } = buildSync({
    entryPoints: ["hipsan", "worker"].map((name) => join(root, "tests", "support", "tuned", `${name}.ts`)),
    outdir,
    bundle: true,
    packages: "external",
    platform: "node",
    format: "esm",
    logLevel: "warning",
    write: false,
  });
  // Another suite may be using this build, or making it too.
  mkdirSync(outdir, { recursive: true });
  for (const { path, contents } of outputFiles) {
    writeFileSync(`${path}.${process.pid}`, contents);
    renameSync(`${path}.${process.pid}`, path);
  }
  execFileSync("ln", ["-sfT", join(dist, "native"), join(outdir, "native")]);
}
