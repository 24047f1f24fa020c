import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, root } from "../support/compile.ts";
import { run } from "../support/run.ts";

// At least one of these groups comes late in a turn.
test.each([4000, 4080])("a flag that group %i sets orders a host thread that polls it", async (announcer) => {
  const program = await compile(join(root, "tests", "exec", "late-flag.hip"));
  const ran = await run([program, `${announcer}`], { options: ["--threads", "1"] });
  expect(ran).toMatchObject({ status: 0, stdout: "done\n", stderr: "" });
});
