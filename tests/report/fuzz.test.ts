import fc from "fast-check";
import { expect, test } from "vitest";
import { UserError } from "../../src/base/user-error.ts";
import { decodeText } from "../../src/os/text-file.ts";
import type { Report } from "../../src/report/finding.ts";
import { renderHtml } from "../../src/report/html/page.ts";
import { renderSarif } from "../../src/report/sarif.ts";
import { mergeReports, parseReport } from "../../src/report/saved.ts";
import { generateSuppressions, matchesGlob, parseSuppressions, suppresses } from "../../src/report/suppressions.ts";
import { renderFinding } from "../../src/report/text.ts";
import { damaged, fuzzRuns } from "../support/fuzz.ts";
import { overrun, race, reportOf, withText, wrongDevice } from "./samples.ts";
import { sarifErrors } from "./validate.ts";

const sample = () => ({ ...reportOf(overrun(), race(), withText("x")), notes: ["n"], faults: [{ node: 2 }] });
const pieces = fc.constantFrom(...' *"#=/\\<>&()[]{}\n\r\t\x1b\0é\ud800\u2028\ufeffa', "..", "operator", ".so");
const anyText = fc.oneof(fc.string({ unit: pieces }), fc.string({ unit: "binary" }));

/** Gives nothing where the input is refused in the proper way. */
function unlessRefused<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch (error) {
    if (!(error instanceof UserError)) throw error;
    expect(error.message).not.toMatch(/\p{Cc}/u);
  }
}

function checkRenderings(report: Report) {
  const text = report.findings.map((finding) => renderFinding(finding, { showProcess: true })).join("");
  expect(text.replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
  expect(sarifErrors(renderSarif(report))).toEqual([]);
  expect(renderHtml(report).match(/<article/g) ?? []).toHaveLength(report.findings.length);
  const rules = parseSuppressions(decodeText(Buffer.from(generateSuppressions(report.findings))), "generated");
  expect(report.findings.filter((finding) => !rules.some((rule) => suppresses(rule, finding)))).toEqual([]);
}

function useSaved(text: string) {
  const report = unlessRefused(() => parseReport(text, "saved"));
  if (report) checkRenderings(parseReport(JSON.stringify(mergeReports([report, sample()])), "merged"));
}

function slots(value: object): [object, string][] {
  return Object.entries(value).flatMap(([key, child]): [object, string][] => [
    [value, key],
    ...(typeof child === "object" ? slots(child) : []),
  ]);
}

test("saved reports with damaged bytes", () => {
  const property = fc.property(damaged(Buffer.from(JSON.stringify(sample()))), (bytes) => useSaved(decodeText(bytes)));
  fc.assert(property, fuzzRuns(500));
});

test("saved reports with any value in any field", () => {
  const value = fc.oneof(anyText, fc.jsonValue(), fc.constantFrom(undefined, 0, -1, 2 ** 53 - 1, 1e308, [], ""));
  const property = fc.property(fc.noBias(fc.nat(slots(sample()).length - 1)), value, (index, replacement) => {
    const report = JSON.parse(JSON.stringify(sample()));
    const [parent, key] = slots(report)[index];
    Reflect.set(parent, key, replacement);
    useSaved(JSON.stringify(report));
  });
  fc.assert(property, fuzzRuns(1000));
});

test("any text in a finding", () => {
  fc.assert(
    fc.property(anyText, (text) => checkRenderings(reportOf(withText(text)))),
    fuzzRuns(500),
  );
});

test("suppression files", () => {
  const rules = Buffer.from('# known\nwrong-device kernel=stock* library="lib fft*"\n* file=a/b.hip message=*x*\n');
  const property = fc.property(damaged(rules), (bytes) => {
    for (const rule of unlessRefused(() => parseSuppressions(decodeText(bytes), "rules")) ?? []) {
      if (suppresses(rule, wrongDevice())) expect(["*", "wrong-device"]).toContain(rule.kind);
    }
  });
  fc.assert(property, fuzzRuns(2000));
});

test("globs agree with regular expressions", () => {
  const word = (letters: string) => fc.string({ unit: fc.constantFrom(...letters), maxLength: 8 });
  const agrees = (glob: string, text: string) =>
    matchesGlob(glob, text) === new RegExp(`^${glob.replaceAll("*", ".*")}$`).test(text);
  fc.assert(fc.property(word("ab*"), word("ab"), agrees), fuzzRuns(5000));
});
