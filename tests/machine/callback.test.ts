import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, expect, test } from "vitest";
import { compile } from "../support/compile.ts";
import { run } from "../support/run.ts";

const source = join(import.meta.dirname, "callback.hip");
let program: string;

beforeAll(async () => {
  const library = await compile(source, { flags: ["-O2", "-g", "-c", "-DLIBRARY"] });
  program = await compile(source, { flags: ["-O2", "-g", `-Wl,${library}`] });
});

test("a kernel calls another module's function, which uses that module's variables and functions", async () => {
  expect(await run([program, "direct"])).toMatchObject({ status: 0, stdout: "11 21 31 41\n", findings: [] });
});

test("a finding in that function has its lines, and then the kernel's", async () => {
  const line =
    1 +
    readFileSync(source, "utf8")
      .split("\n")
      .findIndex((text) => text.endsWith("// loads"));
  const { errors } = await run([program, "overrun"]);
  expect(errors[0].sites[0].frames).toMatchObject([{ line }, { function: expect.stringContaining("apply_each") }]);
});

test("a pointer to it that the kernel loads from memory is unsupported, and no error of the program's", async () => {
  expect(await run([program, "stored"])).toMatchObject({ status: 125, findings: [{ kind: "unsupported" }] });
});
