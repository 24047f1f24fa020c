import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { run } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { expectFrames, script } from "./frames.ts";

const folder = scratchFolder();
const PYTHON = "/usr/bin/python3";

test("stacks have Python's lines, with the GIL or without, and reports show the source", async () => {
  const { stderr } = await expectFrames(PYTHON);
  expect(stderr).toMatch(/--> tests\/python\/frames.py:20 {2}in free_twice.*\n +20 \| +hip.hipFree\(pointer\)/);
});

test("suppressions match Python's files and functions", async () => {
  const rules = join(folder, "rules");
  writeFileSync(rules, "invalid-free function=coroutine\ninvalid-free file=<cell>\n");
  const { errors, stderr } = await run([PYTHON, script], { options: ["--suppressions", rules] });
  expect(errors).toHaveLength(5);
  expect(stderr).toContain("6 suppressed");
});

test("a time limit names the Python line of a thread that is not in a call", async () => {
  const code = "import ctypes, time\nctypes.CDLL('libamdhip64.so.7').hipInit(0)\ntime.sleep(100)";
  const { findings } = await run([PYTHON, "-c", code], { options: ["--time-limit", "3"] });
  const frames = findings.flatMap(({ sites }) => sites.flatMap((site) => site.frames));
  expect(frames).toContainEqual({ function: "<module>", file: "<string>", line: 3, language: "python" });
});
