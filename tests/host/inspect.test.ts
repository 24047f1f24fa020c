import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../support/compile.ts";
import { hipsan } from "../support/run.ts";

const inspect = (...args: string[]) => hipsan(["inspect", join(root, "examples/demo/demo"), ...args]);

test("the manual's worked example is what the command prints", async () => {
  const { stdout, stderr } = await inspect("apply_window", "--wasm");
  const [view, wasm] = stdout.split("\n\n(module");
  expect(readFileSync(join(root, "docs/architecture.md"), "utf8"), stderr).toContain(`\`\`\`text\n${view}\n\`\`\``);
  expect(wasm).toContain("f32x4.mul");
});

test("without a kernel it lists them, and what the file lacks is named", async () => {
  expect(await inspect()).toMatchObject({ status: 0, stdout: "apply_window\n" });
  expect((await inspect("absent")).stderr).toContain("has no kernel absent");
  expect((await inspect("--gpu", "w7900")).stderr).toContain("has no code for gfx1100");
  expect((await hipsan(["inspect", "./absent"])).stderr).toBe("hipsan: there is no file ./absent\n");
});
