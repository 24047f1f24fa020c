import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../support/compile.ts";
import { scratchFolder } from "../support/scratch.ts";

const cwd = scratchFolder();

test("test:all goes on after a suite that fails, and ends with one table", () => {
  const scripts = {
    test: "exit 1",
    "test:all": "exit 1",
    "test:bad": "echo '      Tests  1 failed | 2 passed (3)'; exit 1",
    "test:good": "echo its own table",
  };
  writeFileSync(join(cwd, "package.json"), JSON.stringify({ scripts }));
  const { status, stdout } = spawnSync(process.execPath, [join(root, "scripts/test-all.mjs")], {
    cwd,
    encoding: "utf8",
  });
  expect(status).toBe(1);
  expect(stdout).toMatch(
    /\| test:bad \| FAILED \| 1 failed, 2 passed \|.*\n\| test:good \| passed \|.*\n\n1 of 2 suites/,
  );
  expect(readFileSync(join(cwd, "build/test-all/good.log"), "utf8")).toContain("its own table");
});
