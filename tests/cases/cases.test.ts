// A slice of the matrix. `npm run test:cases` runs all of it.
import { expect, test } from "vitest";
import { widened } from "../support/breadth.ts";
import { run } from "../support/run.ts";
import { build, checkCase } from "./cases.ts";

test.each(
  widened(
    [
      ["oob-private-array", "gfx90a", "-O0"],
      ["uninit-branch", "gfx1201", "-O2"],
      ["stream-missing-event", "gfx1030", "-O2"],
    ],
    [
      ["oob-broadcast-view", "gfx942", "-O2"],
      ["oob-dynamic-lds", "gfx1100", "-O2"],
      ["device-plan-cache", "gfx950", "-O2"],
      ["clean-host-handshake", "gfx942", "-O0"],
    ],
  ),
)("%s on %s at %s", checkCase);

test.each([
  ["default", "invalid-free"],
  ["init", "api-error"],
])("a refused call has one finding: with --check %s it is %s", async (checks, kind) => {
  const { findings } = await run([await build("free-twice", "gfx942", "-O2")], { options: ["--check", checks] });
  expect(findings).toMatchObject([{ kind }]);
});
