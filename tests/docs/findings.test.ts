// Builds the examples of docs/findings.md into one program, and runs each with its bug and with its fix. These are
// real findings of nearly every kind, so the reports' formats are checked on them too.
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { FINDING_KINDS, type Finding } from "../../src/report/finding.ts";
import { reportErrors, sarifErrors } from "../report/validate.ts";
import { launchBrowser } from "../support/browser.ts";
import { compile, root } from "../support/compile.ts";
import { hipsan } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";

const page = readFileSync(join(root, "docs", "findings.md"), "utf8");
const sections = page.split(/^### /m).slice(1);
const examples = sections.flatMap((section) => {
  const [, diff] = /^```diff\n(.*?)^```/ms.exec(section) ?? [];
  const options = /With `(--[^`]+)`/.exec(section)?.[1].split(" ") ?? [];
  return diff ? { kind: section.split("\n")[0], diff, options } : [];
});

function programText(): string {
  const [, sharedKernels, setUp] = /^```cpp\n(.*?)\n\n(.*?)^```/ms.exec(page) ?? [];
  const forms = examples.flatMap(({ kind, diff }) =>
    Object.entries({ bug: /^\+.*\n/gm, fix: /^-.*\n/gm }).map(([form, leftOut]) => {
      const [statements, kernels = ""] = diff.replace(leftOut, "").replace(/^./gm, "").split("\n\n").reverse();
      const name = `${kind.replaceAll("-", "_")}_${form}`;
      return {
        definition: `namespace ${name} {\n${kernels}\nvoid run() {\n${setUp}${statements}hipDeviceSynchronize();\n}\n}`,
        call: `if (argv[1] == std::string("${kind} ${form}")) ${name}::run();`,
      };
    }),
  );
  const includes = ["hip/hip_runtime.h", "numa.h", "string", "unistd.h"].map((name) => `#include <${name}>`);
  const main = ["int main(int, char** argv) {", ...forms.map(({ call }) => call), "}\n"];
  return [...includes, sharedKernels, ...forms.map(({ definition }) => definition), ...main].join("\n");
}

// Not in the scratch folder, so that the build is kept between runs.
const source = join(root, "build", "findings.hip");
const folder = scratchFolder();
const saved = (name: string) => join(folder, `${name}.json`);
const load = (name: string) => JSON.parse(readFileSync(saved(name), "utf8"));
let program: string;
beforeAll(async () => {
  mkdirSync(join(root, "build"), { recursive: true });
  writeFileSync(source, programText());
  program = await compile(source, { flags: ["-O1", "-g", "-lnuma"] });
});

test("the page has every kind", () => {
  expect(sections.map((section) => section.split("\n")[0]).sort()).toEqual([...FINDING_KINDS].sort());
});

test.each(examples)("$kind", async ({ kind, options }) => {
  const run = (form: string, ...more: string[]) =>
    hipsan(["run", ...more, "--json", saved(`${kind} ${form}`), "--", program, `${kind} ${form}`]);
  const { stderr } = await run("bug", ...options);
  expect(load(`${kind} bug`).findings[0]?.kind, stderr).toBe(kind);
  expect(reportErrors(load(`${kind} bug`))).toEqual([]);
  // A loaded machine could pass a short limit even with the fix.
  expect(await run("fix", ...(kind === "time-limit" ? [] : options))).toMatchObject({
    status: 0,
    stderr: expect.stringMatching(/^(.* ran no kernel, .*\n)?$/),
  });
});

describe("their reports, merged", () => {
  const [html, sarif] = [join(folder, "page.html"), saved("sarif")];
  const all = examples.map(({ kind }) => saved(`${kind} bug`));
  const report = (...args: string[]) => hipsan(["report", ...args], { cwd: join(root, "tests") });
  let browser: Awaited<ReturnType<typeof launchBrowser>>;
  beforeAll(async () => {
    await report("--html", html, "--sarif", sarif, "--json", saved("merged"), ...all);
    browser = await launchBrowser();
  });
  afterAll(() => browser.close());

  test("SARIF validates, and each error lies on a line of the checkout", () => {
    expect(sarifErrors(readFileSync(sarif, "utf8"))).toEqual([]);
    const { results } = load("sarif").runs[0];
    const lines = programText().split("\n");
    const textAt = (kind: string) => {
      const [{ physicalLocation }] = results.find(({ ruleId }: { ruleId: string }) => ruleId === kind).locations;
      expect(physicalLocation.artifactLocation).toEqual({ uri: "build/findings.hip", uriBaseId: "SRCROOT" });
      return lines[physicalLocation.region.startLine - 1];
    };
    expect(["out-of-bounds", "invalid-free", "data-race", "deadlock"].map(textAt)).toEqual(
      ["void fill(", "hipFree(a + 1)", "*total += 1", "while (*flag == 0)"].map((text) =>
        expect.stringContaining(text),
      ),
    );
  });

  test("generated rules hide them all, and none is unused", async () => {
    const rules = join(folder, "rules");
    await report("--gen-suppressions", rules, saved("merged"));
    const { findings }: { findings: Finding[] } = load("merged");
    const { status, stderr } = await report("--suppressions", rules, saved("merged"));
    expect([status, stderr.includes("unused")], stderr).toEqual([0, false]);
    expect(stderr).toContain(`no errors, ${findings.length} suppressed`);
  });

  test("the page draws the overrun, the missing wait and the deadlock", async () => {
    const tab = await browser.newPage();
    await tab.setContent(readFileSync(html, "utf8"));
    const textIn = (kind: string, selector: string) =>
      tab
        .locator("article", { hasText: `error[${kind}]` })
        .locator(selector)
        .allTextContents();
    expect(await textIn("out-of-bounds", ".access text")).toEqual(["access of 4 bytes, just past the end"]);
    expect(await textIn("stream-race", ".box.blamed title")).toEqual(["fill", "add"]);
    expect(await textIn("stream-race", ".edge.missing")).toHaveLength(1);
    expect(await textIn("deadlock", ".box.running title")).toEqual(["deadlock_bug::wait_for"]);
    expect(await textIn("deadlock", ".box.queued title")).toEqual(["deadlock_bug::raise_flag"]);
  });
});
