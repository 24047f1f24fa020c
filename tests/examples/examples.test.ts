import { describe, expect, test } from "vitest";
import catalogue from "../../examples/examples.json" with { type: "json" };
import { widened } from "../support/breadth.ts";
import { ALL_CHECKS, expectBug, expectClean, linesOf, script, siteOf } from "./example.ts";

// examples.long.ts tries eight.
const STRICTEST = [...ALL_CHECKS, "--schedules", "2"];
const containing = (...parts: string[]) => parts.map((part) => expect.stringContaining(part));

describe("npm run example", () => {
  test("lists each example with its release and its bugs", () => {
    const { status, stdout } = script();
    expect(status).toBe(0);
    for (const [name, { options, bugs }] of Object.entries(catalogue)) {
      const entry = stdout.split("\n\n").find((text) => text.startsWith(name));
      expect(entry).toContain(`ROCm ${options.rocm}`);
      for (const kind of Object.keys(bugs)) expect(entry).toContain(`--bug ${kind}`);
    }
  });

  test.each([
    [["constructor"], '"constructor" is not one of symmetric-memory, fft-plans'],
    [["fft-plans", "--bug", "deadlock"], "for fft-plans, --bug takes one of wrong-device"],
    [["fft-plans", "--bug"], "--bug takes one of"],
    [["fft-plans", "--arch", "mi300x"], "--arch takes a target"],
  ])("refuses %j", (args, message) => {
    expect(script(...args)).toMatchObject({ status: 125, stderr: expect.stringContaining(message) });
  });
});

describe("symmetric-memory", () => {
  test.each(widened(["default"], ["all"]))(
    "is right on 5 ranks, in groups of unequal size, with --check %s",
    (checks) => {
      expect(expectClean("symmetric-memory", "--gpus", "5", "--check", checks, "--leak-check").split("\n")).toEqual(
        expect.arrayContaining([
          "world: one-shot all-reduce of 10000 floats is right on 5 ranks",
          "world: two-shot all-reduce of 70001 floats is right on 5 ranks",
          "even: one-shot all-reduce of 1000 floats is right on 3 ranks",
          "odd: one-shot all-reduce of 1000 floats is right on 2 ranks",
        ]),
      );
    },
  );

  test("is clean under 2 schedules, on a release that imports descriptors by address", () => {
    expect(expectClean("symmetric-memory", "--gpus", "2", "--rocm", "6.4", ...STRICTEST)).toContain("two-shot");
  });

  test("double-map shows both calls", () => {
    const [second, first] = expectBug("symmetric-memory", "double-map", 66, "--gpus", "2").sites.map(linesOf);
    expect(second[0]).toContain("A line pasted twice");
    expect(first[0]).toBe("CHECK(hipMemMap(address, bytes, 0, handle, 0));");
    expect(first.slice(1)).toEqual(second.slice(1));
  });
});

describe("fft-plans", () => {
  test("is right and clean", () => {
    const printed = expectClean("fft-plans", ...STRICTEST);
    expect(printed).toMatch(/real +length +32, batch 3, forward and inverse on 2 GPUs/);
    expect(printed).toContain("complex length 512");
  });

  test("wrong-device leads from the twiddle's load to the first plan", () => {
    const finding = expectBug("fft-plans", "wrong-device", 66);
    expect(finding.message).toBe("GPU 1 read memory that belongs to GPU 0");
    expect(linesOf(finding.sites[0])[0]).toContain("twiddles[");
    expect(siteOf(finding, "launch").label).toContain("GPU 1");
    expect(siteOf(finding, "allocation").label).toContain("GPU 0");
    expect(linesOf(siteOf(finding, "allocation"))).toEqual(
      expect.arrayContaining(containing("twiddles =", "new Tables(", "forward(cache", "trips.emplace_back")),
    );
    expect(finding.help).toContain("never enabled");
  });
});

describe("transfer-bench", () => {
  test("validates all pairs, and is clean", () => {
    const printed = expectClean("transfer-bench", "--gpus", "2", ...STRICTEST);
    expect(printed).toMatch(/GPU 1: AMD Instinct MI300X at \S+, link\/hops to each GPU: xGMI\/1 +-/);
    expect(printed).toMatch(/^kernel +H0.* D0 +D1 +F0 +F1 +X0 +X1$/m);
    // The CPU reaches all but the two places in fabric memory.
    const places = printed.match(/^DMA +(.*)/m)[1].split(/ +/).length;
    expect(printed).toContain(`${2 * places ** 2 + (places - 2) ** 2 + 1} transfers validated`);
  });

  test("wrong-device shows hipMemCreate and the last hipSetDevice", () => {
    const { message, sites } = expectBug("transfer-bench", "wrong-device", 66, "--gpus", "2");
    expect(message).toContain("on GPU 0 while GPU 1 is current");
    expect(sites.map((site) => linesOf(site)[0])).toEqual(containing("hipMemCreate(", "hipSetDevice(place.index)"));
  });

  test("numa-policy shows where the preference was set, and the allocation after the early return", ({ skip }) => {
    const { stdout, stderr } = script("transfer-bench", "--gpus", "1");
    expect(stderr).toContain("not a GPU's");
    skip(stdout.includes("NUMA policies are not available"), "this machine forbids set_mempolicy");
    const { severity, sites } = expectBug("transfer-bench", "numa-policy", 0, "--gpus", "1");
    expect(severity).toBe("warning");
    expect(linesOf(sites[0]).slice(0, 2)).toEqual(containing("numa_set_preferred(", "prefer_node(place.index)"));
    expect(linesOf(sites[1])[0]).toContain("hipHostMalloc(&staging_");
  });
});

describe("expert-dispatch", () => {
  test("is right on 8 ranks, in a reservation of terabytes", () => {
    expect(expectClean("expert-dispatch", ...ALL_CHECKS)).toBe(
      "uncached windows in a reservation of 1536 GiB\n2 rounds of dispatch and combine are right on 8 ranks\n",
    );
  });

  test("falls back to pinned memory on ROCm 7.0.0, and is clean under 2 schedules", () => {
    expect(expectClean("expert-dispatch", "--gpus", "3", "--rocm", "7.0.0", ...STRICTEST)).toContain("pinned windows");
  });

  test("deadlock shows the flag's history", () => {
    const { message, sites } = expectBug("expert-dispatch", "deadlock", 66);
    expect(linesOf(sites[0])[1]).toContain("reached_call[peer]) != call");
    const [, flag, wanted, found] = sites[0].detail.match(/waits for (0x\w+) to be (\d+); it is (\d+)/);
    expect(Number(found)).toBe(Number(wanted) + 1);
    expect(message).toContain(`overwrote it with ${found} before this wave read it`);
    for (const call of [wanted, found]) {
      const write = sites.find(({ label }) => label === `${flag} set to ${call}`);
      expect(write.detail).toContain(`launch ${call} of combine`);
      expect(linesOf(write)[1]).toContain("reached_call[ranks.rank], call)");
    }
  });

  test("ROCm 7.0.0 refuses the uncached type", () => {
    const { message, sites } = expectBug("expert-dispatch", "api-error", 1, "--gpus", "2");
    expect(message).toContain("hipErrorInvalidValue: ROCm 7.0.0 lacks hipMemAllocationTypeUncached");
    expect(linesOf(sites[0])[1]).toContain("sizeof(Layout), properties");
  });
});

describe("event-generator", () => {
  test("agrees with the analytic cross-section, and is clean", () => {
    const printed = expectClean("event-generator", ...STRICTEST);
    const [estimate, error, analytic] = printed
      .match(/(\S+) \+- (\S+) pb, analytic: (\S+) pb/)
      .slice(1)
      .map(Number);
    expect(Math.abs(estimate - analytic)).toBeLessThan(3 * error);
    expect(error).toBeLessThan(analytic / 100);
  });

  test("uninitialized blames the index on the padding of the buffer that it was loaded from", () => {
    const finding = expectBug("event-generator", "uninitialized", 66);
    // A batch of 1,000 four-byte indexes is padded to 1,024.
    expect(finding.message).toContain("an address depends on offset 4000 of a 4096-byte pool allocation");
    expect(linesOf(finding.sites[0])[0]).toContain("device_flavours[flavours[i]]");
    expect(linesOf(siteOf(finding, "allocation")).slice(0, 2)).toEqual(containing("hipMallocAsync", "padded_flavours"));
  });

  test("out-of-bounds blames the wild address on the scalar, and names the stride", () => {
    const finding = expectBug("event-generator", "out-of-bounds", 66);
    expect(finding.message).toContain("past the end of an 8-byte pool allocation");
    expect(linesOf(finding.sites[0]).slice(-2)).toEqual(containing("limits[observable]", "limit_for(min[i], k)"));
    expect(linesOf(siteOf(finding, "allocation"))).toContainEqual(expect.stringContaining("min_pt(kMinPt"));
    expect(finding.notes).toEqual(
      containing(
        "0x7f3a5c21d040, the number in min.stride[1]",
        "min.stride[1] = 0x7f3a5c21d040",
        "conditions before it",
      ),
    );
  });

  test("no-code-object names both targets and the cure", () => {
    const { message, help } = expectBug("event-generator", "no-code-object", 66);
    expect(message).toMatch(/gfx1100.*built for gfx942/);
    expect(help).toContain("--offload-arch=gfx1100");
  });
});
