import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { run } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";

const folder = scratchFolder();
const PYTHON = "/usr/bin/python3";

/** A folder for PYTHONPATH with one module in it. */
function moduleFolder(name: string, code: string): string {
  const path = join(folder, `${name}-${code.length}`);
  mkdirSync(path);
  writeFileSync(join(path, `${name}.py`), code);
  return path;
}

test("`hipsan` is found whatever the environment says, and nothing else about Python changes", async () => {
  const code = "import hipsan, os, sys; print(hipsan.empty.__name__, 'PYTHONPATH' in os.environ, sys.path)";
  const { stdout } = await run(["env", "-i", PYTHON, "-I", "-X", "dev", "-c", code]);
  expect(stdout).toMatch(/^empty False \['\/usr\/lib\/python3[^']*'(, '\/usr[^']*')*\]\n$/);
});

test("the program's own sitecustomize still runs", async () => {
  const PYTHONPATH = moduleFolder("sitecustomize", "print('customised'); answer = 42");
  const code = "import sitecustomize; print(sitecustomize.answer)";
  expect((await run([PYTHON, "-c", code], { env: { PYTHONPATH } })).stdout).toBe("customised\n42\n");
});

test("a framework that its adapter does not fit still runs, with a warning", async () => {
  const ran = await run([PYTHON, "-c", "import triton; print('ran')"], {
    env: { PYTHONPATH: moduleFolder("triton", "") },
  });
  expect(ran).toMatchObject({ status: 0, stdout: "ran\n", stderr: expect.stringMatching(/could not adapt to triton/) });
});

test("a program that only asks about the GPUs is no clean pass", async () => {
  const { stderr } = await run([PYTHON, "-c", "import ctypes; ctypes.CDLL('libamdhip64.so.7').hipInit(0)"]);
  expect(stderr).toBe(`hipsan: warning: ${PYTHON} ran no kernel, so no GPU code was checked\n`);
});

test("the profilers that frameworks link to load where ROCm has none", async () => {
  const code = `import ctypes
print(ctypes.CDLL("libroctracer64.so.4").roctracer_version_major(), end=" ")
print(ctypes.CDLL("librocprofiler-sdk.so.1").rocprofiler_force_configure(None))`;
  expect((await run([PYTHON, "-c", code])).stdout).toBe("4 0\n");
});
