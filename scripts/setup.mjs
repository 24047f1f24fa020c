// Makes a fresh clone ready. It runs before anything is installed, so it imports only Node's own modules.
//   node scripts/setup.mjs                     the npm packages
//   node scripts/setup.mjs --debian [NAME...]  also the Debian packages in debian-packages.txt, and those named
import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";

/** @import { SpawnSyncOptions, StdioOptions } from "node:child_process" */

const root = fileURLToPath(new URL("..", import.meta.url));
/** @type {(...path: string[]) => any} */
const readJson = (...path) => JSON.parse(readFileSync(join(root, ...path), "utf8"));
/** @type {(command: string, args: string[], options: SpawnSyncOptions) => boolean} */
const succeeds = (command, args, options) => spawnSync(command, args, { cwd: root, ...options }).status === 0;

/** @type {(message: string) => never} */
function fail(message) {
  console.error(`setup: ${message}`);
  process.exit(1);
}

function checkSystem() {
  if (Number.parseInt(process.versions.node, 10) < 20) fail(`hipsan needs Node 20 or later, not ${process.version}`);
  if (process.platform !== "linux" || process.arch !== "x64") fail("hipsan needs Linux on x86-64");
}

/** For a global install from git, npm links to its own temporary clone and then deletes that, unless told to copy. */
function checkGitInstall() {
  const { _PACOTE_NO_PREPARE_: isFromGit, npm_config_global: isGlobal, npm_config_install_links: copies } = process.env;
  if (isFromGit && isGlobal === "true" && copies !== "true") fail("a global install from git needs --install-links");
}

function installNpmPackages() {
  const { dependencies, devDependencies } = readJson("package.json");
  const locked = readJson("package-lock.json").packages;
  /** @type {(name: string) => boolean} */
  const isCurrent = (name) =>
    existsSync(join(root, "node_modules", name, "package.json")) &&
    readJson("node_modules", name, "package.json").version === locked[`node_modules/${name}`]?.version;
  if (Object.keys({ ...dependencies, ...devDependencies }).every(isCurrent)) return;
  console.error("setup: installing the npm packages");
  const args = ["ci", "--no-global", "--include=dev", "--ignore-scripts", "--no-audit", "--no-fund"];
  if (!succeeds("npm", args, { stdio: ["ignore", 2, 2] })) fail(`npm ${args.join(" ")} failed`);
}

/** @type {(extra: string[]) => string[]} */
function missingDebianPackages(extra) {
  const listed = readFileSync(join(root, "scripts", "debian-packages.txt"), "utf8").match(/^[^#\s]+/gm) ?? [];
  const wanted = [...listed, ...extra];
  const { stdout } = spawnSync("dpkg-query", ["--status", ...wanted], { encoding: "utf8" });
  const installed = [...(stdout ?? "").matchAll(/^Package: (\S+)\n(?:.+\n)*?Status: \S+ ok installed$/gm)];
  return wanted.filter((name) => !installed.some((match) => match[1] === name));
}

/** @type {(extra: string[]) => void} */
function installDebianPackages(extra) {
  const missing = missingDebianPackages(extra);
  if (missing.length === 0) return;
  const install = ["apt-get", "install", "--yes", "--no-install-recommends", ...missing];
  const advice = `On Debian 12, run:\n  sudo apt-get update && sudo ${install.join(" ")}`;
  const asRoot = process.getuid?.() === 0 ? [] : ["sudo", "--non-interactive"];
  /** @type {(command: string[], stdio: StdioOptions) => boolean} */
  const run = (command, stdio) => {
    const [name, ...args] = [...asRoot, "env", "DEBIAN_FRONTEND=noninteractive", ...command];
    return succeeds(name, args, { stdio });
  };
  if (!run(["apt-get", "--version"], "ignore")) fail(`the tests need packages that it may not install. ${advice}`);
  console.error(`setup: installing ${missing.join(" ")}`);
  // One unreachable source fails the update, yet the others may have all that is needed.
  run(["apt-get", "update"], ["ignore", 2, 2]);
  if (!run(install, ["ignore", 2, 2])) fail(`the packages that the tests need could not be installed. ${advice}`);
}

const { values, positionals } = parseArgs({ options: { debian: { type: "boolean" } }, allowPositionals: true });
checkSystem();
checkGitInstall();
if (values.debian) installDebianPackages(positionals);
installNpmPackages();
