// What a user is told when the machine lacks something. `npm run test:install` does whole installations.
import { spawnSync } from "node:child_process";
import { chmodSync, cpSync, rmSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../support/compile.ts";
import { hipsan } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";

const folder = scratchFolder();
const node = (args: string[], env = process.env) => spawnSync(process.execPath, args, { encoding: "utf8", env });

test("set-up that may not install prints the exact command and fails", () => {
  const { status, stderr } = node([join(root, "scripts/setup.mjs"), "--debian", "extra"], { PATH: folder });
  expect(status).toBe(1);
  expect(stderr).toMatch(/\n {2}sudo apt-get update && sudo apt-get install --yes .* clang-22 .* extra\n$/);
});

test("doctor runs a program, and says how to get what is optional", async () => {
  const { status, stdout } = await hipsan(["doctor"], { env: { PATH: folder, ROCM_PATH: folder } });
  expect(status, stdout).toBe(0);
  expect(stdout).toMatch(/^optional source lines.*\n +.*Install llvm or binutils/m);
  expect(stdout).toMatch(/^ok +a trial run/m);
});

test("doctor names each broken part of an installation", () => {
  cpSync(join(root, "dist"), join(folder, "dist"), { recursive: true });
  cpSync(join(root, "package.json"), join(folder, "package.json"));
  const expectMissing = (what: RegExp) => {
    const { status, stdout } = node([join(folder, "dist/hipsan.js"), "doctor"]);
    expect([status, stdout.match(/^missing .*/gm)]).toEqual([125, [expect.stringMatching(what)]]);
  };
  expectMissing(/Cannot find module 'koffi'/);
  symlinkSync(join(root, "node_modules"), join(folder, "node_modules"));
  expectMissing(/a trial run: .*demo/);
  chmodSync(join(folder, "dist/native/hipsan-supervisor"), 0o644);
  expectMissing(/leave to run .*hipsan-supervisor/);
  rmSync(join(folder, "dist/native/libhipsan-audit.so"));
  expectMissing(/libhipsan-audit\.so/);
});
