import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ownFrames } from "../../src/report/frames.ts";
import { run } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { expectFrames, script } from "./frames.ts";

const folder = scratchFolder();
const PYTHON = "/usr/bin/python3";

test("stacks have Python's lines, with the GIL or without, and reports show the source", async () => {
  const { stderr } = await expectFrames(PYTHON);
  expect(stderr).toMatch(/--> tests\/python\/frames.py:20 {2}in free_twice.*\n +20 \| +hip.hipFree\(pointer\)/);
});

test.each([
  ["<framework-stub> /env/site-packages/jit.py /app/main.py", "/app/main.py"],
  ["<cell-1> /env/site-packages/module.py <cell-2> /env/site-packages/shell.py", "<cell-1> <cell-2>"],
])("of the stack %s, the user wrote %s", (stack, own) => {
  const frames = stack.split(" ").map((file) => ({ file, line: 1, language: "python" as const }));
  const shown = ownFrames({
    role: "launch",
    frames: [{ module: "/opt/libruntime.so", function: "launch" }, ...frames],
  });
  expect(shown.flatMap(({ file }) => file ?? []).join(" ")).toBe(own);
});

test("SARIF and HTML have Python's lines", async () => {
  const [sarif, html] = [join(folder, "report.sarif"), join(folder, "report.html")];
  const { findings } = await run([PYTHON, script], { options: ["--sarif", sarif, "--html", html] });
  const [{ results }] = JSON.parse(readFileSync(sarif, "utf8")).runs;
  const place = { artifactLocation: { uri: "tests/python/frames.py" }, region: { startLine: 20 } };
  expect(results).toHaveLength(findings.length);
  expect(results[0].locations).toMatchObject([{ physicalLocation: place }]);
  expect(JSON.stringify(results)).toContain("größe_计算");
  const page = readFileSync(html, "utf8");
  expect(page).toMatch(/frames.py:20 in free_twice<\/code>.*?<mark><i>20<\/i> +hip.hipFree\(pointer\)/s);
  expect(page).toMatch(/(&lt;|&#60;)cell(&gt;|&#62;):2/);
  expect(page).not.toMatch(/<(cell|module)>/);
});

test("help speaks of HIP's calls to a program that makes them itself", async () => {
  const code = `from ctypes import *
hip, pointer = CDLL("libamdhip64.so.7"), c_void_p()
hip.hipMalloc(byref(pointer), 4), hip.hipFree(pointer), hip.hipMemset(pointer, 0, 4)`;
  expect((await run([PYTHON, "-c", code])).errors).toMatchObject([{ help: expect.stringContaining("call hipFree") }]);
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
