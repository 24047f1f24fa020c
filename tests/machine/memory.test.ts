import { readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { compile, root } from "../support/compile.ts";
import { run, type Settings } from "../support/run.ts";

const source = join(root, "tests", "machine", "memory.hip");

async function scenario(name: string, options: string[] = [], env?: Settings["env"]) {
  return run([await compile(source, { flags: ["-O1", "-g"] }), name], { options, env });
}

async function expectClean(...args: Parameters<typeof scenario>) {
  const { status, errors, stderr } = await scenario(...args);
  expect({ status, errors }, stderr).toEqual({ status: 0, errors: [] });
}

/** The line that ends in a comment with the scenario's name. */
const lineOf = (name: string) =>
  readFileSync(source, "utf8")
    .split("\n")
    .findIndex((text) => text.endsWith(`// ${name}`)) + 1;

describe("with more allocations than can each have a mapping", () => {
  test("every kind of memory is there for system calls, and for threads with signals blocked", () =>
    expectClean("system_calls_after_many_allocations"));
  test("the host's use of freed memory is named at its line", async () => {
    const name = "host_reads_freed_after_many_allocations";
    const { errors } = await scenario(name);
    expect(errors).toMatchObject([{ kind: "use-after-free" }]);
    expect(errors[0].sites[0].frames[0].line).toBe(lineOf(name));
  });
  test("the host's store to one allocation does not make its neighbour written", async () => {
    const { errors } = await scenario("unwritten_after_many_allocations");
    expect(errors).toMatchObject([{ kind: "uninitialized", count: 1 }]);
  });
});

describe("whole GPUs", () => {
  test("all that eight report free can be allocated at once, and takes RAM only where it is touched", () =>
    expectClean("all_of_eight_gpus", ["--gpus", "8"]));
  test("small allocations between large ones leave the rest in one piece", () => expectClean("fragmented"));
  test("bounds are exact at the far end", async () => {
    const { errors } = await scenario("overrun_of_a_whole_gpu");
    expect(errors).toMatchObject([{ message: expect.stringContaining("just past the end of a 206,158,430,208-byte") }]);
  });
});

test.each(["touch_by_kernel", "touch_by_fill", "touch_by_host"])(
  "%s of more than there is RAM for ends the run, with a whole report",
  async (name) => {
    const { status, findings } = await scenario(name, ["--memory-limit", "64", "--time-limit", "100"]);
    const message = expect.stringMatching(
      /^out of memory: the run has touched \d?\d?\d MiB .* --memory-limit allows 64 MiB/,
    );
    expect({ status, findings }).toMatchObject({ status: 125, findings: [{ kind: "unsupported", message }] });
  },
);

describe("registered memory", () => {
  test("kernels' atomics lose nothing against the host's, wherever it lies", () =>
    expectClean("atomics_on_registered_memory"));
  test("nor do those on pageable memory", () => expectClean("atomics_on_pageable_memory", [], { HSA_XNACK: "1" }));
  test("keeps its bytes through forks, copies and overlapping ranges, and ends up private again", () =>
    expectClean("registered_memory_stays_the_programs"));
  test("the host may write between a kernel's bytes", () => expectClean("host_writes_between_a_kernels_bytes"));
  test("a large buffer from malloc can still grow", () => expectClean("registered_buffer_from_malloc"));
  test("a fork works once malloc has reused it", () => expectClean("forks_after_freeing_registered_memory"));
  test.for(["reads_into_fixed_buffer", "read_under_way_beside_a_copy"])(
    "io_uring still works: %s",
    async (name, { skip }) => {
      const { status, findings } = await scenario(name);
      skip(status === 77, "this machine forbids io_uring");
      expect({ status, findings }).toMatchObject({ status: 0, findings: [] });
    },
  );
  test("a large fill with zeros reaches it", () => expectClean("clears_registered_memory"));
  test("another thread may write to it while it is registered and unregistered", () =>
    expectClean("registering_loses_no_store"));
  test("nor does a system call on it fail, in another thread or a signal handler", () =>
    expectClean("registering_fails_no_system_call"));
  test("MADV_DONTNEED clears it", () => expectClean("discards_registered_pages"));
  test("kernels follow the program's new mapping at the same address", () =>
    expectClean("registered_memory_mapped_anew"));
  test("a store to a page that was unmapped is a use after free", async () => {
    const { errors } = await scenario("store_to_unmapped_registered_memory");
    expect(errors).toMatchObject([{ kind: "use-after-free", count: 64 }]);
  });
  test("a kernel's use of the host's address works, and is not portable unless the GPU promises it", async () => {
    expect(await scenario("host_address_in_kernel")).toMatchObject({
      status: 0,
      findings: [{ kind: "not-portable", severity: "warning" }],
    });
    expect(await scenario("host_address_in_kernel", ["--gpu", "mi300a"])).toMatchObject({ status: 0, findings: [] });
  });
  test("even there, a program that never asks for the GPUs' address hears of it", async () => {
    const { findings } = await scenario("host_address_never_translated", ["--gpu", "mi300a"]);
    expect(findings).toMatchObject([{ kind: "not-portable" }]);
  });
  test("the host cannot use the GPUs' address", async () => {
    expect((await scenario("device_address_on_host")).errors).toMatchObject([{ kind: "invalid-address" }]);
  });
});
