import { join } from "node:path";
import { expect, test } from "vitest";
import { expectClean } from "../../machine/scenarios.ts";
import { compile, root } from "../../support/compile.ts";
import { run } from "../../support/run.ts";

const scenario = async (...words: string[]) =>
  run([await compile(join(root, "tests", "checks", "waits", "waits.hip")), ...words]);

test.each([
  ["one_too_many_left", /^a wave uses v\d+ .* put s_waitcnt vmcnt\(1\)/],
  ["register_used_again", /^a wave overwrites v\d+ .* put s_waitcnt vmcnt\(0\)/],
  ["default_for_other_lanes", /^a wave uses v\d+ /],
  ["scalar_loads_in_any_order", /^a wave uses s\d+ .* only s_waitcnt lgkmcnt\(0\)/],
  ["path_that_no_wave_takes", /^a wave uses v\d+ .* put s_waitcnt vmcnt\(0\)/],
  ["skipped_in_one_round", /^a wave uses v20 .* put s_waitcnt vmcnt\(0\)/],
  ["arm_that_does_not_wait", /^a wave uses v\d+ /],
  ["load_for_no_lane", /^a wave uses v\d+ /],
  ["use_by_no_lane", /^a wave uses v\d+ /],
  ["tile_awaited_on_one_path", /^a wave reads offset 0 of the block's shared memory .* vmcnt\(0\)/],
  ["double_buffered_tiles", /^a wave reads offset 0 of the block's shared memory .* vmcnt\(1\)/],
  ["wait_after_the_barrier", /while wave 1's load .* a barrier does not wait/],
])("%s is silent, and with its bug misses a wait", async (name, story) => {
  expectClean(await scenario(name));
  const { errors, stderr } = await scenario(name, "bug");
  expect(errors[0]?.kind, stderr).toBe("missing-wait");
  expect(`${errors[0].message} ${errors[0].help}`).toMatch(story);
});
