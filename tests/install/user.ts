// Acts as a user who is not root, with a home and a search path of their own.
import { execFileSync, spawnSync } from "node:child_process";
import { chmodSync, cpSync, existsSync, mkdirSync, realpathSync, symlinkSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { condaPrefix } from "../support/conda.ts";

const NOBODY = 65534;
const identity = process.getuid?.() === 0 ? { uid: NOBODY, gid: NOBODY } : {};
const output = (command: string, ...args: string[]) => execFileSync(command, args, { encoding: "utf8" }).trim();

/** What comes with any C compiler and shell. There is no LLVM and no ROCm among them. */
export const BARE_TOOLS = ["sh", "env", "cc", "as", "ld", "addr2line"];

function nodeFolder(major: number, scratch: string): string {
  const isOwn = Number.parseInt(process.versions.node, 10) === major;
  const prefix = isOwn ? dirname(dirname(process.execPath)) : condaPrefix(`NODE${major}_PREFIX`, `nodejs=${major}`);
  if (!identity.uid || !prefix.startsWith(`${homedir()}/`)) return prefix;
  const copy = join(scratch, `node-${major}`);
  if (!existsSync(copy)) cpSync(prefix, copy, { recursive: true, verbatimSymlinks: true });
  return copy;
}

export function handOver(path: string): void {
  if (identity.uid) execFileSync("chown", ["-R", `${NOBODY}:${NOBODY}`, path]);
}

/** Gives their home, and a shell that starts in it. Global npm packages go to `prefix` there. */
export function newUser(scratch: string, name: string, nodeMajor: number, tools: string[]) {
  chmodSync(scratch, 0o755);
  const [home, cache] = [join(scratch, name), join(scratch, "npm-cache")];
  const [commands, prefix] = [join(home, "bin"), join(home, "prefix")];
  for (const folder of [commands, join(prefix, "lib"), cache]) mkdirSync(folder, { recursive: true });
  for (const folder of [home, cache]) handOver(folder);
  const node = nodeFolder(nodeMajor, scratch);
  for (const tool of ["node", "npm"]) symlinkSync(realpathSync(join(node, "bin", tool)), join(commands, tool));
  for (const tool of tools) symlinkSync(output("sh", "-c", `command -v ${tool}`), join(commands, tool));
  const env = {
    HOME: home,
    PATH: `${commands}:${join(prefix, "bin")}`,
    ROCM_PATH: join(home, "no-rocm"),
    // conda-forge's Node looks for these where it was installed, which the user may not enter.
    OPENSSL_CONF: "/dev/null",
    SSL_CERT_FILE: "/etc/ssl/certs/ca-certificates.crt",
    NODE_EXTRA_CA_CERTS: process.env.NODE_EXTRA_CA_CERTS,
    npm_config_registry: output("npm", "config", "get", "registry"),
    npm_config_cache: cache,
    npm_config_prefix: prefix,
    npm_config_prefer_offline: "true",
    npm_config_audit: "false",
    npm_config_update_notifier: "false",
  };
  const shell = (script: string, cwd = home) => {
    const ran = spawnSync("/bin/sh", ["-ec", `exec 2>&1\n${script}`], { cwd, env, encoding: "utf8", ...identity });
    return { status: ran.status, output: ran.stdout };
  };
  return { home, prefix, shell };
}
