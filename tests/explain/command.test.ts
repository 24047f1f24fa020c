import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { progressBar } from "../../src/explain/progress.ts";
import { parseReport } from "../../src/report/saved.ts";
import { hipsan } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { faultAt, overrun, tracer } from "./samples.ts";

const folder = scratchFolder();
function save(name: string, contents: string | Uint8Array) {
  writeFileSync(join(folder, name), contents);
  return join(folder, name);
}

test("reads standard input, exits with 66 and writes JSON that fits the schema", async () => {
  const { status, stdout, stderr } = await hipsan(["explain", "--json", "-"], { input: overrun().join("\n") });
  expect(status).toBe(66);
  expect(stderr).toContain("--> standard input:8");
  expect(parseReport(stdout, "report").faults).toMatchObject([{ node: 2, pid: 4242 }]);
});

test.each([
  ["empty.log", "", "is empty"],
  ["résumé de tâche.log", "make: nothing to be done\n", "shows no GPU fault"],
  ["library.so", `\x7fELF\x02\x01\0\0${faultAt(0x1000)}\n`, "is a binary file"],
  ["noise", Uint8Array.from({ length: 200_000 }, (_, at) => (at * 37) % 251), "is a binary file"],
  ["job.log.zst", Buffer.from("28b52ffd0000", "hex"), "is compressed with zstd"],
])("answers %s in one line", async (name, contents, words) => {
  const { status, stderr } = await hipsan(["explain", save(name, contents)]);
  expect([status, stderr.trimEnd().split("\n")]).toEqual([0, [expect.stringContaining(`${name} ${words}`)]]);
});

test.each([
  ["absent.log", "no such file"],
  ["", "it is a folder"],
])("refuses the path %j", async (name, words) => {
  const { status, stderr } = await hipsan(["explain", join(folder, name)]);
  expect([status, stderr]).toEqual([125, expect.stringContaining(words)]);
});

test("a log's text stays text in the terminal, the page and SARIF", async () => {
  const kernel = "<img/src=x/onerror=alert(1)>\x1b]0;title\x07\u202e[link](https://example.com){0}";
  const line = `Memory Fault Error [GPU index: 0, faulting addr: 0x5000, kernel: ${kernel}]`;
  const [html, sarif] = [join(folder, "out.html"), join(folder, "out.sarif")];
  const log = save("<b>.log", `${tracer().line(line, 0)}\n`);
  const { stderr } = await hipsan(["explain", "--html", html, "--sarif", sarif, log]);
  expect(stderr).toContain("\\u{1b}]0;title\\u{7}\\u{202e}");
  expect(stderr.replaceAll("\n", "")).not.toMatch(/[\p{Cc}\u202e]/u);
  expect(readFileSync(html, "utf8")).toContain("onerror");
  expect(readFileSync(html, "utf8")).not.toMatch(/<img|<b>\.log/);
  const { message } = JSON.parse(readFileSync(sarif, "utf8")).runs[0].results[0];
  expect(message.text).toContain("\\[link\\](https://example.com){{0}}");
});

test("the progress bar is drawn on a terminal only, and erased", () => {
  const draw = (isTTY: boolean) => {
    let written = "";
    const bar = progressBar({ isTTY, columns: 80, write: (text: string) => (written += text) } as never);
    vi.advanceTimersByTime(1000);
    bar.update("/logs/job.log", 250e6, 1000e6);
    bar.erase();
    return written;
  };
  vi.useFakeTimers();
  expect([draw(true), draw(false)]).toEqual(["\r\x1b[K[######------------------] 25% 250 MB of job.log\r\x1b[K", ""]);
  vi.useRealTimers();
});
