// tests/docs/findings.test.ts holds the reports of `hipsan run` to the schema.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import * as logs from "../explain/samples.ts";
import { root } from "../support/compile.ts";
import { hipsan } from "../support/run.ts";
import { reportErrors } from "./validate.ts";

const fixture = (name: string) => join(root, "tests", "report", "version-1", name);

async function json(args: string[], input?: string) {
  return JSON.parse((await hipsan([args[0], "--json", "-", ...args.slice(1)], { cwd: root, input })).stdout);
}

test("the schema has every field that explain writes", async () => {
  const abort = logs.queueAbort("MEMORY_APERTURE_VIOLATION", "0x29");
  const lines = [logs.overrun(), logs.dmesgBlock(), abort, logs.QUEUE_DUMP, logs.DEBUGGER_STOP, logs.NO_CODE];
  const report = await json(["explain"], lines.flat().join("\n"));
  const fields = report.faults.flatMap(Object.keys);
  expect(fields).toEqual(expect.arrayContaining(["allocation", "status", "dispatch", "frames", "pointers"]));
  expect([report.traces.length > 0, reportErrors(report)]).toEqual([true, []]);
  expect(reportErrors({ ...report, faults: [{ unheardOf: 1 }] })).toHaveLength(1);
});

test("the schema has every field that compat writes", async () => {
  const report = await json(["compat", "--gpu", "w7900", "examples"]);
  expect([report.binaries.length, report.sources > 0, reportErrors(report)]).toEqual([1, true, []]);
});

// Users keep such files, so these two must never be edited to make a test pass.
test("a report of version 1 opens whole", async () => {
  expect(await json(["report", fixture("report.json")])).toEqual(
    JSON.parse(readFileSync(fixture("report.json"), "utf8")),
  );
});

test("suppressions of version 1 open whole, and each rule still matches", async () => {
  const report = await json(["report", "--suppressions", fixture("rules.supp"), fixture("report.json")]);
  const rules = readFileSync(fixture("rules.supp"), "utf8").match(/^[^#\n].*/gm) ?? [];
  expect(report.findings).toEqual([]);
  expect(report.suppressions.slice(0, rules.length)).toEqual(rules.map((rule) => ({ rule, matches: 1 })));
});
