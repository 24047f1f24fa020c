import { expect, test } from "vitest";
import { run } from "../support/run.ts";

test("the library tells a debugger which build it stands for", async () => {
  const code = `from ctypes import *
hip = CDLL("libamdhip64.so.7")
hip.amd_dbgapi_get_build_name.restype = hip.amd_dbgapi_get_git_hash.restype = c_char_p
print(hip.amd_dbgapi_get_build_name().decode(), hip.amd_dbgapi_get_build_id(), hip.amd_dbgapi_get_git_hash().decode())`;
  const { stdout, stderr } = await run(["/usr/bin/python3", "-c", code], { options: ["--rocm", "7.0.2"] });
  // ROCm 7.0.2 has HIP 7.0.51831-7c9236b16.
  expect(stdout, stderr).toBe("hipsan 51831 7c9236b16\n");
});
