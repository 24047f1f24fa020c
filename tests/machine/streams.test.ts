import { expect, test } from "vitest";
import { expectClean, scenariosOf } from "./scenarios.ts";

const scenario = scenariosOf("ordering.hip");

test("a long queue behind a kernel that waits for the host", async () =>
  expectClean(await scenario("queue_behind_a_gate")));

test.each([
  ["event_recorded_too_early", "waited only for work that was queued before produce"],
  ["through_a_third_stream", "Call hipEventRecord on stream 1 of GPU 0 after consume"],
  ["reused_pool_block", "after hipMallocAsync"],
  ["reader_runs_first", "after produce_slowly"],
  ["null_stream", "the null stream and non-blocking streams do not wait"],
  ["fill_that_does_not_wait", "hipMemset returns before it is done"],
  ["fill_that_was_asked_to_wait", "hipMemset returns before it is done"],
  ["destroyed_stream", "stream 2 of GPU 0 never waits for stream 1"],
  ["updated_graph_with_memory", "never waits for"],
  ["finished_but_never_waited_for", "stream 2 of GPU 0 never waits for stream 1"],
  ["another_host_thread", "never waits for"],
  ["interleaved_columns", "before hipMemset2DAsync"],
  ["atomics_and_their_reset", "after hipMemsetAsync"],
  ["release_and_acquire", "never waits for"],
  ["compare_and_swap", "never waits for"],
  ["host_polls_a_flag", "never waits for"],
  ["host_sets_a_flag", "never waits for"],
  ["value_wait", "never waits for"],
  ["graph_edge", "no edge or wait leads from produce to consume"],
  ["free_under_a_peer", "hipFree does not wait for the null stream of GPU 1"],
  ["another_process", "before telling the other process"],
])("%s is silent, and without its wait is a race", async (name, help) => {
  expectClean(await scenario(name));
  const { status, errors, stderr } = await scenario(`${name} bug`);
  expect([status, errors[0]?.kind], stderr).toEqual([66, "stream-race"]);
  expect(errors[0].help).toContain(help);
  expect(errors[0].sites.map(({ role }) => role)).toEqual(expect.arrayContaining(["access", "conflict", "allocation"]));
});

test("one kernel that races from two launch sites is two findings", async () => {
  const { errors, stderr } = await scenario("two_missing_waits");
  expect(errors, stderr).toMatchObject([{ kind: "stream-race" }, { kind: "stream-race" }]);
});
