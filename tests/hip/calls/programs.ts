import { execFileSync } from "node:child_process";
import { join } from "node:path";
import { standIn } from "../../host/programs.ts";
import { compile } from "../../support/compile.ts";

const here = (name: string) => join(import.meta.dirname, name);

/** The installed headers are those of libamdhip64.so.5, so a program that needs later calls is linked against a stand-in. */
export async function program(folder: string, name: string, soname: number, arch = "gfx942") {
  const object = await compile(here(`${name}.hip`), { arch, flags: ["-O0", "-Xarch_device", "-O1", "-g", "-c"] });
  const built = join(folder, `${name}-${arch}`);
  const library = standIn(`libamdhip64.so.${soname}`);
  execFileSync("c++", [object, library, "-pthread", "-Wl,--allow-shlib-undefined", "-o", built]);
  return built;
}

export const moduleFile = (path: string, arch = "gfx942") =>
  compile(here(path), { arch, flags: ["-O1", "--offload-device-only", "-c", "-fgpu-allow-device-init"] });
