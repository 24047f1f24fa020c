import { expect, test } from "vitest";
import { HOT, LANES_ONLY } from "../support/run.ts";
import { checkReport, FAULTY_CASES, reportOf } from "./cases.ts";

test.each(FAULTY_CASES)("the report of %s is the kept one", checkReport);

// Where a waiting wave is caught in its loop depends on how its code was compiled.
const repeatable = FAULTY_CASES.filter((name) => !name.startsWith("deadlock-"));

test.each(repeatable)("hot code, and the slow path alone, report the same on %s", async (name) => {
  const report = await reportOf(name);
  for (const env of [HOT, LANES_ONLY]) expect(await reportOf(name, env), env.TUNING).toBe(report);
});
