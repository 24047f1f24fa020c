import { describe, expect, test } from "vitest";
import schema from "../../schema/report.schema.json" with { type: "json" };
import { statusForFindings } from "../../src/report/exit-status.ts";
import { FINDING_KINDS } from "../../src/report/finding.ts";
import { shortName } from "../../src/report/frames.ts";
import { renderSarif } from "../../src/report/sarif.ts";
import { renderFinding, wantsColor } from "../../src/report/text.ts";
import { bare, overrun, race, reportOf, withText, wrongDevice } from "./samples.ts";
import { sarifErrors } from "./validate.ts";

describe("text", () => {
  test("tells the whole story, without system headers, stubs or start-up code", () => {
    expect(renderFinding(wrongDevice()).split("\n")).toEqual([
      "error[wrong-device]: GPU 1 read memory that belongs to GPU 0",
      "  --> fft.hip:41  in stockham_pass, block (0,0,0) thread (3,0,0), 8 bytes; 15 more threads did the same",
      "   41 |   float2 w = twiddles[k];",
      "  launched on GPU 1   fft.hip:118  Plan::execute  <  main.cpp:37",
      "  allocated on GPU 0  fft.hip:77   PlanCache::get  <  main.cpp:24  (hipMalloc, 128 bytes)",
      "  help: peer access from GPU 1 to GPU 0 was never enabled.",
      "",
    ]);
  });

  test("gives function and offset where there is no line", () => {
    const sites = [{ role: "access", frames: [{ function: "k(int*)", module: "/x/app", offset: "0x4c" }] }];
    expect(renderFinding({ ...bare("leak"), sites })).toContain("--> app  in k+0x4c\n");
  });

  test.each([
    ["void a::run<&(void a::b::cut<a::T>(a::In<1>, int (*)(int))), 1>(long)", "run<&(cut<T>), 1>"],
    ["void (anonymous namespace)::each<4, at::Add<float> >(int)", "each<4, Add<float> >"],
    ["void apply<main::{lambda(int)#1}>(main::{lambda(int)#1})", "apply<main::{lambda#1}>"],
    [`void wide<${"int, ".repeat(99)}int>()`, `wide<${"int, ".repeat(39)}...`],
    ["plain(View<float>)", undefined],
  ])("without a line, a note gives the template arguments of %s", (kernel, expected) => {
    const noteAt = (place: object) => {
      const sites = [{ role: "access", frames: [{ function: kernel, ...place }] }];
      return /note: the kernel is (.*)/.exec(renderFinding({ ...bare("out-of-bounds"), kernel, sites }))?.[1];
    };
    expect([noteAt({ offset: "0x4c" }), noteAt({ file: "a.hip", line: 3 })]).toEqual([expected, undefined]);
  });

  test("a deep stack keeps its ends and both sides of each call between binaries", () => {
    const frames = Array.from({ length: 30 }, (_, at) => ({
      function: `f${at}()`,
      file: "a.cpp",
      line: at + 1,
      module: at < 15 ? "libfft.so" : "app",
    }));
    const text = renderFinding({ ...bare("leak"), sites: [race().sites[0], { role: "allocation", frames }] });
    expect(text.match(/f\d+|\d+ frames/g)?.join()).toBe("f0,f1,f2,f3,f4,9 frames,f14,f15,11 frames,f27,f28,f29");
  });

  test("a deep stack keeps the user's call of a library of templates", () => {
    const folderAt = (at: number) => (at < 15 ? `/lib/include/${at < 2 ? "gpu" : "view"}` : "/home/app/src");
    const frames = Array.from({ length: 30 }, (_, at) => ({ function: `f${at}()`, file: `${folderAt(at)}/a.h` }));
    const text = renderFinding({ ...bare("leak"), sites: [race().sites[0], { role: "allocation", frames }] });
    expect(text.match(/f\d+|\d+ frames/g)?.join()).toBe("f0,f1,f2,f3,f4,10 frames,f15,11 frames,f27,f28,f29");
  });

  test("users' text cannot act on the terminal or forge a line", () => {
    const text = renderFinding(withText("\x1b]0;title\x07\r\nerror[leak]: \x9b2J\u202e"), { showProcess: true });
    expect(text.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
    expect(text.match(/^error/gm)).toHaveLength(1);
  });

  test("colour only on a terminal, and never with NO_COLOR", () => {
    const terminal = { isTTY: true };
    expect([wantsColor(terminal, {}), wantsColor({}, { FORCE_COLOR: "1" })]).toEqual([true, true]);
    expect(wantsColor(terminal, { NO_COLOR: "1", FORCE_COLOR: "1" })).toBe(false);
    expect([wantsColor({}, {}), wantsColor(terminal, { TERM: "dumb" })]).toEqual([false, false]);
    expect(renderFinding(wrongDevice(), { color: true })).toContain("\x1b[1;31merror[wrong-device]\x1b[0m");
  });

  test.each([
    ["unsigned int ns::sum<std::pair<int, float> >(int const*) const", "ns::sum"],
    ["(anonymous namespace)::helper(void (*)(int))", "helper"],
    ["Functor<int>::operator()(int) const", "Functor::operator()"],
    ["Vector::operator<<(int)", "Vector::operator<<"],
    ["void apply<main::{lambda(int)#1}>(main::{lambda(int)#1}) [clone .cold]", "apply"],
    ["main::{lambda(int)#1}::operator()(int) const", "main::{lambda#1}::operator()"],
    ["main", "main"],
    ["_ZN2ck12_GLOBAL__N_1L6kernelIiiEEvv", "ck::kernel"],
  ])("%s is shown as %s", (name, expected) => expect(shortName(name)).toBe(expected));
});

test("errors decide the exit status before gaps do, and warnings never", () => {
  const [error, gap, warning] = [bare("leak"), bare("unsupported"), bare("api-error", "warning")];
  const statuses = [[], [warning], [gap, warning], [gap, error]].map((findings) => statusForFindings(findings));
  expect(statuses).toEqual([undefined, undefined, 125, 66]);
  expect(statusForFindings([error], 0)).toBe(0);
});

test("the published schema knows every kind", () => {
  expect(schema.definitions.kind.enum).toEqual(FINDING_KINDS);
});

describe("SARIF", () => {
  const resultOf = (finding: Parameters<typeof reportOf>[0]) =>
    JSON.parse(renderSarif(reportOf(finding), process.cwd())).runs[0].results[0];

  test("validates against the OASIS schema", () => {
    const all = [wrongDevice(), overrun(), race(), withText("a b/é#%.hip"), ...FINDING_KINDS.map((kind) => bare(kind))];
    const text = renderSarif({ ...reportOf(...all), notes: ["a note"] });
    expect(sarifErrors(text)).toEqual([]);
    expect(sarifErrors(renderSarif(reportOf()))).toEqual([]);
    expect(sarifErrors(text.replace('"startLine": 41', '"startLine": 0'))).not.toEqual([]);
  });

  test("a rule has the three descriptions that GitHub requires", () => {
    const [rule] = JSON.parse(renderSarif(reportOf(bare("leak")))).runs[0].tool.driver.rules;
    expect(rule).toEqual({
      id: "leak",
      shortDescription: { text: "Something was never freed." },
      fullDescription: { text: "Something was never freed." },
      help: { text: expect.stringContaining('See "leak" in hipsan\'s docs/findings.md') },
    });
  });

  test("a result lies on the user's own line, relative to the checkout", () => {
    const finding = wrongDevice();
    finding.sites[0].frames[1].file = `${process.cwd()}/src dir/é.hip`;
    expect(resultOf(finding).locations[0].physicalLocation).toEqual({
      artifactLocation: { uri: "src%20dir/%C3%A9.hip", uriBaseId: "SRCROOT" },
      region: { startLine: 41 },
    });
  });

  test("a source that was compiled in another copy of the checkout is found in this one", () => {
    const finding = wrongDevice();
    finding.sites[0].frames[1].file = "/builds/7/job/examples/demo/demo.hip";
    expect(resultOf(finding).locations[0].physicalLocation.artifactLocation.uri).toBe("examples/demo/demo.hip");
  });

  test("a fault inside a library lies on the line that launched it", () => {
    const finding = wrongDevice();
    finding.sites[0].frames = [{ function: "gemm", module: "/opt/rocm/lib/librocblas.so", offset: "0x10" }];
    expect(resultOf(finding).locations[0].physicalLocation.region).toEqual({ startLine: 118 });
  });

  test("users' text makes no link and no placeholder", () => {
    expect(resultOf(bare("leak", "error", "[x](1) {0}")).message.text).toBe("\\[x\\](1) {{0}}");
  });
});
