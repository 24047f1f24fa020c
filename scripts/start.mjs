// Runs the prebuilt demo under hipsan, with its bug and without.
import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";

const root = fileURLToPath(new URL("..", import.meta.url));

/** @type {(title: string, args: string[], expected: number) => void} */
function show(title, args, expected) {
  const command = ["run", "--", "examples/demo/demo", ...args];
  console.log(`\n${title}\n$ hipsan ${command.join(" ")}`);
  const { status } = spawnSync(process.execPath, ["dist/hipsan.js", ...command], { cwd: root, stdio: "inherit" });
  console.log(`exit status ${status}`);
  if (status !== expected) {
    console.error(`It should have been ${expected}. To see what is missing, run: node dist/hipsan.js doctor`);
    process.exit(1);
  }
}

show("A program for two MI300X GPUs, which caches a buffer without noting its device:", ["--bug"], 66);
show("The same program with the cache keyed by device:", [], 0);
console.log("\nTo check a program of your own: node dist/hipsan.js run -- ./program");
