import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { compile, root } from "../../support/compile.ts";
import { run } from "../../support/run.ts";

const source = join(root, "tests", "machine", "hostcall", "services.hip");
const lines = readFileSync(source, "utf8").split("\n");
const lineOf = (mark: string) => lines.findIndex((line) => line.endsWith(`// ${mark}`)) + 1;
const options = ["--check", "all", "--leak-check"];

export const build = (arch: string, ...flags: string[]) => compile(source, { arch, flags: ["-O2", "-g", ...flags] });

export async function checkPrintf(program: string) {
  const { stdout } = await run([program, "host-formats"]);
  expect(stdout).toMatch(/^plain 100%\n/);
  expect(await run([program, "formats"], { options })).toMatchObject({ status: 0, stdout, findings: [] });
  const crowd = await run([program, "crowd"], { options });
  const expected = Array.from({ length: 1000 }, (_, thread) => `thread ${thread}`);
  expect([crowd.findings, crowd.stdout.trimEnd().split("\n").sort()]).toEqual([[], expected.sort()]);
}

export async function checkAssert(program: string) {
  expect(await run([program, "assert-holds"], { options })).toMatchObject({ status: 0, findings: [] });
  const { status, stderr, findings } = await run([program, "assert-fails"]);
  expect(status).toBe(134);
  expect(stderr).toMatch(/^\S+:\d+: void asserts\(int\): Device-side assertion `threadIdx.x < limit' failed.\n/);
  expect(findings[0].sites[0].detail).toContain("thread (63,0,0)");
  expect(findings[0].sites[0].frames.at(-1)?.line).toBe(lineOf("assertion"));
}

export async function checkHeap(program: string) {
  expect(await run([program, "heap"], { options })).toMatchObject({ stdout: "right\n".repeat(3), findings: [] });
  const { findings } = await run([program, "heap-overrun"]);
  expect(findings.map(({ kind, sites }) => [kind, sites[0].frames[0].line])).toEqual([
    ["out-of-bounds", lineOf("heap store")],
  ]);
  expect((await run([program, "heap-stale"])).findings).toMatchObject([
    { kind: "use-after-free", sites: expect.arrayContaining([expect.objectContaining({ role: "free" })]) },
  ]);
  expect((await run([program, "heap-free-twice"])).findings).toMatchObject([{ kind: "invalid-free" }]);
}
