import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { describe, expect, test } from "vitest";
import { compile, root } from "../../support/compile.ts";
import { run, type Settings } from "../../support/run.ts";
import { scratchFolder } from "../../support/scratch.ts";

const scratch = scratchFolder();
const file = (name: string) => join(root, "tests", "hip", "memory", name);

async function scenario(program: string, name: string, options: string[] = [], env?: Settings["env"]) {
  return run([await compile(file(`${program}.hip`), { flags: ["-O1", "-g"] }), name], { options, env });
}

async function expectClean(...args: Parameters<typeof scenario>) {
  const ran = await scenario(...args);
  expect({ status: ran.status, errors: ran.errors }, ran.stderr).toEqual({ status: 0, errors: [] });
  return ran;
}

/** The line that ends in a comment with the scenario's name, or else that of the kernel that they share. */
function offendingLine(program: string, name: string) {
  const find = (source: string, mark: string) => {
    const lines = readFileSync(file(source), "utf8").split("\n");
    const line = lines.findIndex((text) => text.endsWith(`// ${mark}`)) + 1;
    return line > 0 ? `${basename(source)}:${line}` : undefined;
  };
  return find(`${program}.hip`, name) ?? find("../../support/memory-scenarios.h", "the store");
}

async function expectError(
  program: string,
  name: string,
  kind: string,
  message: RegExp,
  story: string,
  options?: string[],
) {
  const { errors, status, stderr } = await scenario(program, name, options);
  expect(errors, stderr).toMatchObject([{ kind, message: expect.stringMatching(message) }]);
  const [{ sites }] = errors;
  expect(sites.map(({ role }) => role).join(" ")).toBe(story);
  expect(sites[0].frames.map((it) => `${basename(it.file ?? "")}:${it.line}`)).toContain(offendingLine(program, name));
  expect(status).toBe(66);
  return errors[0];
}

describe("correct programs", () => {
  test.each([
    "pitched",
    "fills",
    "symbols",
    "host_memory",
    "host_stores_to_device_memory",
    "pointer_attributes",
    "advice",
    "peers",
    "free_during_peer_copy",
    "graph_nodes",
  ])("%s", (name) => expectClean("behaviour", name));
  test.each(["virtual_memory", "pool_reuse", "graph_memory"])("%s, with no leak", (name) =>
    expectClean("behaviour", name, ["--leak-check"]),
  );
  test("kernels reach pageable memory with XNACK", () => expectClean("behaviour", "pageable", [], { HSA_XNACK: "1" }));
  test("two processes share a pool", () => expectClean("sharing", "pool"));
  test("a handle that is taken inside an allocation opens at its start, with a warning", async () => {
    const { stderr } = await expectClean("sharing", "ipc_with_offset");
    expect(stderr).toMatch(/not-portable.*given a pointer 20 bytes into/);
  });
});

describe("misuse", () => {
  const kernel = "access launch allocation";
  test.each([
    ["far_index", "out-of-bounds", /past the end of a 40-byte allocation/, kernel],
    ["negative_index", "out-of-bounds", /4 bytes before the start/, kernel],
    ["variable_overrun", "out-of-bounds", /just past the end of the 20-byte device variable first_/, "access launch"],
    ["partial_word", "out-of-bounds", /read memory at offset 4 of a 6-byte allocation, ending 2 bytes past/, kernel],
    ["half_past_end", "out-of-bounds", /atomically updated memory at offset 4 of a 6-byte/, kernel],
    ["host_virtual_table", "invalid-address", /read pageable host memory/, "access launch"],
    ["null_pointer", "invalid-address", /null pointer, at offset 12/, "access launch"],
    ["garbage_pointer", "invalid-address", /0xdeadbeefdeadbee0/, "access launch"],
    ["pageable_pointer", "invalid-address", /pageable host memory/, "access launch"],
    ["unmapped_reservation", "invalid-address", /nothing is mapped/, kernel],
    ["unmapped_while_registered", "use-after-free", /registered range that the process has unmapped/, kernel],
    ["after_unregister", "use-after-free", /unregistered/, `${kernel} free`],
    ["after_reset", "use-after-free", /freed/, `${kernel} free`],
    ["after_free_async", "use-after-free", /returned to its pool/, `${kernel} free`],
    ["host_after_free", "use-after-free", /the host wrote/, "call allocation free"],
    ["opened_by_copy", "wrong-device", /GPU 1 wrote memory that belongs to GPU 0/, kernel],
    ["peer_disabled", "wrong-device", /belongs to GPU 0/, `${kernel} grant`],
    ["read_only_mapping", "no-access", /may only read/, `${kernel} grant`],
    ["double_map", "double-map", /already mapped/, "call allocation"],
    ["partial_unmap", "invalid-mapping", /only part of an 8192-byte mapping/, "call allocation"],
    ["release_twice", "invalid-free", /already released/, "call allocation free"],
    ["wrong_free_call", "invalid-free", /not for it to release/, "call allocation"],
    ["free_of_pinned", "invalid-free", /pinned allocation, which is not for it/, "call allocation"],
    ["free_of_malloc", "invalid-free", /HIP did not hand out/, "call"],
    ["rows_past_end", "out-of-bounds", /ending 8 bytes past its end/, "call allocation"],
    ["symbol_past_end", "out-of-bounds", /4 bytes past the end of the 20-byte device variable first_/, "call"],
    ["cache_overrun", "out-of-bounds", /108 bytes past the end of a 400-byte sub-allocation/, kernel],
    ["cache_after_free", "use-after-free", /40-byte sub-allocation that was returned/, `${kernel} free`],
    ["cache_copy_overrun", "out-of-bounds", /40-byte sub-allocation, ending 4 bytes past/, "call allocation"],
  ])("%s", (...args) => expectError("misuse", ...args));

  test("a handle whose memory was freed", () =>
    expectError("sharing", "ipc_after_free", "use-after-free", /handle of a 32-byte/, "call allocation free"));
  test("a pointer from another process", () =>
    expectError("sharing", "foreign_pointer", "invalid-address", /32-byte allocation of process \d+/, kernel));
  test("leaks are summed by place", () =>
    expectError("misuse", "leaks", "leak", /^200 bytes in 2 allocations/, "allocation", ["--leak-check"]));
  test("without the check, what hardware tolerates works", async () => {
    const { stderr } = await expectClean("misuse", "opened_by_copy", ["--check", "none"]);
    expect(stderr).not.toContain("would fault");
    expect((await scenario("misuse", "null_pointer", ["--check", "none"])).stderr).toContain("would fault");
  });
});

describe("hipsan.h", () => {
  test("queued work sees buffers as they were when it was queued", () => expectClean("misuse", "cache_in_order"));
  test("is plain C that does nothing outside hipsan", () => {
    const program = join(scratch, "plain");
    const input =
      '#include "hipsan.h"\nint main(void) { hipsanMarkAllocated("", 1); hipsanMarkFreed(""); return !!dlerror(); }\n';
    const strict = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror"];
    execFileSync("cc", [...strict, `-I${join(root, "include")}`, "-xc", "-", "-o", program, "-ldl"], { input });
    expect(execFileSync(program, { encoding: "utf8" })).toBe("");
  });
});

describe("releases", () => {
  test.each([
    ["7.0.1", "hipErrorInvalidValue\n"],
    ["7.0.2", "hipSuccess\n"],
  ])("uncached memory on %s", async (release, answer) => {
    expect((await scenario("behaviour", "uncached", ["--rocm", release])).stdout).toBe(answer);
  });
  test.each([
    ["7.1", "warning"],
    ["7.2", "error"],
  ])("hipMemCreate for another device on %s is a %s", async (release, severity) => {
    const { findings } = await scenario("misuse", "create_for_other_device", ["--rocm", release]);
    expect(findings.filter(({ kind }) => kind === "wrong-device")).toMatchObject([{ severity }]);
  });
  test.each([
    ["descriptor_by_pointer", "7.0", "7.1"],
    ["descriptor_by_value", "7.1", "7.0"],
    ["fabric", "7.14", "7.2"],
  ])("%s works on %s and is refused on %s", async (name, works, fails) => {
    await expectClean("sharing", name, ["--rocm", works]);
    expect((await scenario("sharing", name, ["--rocm", fails])).stderr).toMatch(/returned hipError.*ROCm 7/);
  });
});

describe("scale", () => {
  test("a 6 GiB buffer takes RAM only where it is touched", async () => {
    const { stdout } = await expectClean("behaviour", "large_buffer");
    const [blocks, blockBytes] = stdout.split(" ").map(Number);
    expect(blocks * blockBytes).toBeGreaterThan(0);
    expect(blocks * blockBytes).toBeLessThan(32 * 2 ** 20);
  });
  test("70,000 live allocations keep their bytes and their bounds", async () => {
    const { errors, stderr } = await scenario("behaviour", "many_allocations");
    expect(errors, stderr).toMatchObject([{ message: expect.stringContaining("just past the end of a 4-byte") }]);
  });
});
