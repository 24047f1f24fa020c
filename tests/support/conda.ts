import { execFileSync } from "node:child_process";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";

/** A folder with a package of conda-forge. The environment variable names one; otherwise micromamba makes it. */
export function condaPrefix(variable: string, specification: string): string {
  const cache = process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache");
  const prefix = process.env[variable] ?? join(cache, `hipsan-${specification.replace("=", "-")}`);
  if (existsSync(join(prefix, "lib"))) return prefix;
  try {
    execFileSync("micromamba", ["create", "--yes", "--prefix", prefix, "-c", "conda-forge", specification]);
  } catch (cause) {
    throw new Error(`this test needs ${specification}: install micromamba, or name its folder in ${variable}`, {
      cause,
    });
  }
  return prefix;
}

/** The option with which `tools/hipcc` takes ROCm 6.4's device libraries in place of Debian's. */
export const newerDeviceLibraries = () =>
  `--rocm-device-lib-path=${join(condaPrefix("DEVICE_LIBS_PREFIX", "rocm-device-libs=6.4.3"), "lib/amdgcn/bitcode")}`;
