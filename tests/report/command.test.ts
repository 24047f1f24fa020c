// `hipsan report`, and through it what all commands do with files and suppressions.
import { lstatSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import type { Finding } from "../../src/report/finding.ts";
import { Reporter, type ReportOptions } from "../../src/report/reporter.ts";
import { parseSuppressions, suppresses } from "../../src/report/suppressions.ts";
import { hipsan } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { bare, race, reportOf, wrongDevice } from "./samples.ts";

const cwd = join(scratchFolder(), "résumé dir");
mkdirSync(cwd);
const report = (...args: string[]) => hipsan(["report", ...args], { cwd });
const read = (name: string) => readFileSync(join(cwd, name), "utf8");

function save(name: string, content: object | string) {
  const isRaw = typeof content === "string" || content instanceof Buffer;
  writeFileSync(join(cwd, name), isRaw ? content : JSON.stringify(content, null, 1));
  return name;
}

function inCommand(command: string, finding: Finding, checkout = "") {
  for (const frame of finding.sites[0].frames) if (!frame.file?.startsWith("/")) frame.file = checkout + frame.file;
  return { ...finding, process: { pid: command.length, command } };
}

describe("merging", () => {
  const first = save("first.json", reportOf(inCommand("./fft-test", wrongDevice())));
  const second = save("second.json", reportOf(race(), inCommand("./other", wrongDevice(), "/builds/7/")));

  test("keeps one finding for each place, across checkouts, and names every command", async () => {
    const { status, stderr } = await report(first, second, first, "--json", "merged.json");
    expect(status).toBe(66);
    expect(JSON.parse(read("merged.json")).findings).toMatchObject([
      { kind: "wrong-device", count: 32, process: { command: "./fft-test" }, otherCommands: ["./other"] },
      { kind: "stream-race", count: 1 },
    ]);
    expect(stderr).toContain("./fft-test; also in ./other");
    expect(stderr).toMatch(/hipsan: 2 errors\n$/);
  });

  test("the exit status follows the findings", async () => {
    const runs = await Promise.all([
      report(save("empty.json", reportOf())),
      report(save("gap.json", reportOf(bare("unsupported")))),
      report(first, "--error-exitcode", "3"),
    ]);
    expect(runs.map(({ status }) => status)).toEqual([0, 125, 3]);
  });

  test("a byte-order mark, UTF-16 and CRLF change nothing", async () => {
    const text = `\ufeff${read(first).replaceAll("\n", "\r\n")}`;
    const variants = [save("bom.json", text), save("wide.json", Buffer.from(text, "utf16le"))];
    const [clean, ...others] = await Promise.all([first, ...variants].map((name) => report(name)));
    expect(others).toEqual([clean, clean]);
  });

  test.each([
    ["", "it is empty"],
    ['{"version": 1, "find', "JSON"],
    ['{"version": "2.1.0", "runs": []}', "it is SARIF"],
    ['{"version": 2, "findings": []}', "it has version 2"],
    [JSON.stringify(reportOf({ ...race(), count: -1 })), "/findings/0/count must be >= 0"],
    ["[".repeat(100_000) + "]".repeat(100_000), "nested more than 32 deep"],
  ])("bad report %#: one line names the cause, and the old output is kept", async (text, cause) => {
    const { status, stderr } = await report(first, save("bad.json", text), "--json", save("old.json", "old"));
    expect([status, read("old.json")]).toEqual([125, "old"]);
    expect(stderr).toMatch(/^hipsan: bad\.json is not a hipsan report: .*\n$/);
    expect(stderr).toContain(cause);
  });

  test("an output that cannot be written is refused before any work", async () => {
    expect(await report(first, "--html", "missing/page.html")).toMatchObject({
      status: 125,
      stderr: "hipsan: cannot write missing/page.html: no such file or directory\n",
    });
  });

  test("files are written through links, to standard output and under the process id, leaving nothing else", async () => {
    symlinkSync(save("target.sarif", ""), join(cwd, "link.sarif"));
    const { stdout } = await report(first, "--sarif", "link.sarif", "--json", "/dev/stdout", "--html", "page-%p.html");
    expect(JSON.parse(stdout).findings).toHaveLength(1);
    expect(lstatSync(join(cwd, "link.sarif")).isSymbolicLink()).toBe(true);
    expect(JSON.parse(read("target.sarif")).version).toBe("2.1.0");
    expect(readdirSync(cwd).filter((name) => /^page|^\./.test(name))).toEqual([
      expect.stringMatching(/^page-\d+\.html$/),
    ]);
  });
});

describe("suppressions", () => {
  test.each([
    ["wrong-device", true],
    ["leak", false],
    ["* kernel=stockham_pass  # known", true],
    ["* kernel=stockham", false],
    ['* kernel="void stock*<8>(float2*, *)"', true],
    ["wrong-device library=libfft.so*", true],
    ["wrong-device library=fft.so*", false],
    ["wrong-device file=fft.hip function=stockham_*", true],
    ["wrong-device file=fft.hip function=main", false],
    ['* message="*belongs to GPU 0"', true],
  ])("%s: %s", (rule, expected) => {
    expect(suppresses(parseSuppressions(rule, "rules")[0], wrongDevice())).toBe(expected);
  });

  test("a wildcard does not hide what hipsan could not check", () => {
    const rules = parseSuppressions("*\nunsupported", "rules");
    expect(rules.map((rule) => suppresses(rule, bare("unsupported")))).toEqual([false, true]);
  });

  test.each([
    ["\n# fine\nleaks", 'rules:3: "leaks" is not a kind of finding'],
    ["leak kernal=x", 'rules:1: "kernal" is not one of kernel, library'],
    ['leak kernel="open', "rules:1: expected KEY=PATTERN"],
  ])("%j is refused", (text, message) => expect(() => parseSuppressions(text, "rules")).toThrow(message));

  test("generated rules hide their findings; a rule is unused only if no shard used it", async () => {
    const [one, two] = [save("one.json", reportOf(wrongDevice())), save("two.json", reportOf(race()))];
    await report(one, two, "--gen-suppressions", "rules");
    expect(read("rules")).toContain("wrong-device kernel=stockham_pass file=fft.hip\n");
    save("rules", `\ufeff${read("rules")}leak\n`.replaceAll("\n", "\r\n"));
    const shards = await Promise.all([one, two].map((name) => report(name, "--suppressions", "rules", "--json", name)));
    expect(shards.map(({ status, stderr }) => [status, stderr.match(/unused/g)?.length])).toEqual([
      [0, 2],
      [0, 2],
    ]);
    expect((await report(one, two)).stderr).toBe(
      "hipsan: warning: unused suppression: leak\nhipsan: no errors, 2 suppressed\n",
    );
  });
});

test("generated rules also hide the findings that were counted with another", () => {
  const origin = { role: "origin", frames: [{ file: "load.h", line: 7 }] };
  const useIn = (kernel: string) => ({
    ...bare("uninitialized"),
    kernel,
    sites: [{ role: "access", frames: [] }, origin],
  });
  const shown = (options: ReportOptions) => {
    const reporter = new Reporter(options, { write: () => {} });
    for (const kernel of ["first", "second"]) reporter.add(useIn(kernel));
    return reporter.finish().findings.length;
  };
  const rules = join(cwd, "joined rules");
  expect([shown({ genSuppressions: rules }), shown({ suppressions: rules })]).toEqual([1, 0]);
});

test("a new finding gets its source text, and a saved one opens no file", () => {
  const file = join(cwd, save("k.hip", "\ufeffone\r\ntwo\r\nthree\r\nfour\r\n"));
  const finding = (line: number) => ({ ...bare("leak"), sites: [{ role: "call", frames: [{ file, line }] }] });
  const reporter = new Reporter({}, { write: () => {} });
  reporter.add(finding(1));
  reporter.add(finding(5));
  reporter.addSaved(reportOf(finding(1)));
  expect(reporter.findings.map(({ sites }) => sites[0].excerpt)).toEqual([
    { firstLine: 1, lines: ["one", "two", "three"] },
    undefined,
    undefined,
  ]);
});
