// What the init and races checks must make of each scenario in init.hip and races.hip.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { Site } from "../../src/report/finding.ts";
import { compile, root } from "../support/compile.ts";
import { run } from "../support/run.ts";

const file = (program: string) => join(root, "tests", "checks", `${program}.hip`);

const linesMarked = (program: string, mark: string) =>
  readFileSync(file(program), "utf8")
    .split("\n")
    .flatMap((line, index) => (line.endsWith(`// ${mark}`) ? [index + 1] : []));

/** The line of the innermost frame that bears the mark. */
const lineOf = ({ frames }: Site, program: string, mark: string) =>
  frames.find((it) => it.file?.endsWith(`${program}.hip`) && linesMarked(program, mark).includes(it.line ?? 0))?.line;

const CORRECT = {
  init: [
    "padding_and_bit_fields",
    "packed_bytes_and_halves",
    "short_atomic_beside_unwritten",
    "short_atomics_at_the_end",
    "atomics_that_write",
    "partial_tiles",
    "result_left_on_the_device",
    "host_stores_directly",
  ],
  races: [
    "lds_flag_set_first",
    "lds_flag_awaited_first",
    "lds_ring",
    "full_ring",
    "newest_in_lds",
    "cached_count_in_lds",
    "volatile_flag",
    "lds_lock",
    "global_lock",
    "ticket_lock",
    "chain_of_blocks",
    "byte_flags",
    "counter_barrier",
    "grid_sync",
    "same_value",
    "neighbouring_bytes",
    "votes",
    "early_exit",
    "compare_and_swap_loops",
    "speculated_load",
    "guarded_tests",
    "guard_closes_late",
    "relaxed_peek",
    "wide_swap_loop",
    "volatile_peek",
    "lanes_agree",
    "replicated_update",
    "tested_once",
    "acquired_once",
    "relaxed_stores",
    "relaxed_stores_in_lds",
    "field_beside_a_widened_load",
  ],
};

/** The scenario, the mark on the offending line, and the message. */
const UNINITIALIZED: [string, string, RegExp][] = [
  ["one_word_of_many", "the branch", /^a branch depends on offset 358420 of a 358,912-byte allocation/],
  ["through_a_peer", "the branch", /^a branch depends on offset 280 of a 512-byte allocation/],
  ["unwritten_again", "the branch", /^a branch depends on offset 36 of/],
  ["recycled_pool_memory", "the branch", /offset 0 of a 512-byte pool allocation/],
  ["result_copied", "the copy", /^hipMemcpy gave the host a result computed from offset 400 of a 512-byte/],
  ["result_in_pinned_memory", "the doubling", /^a result stored in host memory was computed from offset 400 /],
  ["float_accumulator", "the copy", /computed from offset 0 of a 4-byte allocation/],
  [
    "result_in_a_variable",
    "the variable's copy",
    /^hipMemcpyFromSymbol gave the host a result computed from offset 400 /,
  ],
  ["private_array", "the private index", /^an address depends on offset \d+ of the thread's private memory/],
  ["stale_lds", "the shared index", /^an address depends on offset 12 of the block's shared memory/],
  ["first_thread_is_named", "the wide branch", /^a branch depends on offset 24 of a 1024-byte allocation/],
];

/** The scenario, whose name marks both lines, and the message followed by the help. */
const RACING: [string, RegExp, string?][] = [
  ["read_after_write", /reads shared memory that another wave of its block wrote.*__syncthreads/],
  ["unwritten_index", /writes shared memory that another wave of its block read/],
  ["write_after_read", /writes shared memory that another wave of its block read/],
  ["first_come", /reads shared memory that another wave of its block wrote/],
  ["late_behind_guard", /shared memory that another wave of its block/],
  ["loop_bound", /reads shared memory that another wave of its block wrote/],
  ["cleared_too_late", /atomically updates shared memory that another wave of its block/],
  ["last_block_is_not_last", /reads memory that another block atomically updated/],
  ["one_byte", /writes memory that another block wrote/],
  ["in_place_stencil", /writes memory that another block read.*second buffer/],
  ["input_written_last", /(writes|reads) memory that another block (read|wrote)/],
  ["flag_before_data", /reads memory that another block wrote.*Signal afterwards/],
  ["no_fence", /reads memory that another block wrote.*__threadfence/, "missing-fence"],
  ["lanes_in_lds", /two threads of one wave store different values to the same shared memory/],
  ["lanes_in_rows", /two threads of one wave store different values to the same memory/],
  ["wrong_flag", /reads memory that another block wrote/],
  ["specialised_waves", /reads shared memory that another wave of its block wrote/],
  ["late_round", /reads shared memory that another wave of its block wrote/],
  ["volatile_elements", /shared memory that another wave of its block/],
  ["linked_list", /reads memory that another block wrote/],
  ["write_after_ticket", /reads memory that another block wrote/],
];

export function describeScenarios(program: keyof typeof CORRECT, arch: string, level: string) {
  const scenario = async (name: string, env = {}) =>
    run([await compile(file(program), { arch, flags: [level, "-gline-tables-only"] }), name], {
      options: ["--check", "all"],
      env,
    });

  describe(`${program} on ${arch} at ${level}`, () => {
    test.each(CORRECT[program])("%s is correct", async (name) => {
      const { status, errors, stderr } = await scenario(name);
      expect({ status, errors }, stderr).toEqual({ status: 0, errors: [] });
    });

    if (program === "init") {
      test.each(UNINITIALIZED)("%s uses an unwritten value", async (name, mark, message) => {
        const { errors, stderr } = await scenario(name);
        expect(errors, stderr).toMatchObject([{ kind: "uninitialized", message: expect.stringMatching(message) }]);
        expect([lineOf(errors[0].sites[0], program, mark)]).toEqual(linesMarked(program, mark));
        expect(errors[0].sites.map(({ role }) => role)).toContain("origin");
      });

      test("bits that it can no longer follow do not pass in silence", async () => {
        expect((await scenario("exact_bits_lost")).stderr).toContain("the init check stopped following");
      });
    } else {
      test.each(RACING)("%s races", async (...[name, story, kind = "data-race"]) => {
        const { errors, stderr } = await scenario(name);
        expect(errors[0]?.kind, stderr).toBe(kind);
        expect(`${errors[0].message} ${errors[0].help}`).toMatch(story);
        const lines = errors[0].sites.slice(0, 2).map((site) => lineOf(site, program, name));
        expect(new Set(lines), stderr).toEqual(new Set(linesMarked(program, name)));
      });

      // Unoptimised code keeps each value that it polls, so that nothing shows that an earlier one would have done.
      if (level !== "-O0") {
        test("a ring that can overwrite an unread slot races, although its consumer polls late", async () => {
          const { errors, stderr } = await scenario("overfull_ring");
          expect(errors[0]?.message, stderr).toMatch(/shared memory that another wave of its block/);
        });
      }

      test("a macro that may hide an atomic load is no error", async () => {
        const { status, stderr } = await scenario("tested_in_a_macro");
        expect(status, stderr).toBe(0);
      });

      test.each(["tested_once", "acquired_once"])("without lines, %s is no error", async (name) => {
        const { status, findings, stderr } = await scenario(name, { HIPSAN_SYMBOLIZER: "/bin/false" });
        // Unoptimised code reaches LDS by flat instructions, which on most targets show that they are atomic.
        const severities = level === "-O0" && arch !== "gfx90a" ? [] : ["warning"];
        expect([status, ...new Set(findings.map(({ severity }) => severity))], stderr).toEqual([0, ...severities]);
      });

      test("two lines that race in both orders are one finding", async () => {
        const { errors, stderr } = await scenario("either_first");
        expect(errors, stderr).toMatchObject([{ kind: "data-race", count: 256 }]);
      });

      test("races that follow from a raced test are counted with it", async () => {
        const { errors, stderr } = await scenario("parted_ways");
        expect(errors, stderr).toHaveLength(1);
        const lines = errors[0].sites.slice(0, 2).map((site) => lineOf(site, program, "parted_ways"));
        expect(new Set(lines)).toEqual(new Set(linesMarked(program, "parted_ways")));
        expect(errors[0].notes).toContainEqual(expect.stringMatching(/includes \d+ other places with the same cause/));
      });

      test("races on values that are only passed on stay apart", async () => {
        const { errors, stderr } = await scenario("two_missing_barriers");
        expect(errors.filter(({ kind }) => kind === "data-race").length, stderr).toBe(2);
      });
    }
  });
}
