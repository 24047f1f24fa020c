// Runs the commands that a page of the manual shows.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import { root } from "./compile.ts";
import { bin } from "./run.ts";

/** The page's `sh` blocks and indented blocks, and the `run:` lines of its `yaml` blocks, in order. */
export function scriptsOn(page: string): string[] {
  const blocks = readFileSync(join(root, page), "utf8").matchAll(
    /^ *```(\w*)\n(.*?)^ *```|(?<=\n\n)((?: {4}[^\n]*\n)+)/gms,
  );
  return [...blocks].flatMap(([, language, text, indented]) => {
    if (language === "yaml") return text.match(/(?<=\brun: ).*/g) ?? [];
    return language === "sh" ? text : (indented?.replace(/^ {4}/gm, "") ?? []);
  });
}

/** As `bash -e` in the folder, with `hipsan` on the path. Standard error is part of the output. */
export async function runScript(script: string, folder: string, env: Record<string, string> = {}) {
  const commands = join(folder, ".bin");
  rmSync(commands, { recursive: true, force: true });
  mkdirSync(commands);
  symlinkSync(bin, join(commands, "hipsan"));
  const PATH = [commands, dirname(process.execPath), "/usr/bin", process.env.PATH].join(":");
  const child = spawn("bash", ["-ec", `exec 2>&1\n${script}`], {
    cwd: folder,
    env: { ...process.env, PATH, ...env },
    stdio: ["ignore", "pipe", "ignore"],
  });
  let output = "";
  child.stdout.setEncoding("utf8").on("data", (text) => {
    output += text;
  });
  const [status] = await once(child, "close");
  return { status: status as number, output };
}
