import { expect, test } from "vitest";
import { run } from "../support/run.ts";

test("many buffers that are cleared and never used take little RAM", async () => {
  const code = `import os, re
from ctypes import *
hip, buffer, word = CDLL("libamdhip64.so.5"), c_void_p(), c_int(-1)
def status(pid, field): return int(re.search(field + r":\\s+(\\d+)", open(f"/proc/{pid}/status").read())[1])
for _ in range(64):
    hip.hipMalloc(byref(buffer), 4 << 20)
    hip.hipMemset(buffer, 0, 4 << 20)
hip.hipMemcpy(byref(word), buffer, 4, 2)
hipsan = status(os.getppid(), "PPid")
print(word.value, status(hipsan, "RssShmem") >> 10)`;
  const [word, mebibytes] = (await run(["/usr/bin/python3", "-c", code])).stdout.split(" ").map(Number);
  expect(word).toBe(0);
  // Of the 256 MiB, a quarter is the record of what was written.
  expect(mebibytes).toBeGreaterThan(32);
  expect(mebibytes).toBeLessThan(128);
});
