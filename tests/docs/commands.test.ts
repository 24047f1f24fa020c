import { existsSync, readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import manifest from "../../package.json" with { type: "json" };
import { root } from "../support/compile.ts";
import { runScript } from "../support/docs.ts";
import { hipsan } from "../support/run.ts";
import { scratchFolder } from "../support/scratch.ts";
import { furnish, NOT_RUN_HERE, PAGES, QUICK_COMMANDS, SHOWN } from "./commands.ts";

const folder = scratchFolder();
furnish(folder);
const read = (page: string) => readFileSync(join(root, page), "utf8");
const WITH_AN_ERROR = /--bug$|--gpu w7900|compat (src|.*window)|explain (solver|hang)\.log|second\.json$/;

test.each(QUICK_COMMANDS)("$page: $line", async ({ line }) => {
  const { status, output } = await runScript(line, folder);
  expect(status, output).toBe(WITH_AN_ERROR.test(line) ? 66 : 0);
  const shown = { w7900: "no-code-object", "6.4 window": "unavailable", "6.4.0 release": "advisory" };
  for (const [words, kind] of Object.entries(shown)) if (line.includes(words)) expect(output).toContain(`[${kind}]`);
});

test.each(NOT_RUN_HERE)("not run here: %s, because %s", (pattern) => {
  expect(SHOWN.flatMap(({ lines }) => lines)).toContainEqual(expect.stringMatching(pattern));
});

test("the finding on the first screen is the demo's", async () => {
  const { stderr } = await hipsan(["run", "--", "examples/demo/demo", "--bug"], { cwd: root });
  const withoutAddresses = (text: string) => text.replace(/0x\w+/g, "");
  const [finding] = withoutAddresses(stderr).split("\n\n");
  for (const page of ["README.md", "docs/reports.md"]) expect(withoutAddresses(read(page))).toContain(`\n${finding}\n`);
});

test("the scripts that the manual names exist, and it names every suite and every page", () => {
  const named = PAGES.flatMap((page) => read(page).match(/(?<=npm run )[\w:-]+/g) ?? []);
  expect(named.filter((name) => !(name in manifest.scripts))).toEqual([]);
  const suites = Object.keys(manifest.scripts).filter((name) => name.startsWith("test:"));
  expect(suites.filter((name) => !read("docs/testing.md").includes(`npm run ${name}\``))).toEqual([]);
  expect(PAGES.filter((page) => page.startsWith("docs/") && !read("README.md").includes(`(${page})`))).toEqual([]);
});

test("links lead to files and headings that exist", () => {
  const anchorsOf = (page: string) =>
    read(page)
      .match(/(?<=^#+ ).*/gm)
      ?.map((heading) =>
        heading
          .toLowerCase()
          .replace(/[^\w -]/g, "")
          .replaceAll(" ", "-"),
      );
  const broken = PAGES.flatMap((page) =>
    [...read(page).matchAll(/\]\(([\w./-]*)(?:#([\w-]+))?\)/g)].flatMap(([link, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return existsSync(join(root, target)) && (!anchor || anchorsOf(target)?.includes(anchor)) ? [] : page + link;
    }),
  );
  expect(broken).toEqual([]);
});
