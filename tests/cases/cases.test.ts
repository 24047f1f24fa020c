// A slice of the matrix: every target once. `npm run test:cases` runs all of it.
import { test } from "vitest";
import { checkCase } from "./cases.ts";

test.each([
  ["oob-broadcast-view", "gfx942", "-O2"],
  ["oob-private-array", "gfx90a", "-O0"],
  ["oob-dynamic-lds", "gfx1100", "-O2"],
  ["device-plan-cache", "gfx950", "-O2"],
  ["uninit-branch", "gfx1201", "-O2"],
  ["stream-missing-event", "gfx1030", "-O2"],
  ["clean-host-handshake", "gfx942", "-O0"],
])("%s on %s at %s", checkCase);
