import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { compile, root } from "../../support/compile.ts";
import { run } from "../../support/run.ts";

const source = join(root, "tests", "checks", "host-races", "accesses.hip");
const lines = readFileSync(source, "utf8").split("\n");

const scenario = async (name: string, options: string[] = []) =>
  run([await compile(source, { flags: ["-O1", "-g"] }), name], { options });

test.each([
  ["refills_source", /^the host wrote offset 60 of .* without waiting for hipMemcpyAsync .*, which reads it$/],
  ["refills_with_memset", /wrote offset 120\d\d /],
  ["refills_by_system_call", /wrote offset 0 /],
  ["refills_registered", /wrote offset 8000 of a 16,384-byte registered range/],
  ["refills_beside_thread", /wrote offset 8000 /],
  ["refills_kernel_input", /wrote offset 36 .* waiting for twice /],
  ["reads_after_sleep", /read offset 0 .*, which writes it$/],
  ["waits_for_other_stream", /read offset 20 .* on stream 1 /],
  ["decides_by_result", /read offset 0 /],
  ["saves_target", /read offset 0 /],
  ["measures_target", /read offset 64 /],
  ["reads_after_much_work", /read offset 8000 /],
  ["reads_after_many_accesses", /read offset 12 /],
  ["refills_registered_beside_thread", /wrote offset 8000 /],
  ["woken_loader_refills", /wrote offset 8000 /],
  ["loader_refills_beside_loss", /wrote offset 8000 /],
  ["reads_beside_sleeper", /read offset 8 /],
  ["reads_once_a_thread_rests", /read offset 0 /],
  ["sums_target", /read offset 0 /],
  ["shows_before_and_after", /read offset 0 /],
  ["reads_managed_variable", /read offset 0 of the 4-byte managed allocation answer/],
])("%s is one race, at the host's line", async (name, message) => {
  const { findings, stderr } = await scenario(name);
  expect(findings, stderr).toMatchObject([
    { kind: "stream-race", severity: "error", message: expect.stringMatching(message) },
  ]);
  const line = lines.findIndex((text) => text.endsWith(`// ${name}`)) + 1;
  expect(findings[0].sites[0].frames.map((frame) => frame.line)).toContain(line);
});

test("hipsan's own thread is not taken for the program's while it has yet to start", async () => {
  const program = await compile(source, { flags: ["-O1", "-g"] });
  const { errors, stderr } = await run([program, "refills_kernel_input"], { env: { SLOW_THREADS: "1" } });
  expect(errors, stderr).toMatchObject([{ kind: "stream-race" }]);
});

test.each([
  "other_halves",
  "other_half_in_thread",
  "own_signals",
  "ordered_by_calls",
  "ordered_by_memory",
  "copied_flag_in_thread",
  "copied_status_in_thread",
  "target_polled_with_signals_blocked",
  "loader_polls_loss",
  "gpu_refills_beside_loss",
  "own_protection",
  "polls_own_target",
  "polls_with_calls",
  "polls_and_waits",
  "thread_polls_device_memory",
  "thread_polls_pageable_memory",
  "strings_beside_target",
  "field_in_widened_load",
  "system_calls_in_handler",
])("%s runs unharmed and unaccused", async (name) => {
  const { status, findings, stderr } = await scenario(name);
  expect({ status, findings }, stderr).toEqual({ status: 0, findings: [] });
});

test.each(["copied_flag_is_up", "polls_seldom"])("%s, and reading the data then is no error", async (name) => {
  const { status, stderr } = await scenario(name);
  expect(status, stderr).toBe(0);
});

test("a loader's early refill is found in registered memory, and beside a larger copy to the host", async () => {
  const { findings, stderr } = await scenario("loader_refills_beside_results");
  expect(findings, stderr).toMatchObject([{ kind: "stream-race", severity: "error" }]);
  expect(findings[0].sites[0].role).toBe("access");
});

test("a single early refill beside a copy to the host is a race that has only the copy's line", async () => {
  const { findings, stderr } = await scenario("loader_refills_once");
  const message = expect.stringMatching(/^the host wrote offset 8000 .* waiting for hipMemcpyAsync/);
  const notes = [expect.stringContaining("the line of the store is not known")];
  expect(findings, stderr).toMatchObject([{ kind: "stream-race", severity: "error", message, notes }]);
  expect(findings[0].sites[0].role).toBe("conflict");
});

test("a loader that waits for its buffer is watched to the end, though each step copies a value back", async () => {
  expect(await scenario("loader_waits_beside_loss")).toMatchObject({ status: 0, stderr: "" });
});

test("a loader that is woken can read a file into what no copy needs", async () => {
  const { status, stderr } = await scenario("woken_loader_reads_file");
  expect(status, stderr).toBe(0);
});

test.each(["thread_polls_target", "thread_polls_partial_page"])(
  "%s is not watched, and the run says so",
  async (name) => {
    const { status, findings, stderr } = await scenario(name);
    expect({ status, findings }, stderr).toEqual({ status: 0, findings: [] });
    expect(stderr).toContain("another thread or process could have been polling");
  },
);

test("it says that it has stopped looking where that could hide a race, and only there", async () => {
  expect(await scenario("many_accesses")).toMatchObject({ status: 0, stderr: "" });
  const { status, stderr } = await scenario("many_accesses_on_its_page");
  expect([status, stderr]).toEqual([0, expect.stringContaining("the host check stopped looking")]);
});

test("so it does where the program blocks its signals", async () => {
  expect((await scenario("own_signals")).stderr).toContain("because the program blocked SIGSEGV");
});

test("without the check nothing is watched", async () => {
  expect(await scenario("refills_source", ["--check", "memory,streams"])).toMatchObject({ status: 0, findings: [] });
});
