import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, root } from "../support/compile.ts";
import { run } from "../support/run.ts";

test("code for a GPU that has no model is hipsan's gap, unless the user chose another GPU", async () => {
  const program = await compile(join(root, "examples", "demo", "demo.hip"), { arch: "gfx1031" });
  const unchosen = await run([program]);
  expect(unchosen.status, unchosen.stderr).toBe(125);
  expect(unchosen.findings[0]).toMatchObject({ kind: "unsupported", message: expect.stringContaining("gfx1031") });
  const chosen = await run([program], { options: ["--gpu", "mi300x"] });
  expect([chosen.status, chosen.findings[0].kind]).toEqual([66, "no-code-object"]);
});
