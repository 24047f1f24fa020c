import { join } from "node:path";
import { expect, test } from "vitest";
import { root } from "../support/compile.ts";
import { newerDeviceLibraries } from "../support/conda.ts";
import { runScript } from "../support/docs.ts";
import { scratchFolder } from "../support/scratch.ts";
import { furnish, SLOW_COMMANDS } from "./commands.ts";

const folder = scratchFolder();
furnish(folder);
/** In place of ROCm's compiler. Debian's device libraries cannot serve two new targets at once. */
const HIPCC = `hipcc() { "${join(root, "tools", "hipcc")}" gfx942 "${newerDeviceLibraries()}" "$@"; }`;

test.each(SLOW_COMMANDS)("$page: $line", async ({ line }) => {
  const { status, output } = await runScript(`${line.startsWith("npm") ? `cd "${root}"` : HIPCC}\n${line}`, folder);
  const [, kind] = /--bug (\S+)/.exec(line) ?? [];
  if (kind) expect(output).toContain(`[${kind}]: `);
  else expect(status, output).toBe(0);
});
