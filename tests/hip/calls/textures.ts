import { expect } from "vitest";
import { run } from "../../support/run.ts";
import { moduleFile, program } from "./programs.ts";

export async function checkTextures(folder: string, arch: string, environment = {}) {
  const env = { ...environment, MODULE: await moduleFile("texture-module.hip", arch) };
  const { stdout, stderr, errors } = await run([await program(folder, "textures", 7, arch), "all"], {
    env,
    options: ["--rocm", "7.2"],
  });
  expect([stdout, errors], stderr).toEqual(["finished\n", []]);
}
