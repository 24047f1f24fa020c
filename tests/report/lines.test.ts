// Real findings where the debug information is thin.
import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, root } from "../support/compile.ts";
import { run } from "../support/run.ts";

const source = join(root, "tests", "report", "lines.hip");

test.each(["llvm-symbolizer-22", "addr2line"])("with %s, merged code borrows a line", async (tool) => {
  const { stderr, findings } = await run([await compile(source)], { env: { HIPSAN_SYMBOLIZER: tool } });
  expect(findings[0].kernel).toBe("void shapes::store<long>(long*, int)");
  expect(stderr).toMatch(/--> near \S*lines\.hip:(7|8|10) {2}in shapes::store,/);
  expect(stderr).toMatch(/launched on GPU 0 +near lines\.hip:(16|17|19) +launch/);
  expect(stderr).not.toContain("compile with -g");
});

test("without -g there are functions, offsets and a hint", async () => {
  const { stderr } = await run([await compile(source, { flags: ["-O2"] })]);
  expect(stderr).toMatch(/in shapes::store\+0x[0-9a-f]+, block/);
  expect(stderr).toMatch(/launched on GPU 0 .* launch\+0x[0-9a-f]+ {2}< {2}main\+0x/);
  expect(stderr).toContain("for source lines, compile with -g");
});
