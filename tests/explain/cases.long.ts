import { describe, expect, test } from "vitest";
import { CASES } from "../cases/cases.ts";
import { scratchFolder } from "../support/scratch.ts";
import { blameOf, TRACEABLE, traceCase } from "./traced-cases.ts";

const scratch = scratchFolder();
const faulty = CASES.filter((name) => TRACEABLE.test(name));

// A 6.2 trace names threads and hides unknown pointers, and a 7.1 trace does the opposite.
describe.each(["6.2", "7.1"])("on ROCm %s", (rocm) => {
  test.each(faulty)("explain blames what run does in %s", async (name) => {
    const { ran, explained } = await traceCase(name, scratch, rocm);
    expect(blameOf(explained.findings[0])).toEqual(blameOf(ran.errors[0]));
  });

  const correct = [...CASES.filter((name) => name.startsWith("clean-")), ...faulty];
  test.each(correct)("explain finds nothing in the correct form of %s", async (name) => {
    const { explained } = await traceCase(name, scratch, rocm, name.startsWith("clean-") ? [] : ["-DFIXED"]);
    expect(explained.traces[0].calls).toBeGreaterThan(0);
    expect([explained.findings, explained.faults]).toEqual([[], []]);
  });
});
