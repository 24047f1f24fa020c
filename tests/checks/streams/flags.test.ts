import { join } from "node:path";
import { expect, test } from "vitest";
import { expectClean } from "../../machine/scenarios.ts";
import { compile, root } from "../../support/compile.ts";
import { run } from "../../support/run.ts";

const scenario = async (words: string, arch = "gfx942") =>
  run([await compile(join(root, "tests", "checks", "streams", "flags.hip"), { arch }), ...words.split(" ")]);

test.each([
  ["many_stores_before_a_host_flag", "stream-race", /stream 1 of GPU 0 writes this after the last one/],
  ["read_before_the_acquire", "stream-race", /take reads this before it reads its first flag/],
  ["relaxed_stores", "stream-race", /never waits for/],
  ["field_beside_a_widened_load", "stream-race", /never waits for/],
  ["far_apart", "stream-race", /waited only for work that was queued before/],
  ["one_call_ahead", "deadlock", /waits for exactly 1, .* can overwrite that with 2 .* at least/],
  ["pipeline_of_launches", "stream-race", /produce on stream 1/],
  ["pipeline_in_a_loop", "stream-race", /produce on stream 1/],
  [
    "ring_with_a_late_consumer",
    "stream-race",
    /receive on stream 2 .* that send_through_ring on stream 1 .* happened to poll late/,
  ],
  ["ring_after_its_producer", "stream-race", /receive on stream 2/],
  ["one_block_ahead", "deadlock", /waits for .* to be 4; it is 5.* at least that value/],
  ["stream_waits_for_one_value", "deadlock", /^hipStreamWaitValue32 .* waits for exactly 1, .* with 2/],
  ["coarse_flags_between_gpus", "not-coherent", /polls coarse-grained memory .* hipDeviceMallocFinegrained/],
  ["poll_into_shared_memory", "not-coherent", /polls coarse-grained memory for a value from the host/],
])("%s is silent, and with its bug is a %s", async (name, kind, story) => {
  expectClean(await scenario(name));
  const { errors, stderr } = await scenario(`${name} bug`);
  expect(errors[0]?.kind, stderr).toBe(kind);
  expect(`${errors[0].message} ${errors[0].help}`).toMatch(story);
});

test.each([
  "exact_waits_in_turn",
  "lock_between_streams",
  "ticket_lock_and_a_flag",
  "late_polls_that_need_what_they_read",
])("%s is silent", async (name) => expectClean(await scenario(name)));

test("where atomic stores are plain instructions, flags still order, and two such stores are only a warning", async () => {
  expectClean(await scenario("many_stores_before_a_host_flag", "gfx1100"));
  const { status, findings } = await scenario("relaxed_stores", "gfx1100");
  expect([status, findings]).toMatchObject([0, [{ kind: "stream-race", severity: "warning" }]]);
});

test("a finding in a graph names the capture and the replay, once for all replays", async () => {
  const { errors, stderr } = await scenario("replayed_graph bug");
  expect(errors, stderr).toHaveLength(1);
  const details = errors[0].sites.map(({ role, detail }) => `${role} ${detail}`);
  expect(details.slice(1, 3)).toEqual([expect.stringMatching(/^launch .*into a graph$/), "replay hipGraphLaunch"]);
});
