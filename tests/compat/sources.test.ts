import { mkdirSync, mkdtempSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { describe, expect, test } from "vitest";
import { compat } from "../../src/compat/compat.ts";
import { scratchFolder } from "../support/scratch.ts";

const scratch = scratchFolder();
const NEW = "hipMemAllocationTypeUncached";
const USE = `prop.type = ${NEW};`;

function tree(files: Record<string, string | Uint8Array>) {
  const root = mkdtempSync(join(scratch, "un dépôt "));
  for (const [name, contents] of Object.entries(files)) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), contents);
  }
  return root;
}

/** "error a.cpp:3" for each name that a release lacks. */
async function missing(files: string | Record<string, string | Uint8Array>, rocm = "6.4-7.2") {
  const { findings } = await compat([tree(typeof files === "string" ? { "a.cpp": files } : files)], { rocm });
  return findings
    .filter(({ kind }) => kind === "unavailable")
    .map(({ severity, sites: [{ frames }] }) => `${severity} ${basename(frames[0].file ?? "")}:${frames[0].line}`);
}

const under = (condition: string) => `#if ${condition}\n${USE}\n#endif\n`;

describe("the uncached type", () => {
  test.each([
    ["6.4", 1],
    ["7.0.0", 1],
    ["7.0.2", 0],
    ["7.1+", 0],
  ])("on ROCm %s gives %i errors unguarded, and none guarded", async (rocm, errors) => {
    expect(await missing(USE, rocm)).toHaveLength(errors);
    expect(await missing(under("HIP_VERSION > 70051831"), rocm)).toEqual([]);
  });

  test("is told apart from 7.0.0 by no test of HIP_VERSION", async () => {
    const { findings, matrix } = await compat([tree({ "a.cpp": under("HIP_VERSION >= 70051831") })], {
      rocm: "6.4.4-7.1.0",
    });
    expect(findings.map(({ kind }) => kind)).toEqual(["unavailable", "advisory"]);
    expect(findings[0].message).toBe(`${NEW} does not exist in ROCm 7.0.0 to 7.0.1`);
    expect(findings[0].help).toContain("#if HIP_VERSION > 70051831");
    expect(matrix.map(({ gpus }) => gpus.any)).toEqual(["ok", "unavailable", "unavailable", "warning", "ok"]);
  });
});

test("a name that was removed is missing from later releases", async () => {
  const use = "query(hipDeviceAttributeGcnArch);";
  expect([await missing(use, "5.7"), await missing(use, "6.0")]).toEqual([[], ["error a.cpp:1"]]);
  expect(await missing(`#if HIP_VERSION_MAJOR < 6\n${use}\n#endif`, "5+")).toEqual([]);
});

test.each([
  `// ${NEW}`,
  `// continued \\\n${NEW}`,
  `/* one\n${NEW} */`,
  `puts("\\" ${NEW}");`,
  `char quote = '"'; puts("${NEW}");`,
  `puts(R"x()" \n ${NEW})x");`,
  `#error ${NEW} isn't there`,
  `#include <${NEW}.h>`,
  `use(my_${NEW}, ${NEW}2, table.${NEW}, table->${NEW}, shim::${NEW});`,
])("is no use: %j", async (text) => {
  expect(await missing(`${text}\n`)).toEqual([]);
  expect(await missing(`${text}\n${USE}`)).toEqual([`error a.cpp:${text.split("\n").length + 1}`]);
});

test.each([
  `return ${NEW};`,
  `case ${NEW}: break;`,
  `f(1'000, ::${NEW}, 2'000);`,
  `if (${NEW} == type) {}`,
  `auto type = fast ? ${NEW} : other;`,
  `enum { mine = ${NEW} };`,
  `const hipMemcpyAttributes* attributes;`,
  `void f(const hipMemcpyAttributes);`,
  `typedef hipMemcpyAttributes Attributes;`,
  `Status f() { hipMemcpyBatchAsync(a, b); }`,
  `auto pointer = &hipMemcpyBatchAsync;`,
  `puts("http://x"); ${USE}`,
])("is a use: %j", async (text) => {
  expect(await missing(text)).toEqual(["error a.cpp:1"]);
});

describe("guards", () => {
  test.each([
    under("0"),
    under("defined(HIP_VERSION) && HIP_VERSION >= 70'100'000UL // new"),
    under("HIP_VERSION_MAJOR > 7 || \\\n (HIP_VERSION_MAJOR == 7 && HIP_VERSION_MINOR >= 1)"),
    under("defined(USE_ROCM) && ROCM_VERSION >= 70002"),
    under("defined(__HIP_PLATFORM_NVIDIA__)"),
    `#ifdef ${NEW}\n${USE}\n#endif`,
    `#if HIP_VERSION < 70100000\n#else\n${USE}\n#endif`,
    `#if HIP_VERSION < 60000000\n#elif HIP_VERSION <= 70051831\n#  if A\n#  endif\n#elif B\n${USE}\n#endif`,
    `#define AT_LEAST(a, b) (HIP_VERSION >= (a) * 10000000 + (b) * 100000)\n${under("AT_LEAST(7, 1)")}`,
    `#if HIP_VERSION >= 70100000\n#define FAST\n#endif\n${under("defined FAST")}`,
    `#define FAST 0\n#if HIP_VERSION >= 70100000\n#undef FAST\n#define FAST 1\n#endif\n${under("FAST")}`,
  ])("protect: %j", async (text) => {
    expect(await missing(text)).toEqual([]);
  });

  test.each(["HIP_VERSION >= 7010000", "HIP_VERSION >= 70100000 || USE_ROCM", "!defined(A_H)", "HAVE_HIP", "1 +"])(
    "do not protect: #if %s",
    async (condition) => {
      expect(await missing(under(condition))).toEqual(["error a.cpp:2"]);
    },
  );

  test.each(["HAVE_NEW_TYPE", "defined(USE_UNCACHED)", "MY_ROCM_VERSION >= 701"])(
    "leave a doubt: #if %s",
    async (condition) => {
      expect(await missing(under(condition))).toEqual(["warning a.cpp:2"]);
    },
  );

  test("reach across files", async () => {
    const config = "#ifndef CONFIG_H\n#define CONFIG_H\n#if HIP_VERSION >= 70100000\n#define FAST 1\n#endif\n#endif\n";
    expect(await missing({ "config.h": config, "a.cpp": under("FAST") })).toEqual([]);
    const guarded = '#if HIP_VERSION >= 70100000\n#include "detail/new.h"\n#endif';
    expect(await missing({ "include/detail/new.h": USE, "a.cpp": guarded })).toEqual([]);
    const both = { "include/detail/new.h": USE, "a.cpp": guarded, "b.cpp": "#include <detail/new.h>" };
    expect(await missing(both)).toEqual(["error new.h:1"]);
  });
});

test.each([
  `#define ${NEW} 0x40000000`,
  `constexpr auto ${NEW} = hipMemAllocationType(0x40000000);`,
  `enum { first, ${NEW} };`,
])("a fallback supplies the name to the files that include it: %s", async (fallback) => {
  const shim = `#if HIP_VERSION < 70100000\n${fallback}\n#endif`;
  const files = { "shim.h": shim, "a.cpp": `#include "shim.h"\n${USE}`, "b.cpp": USE };
  expect(await missing(files)).toEqual(["error b.cpp:1"]);
});

test("a name in a macro counts where the macro is used", async () => {
  const header = { "gpu.h": `\n#define gpuUncached ${NEW}` };
  const guarded = "#if HIP_VERSION >= 70100000\nf(gpuUncached);\n#endif";
  expect(await missing({ ...header, "a.cpp": "f(gpuUncached);" })).toEqual(["error gpu.h:2"]);
  expect(await missing({ ...header, "a.cpp": guarded })).toEqual([]);
  expect(await missing(header)).toEqual(["warning gpu.h:2"]);
});

test("files are read however they were saved", async () => {
  const text = `#if HIP_VERSION >= \\\n70100000\n${USE}\n#endif // é\n${USE}\n`;
  const windows = text.replaceAll("\n", "\r\n");
  const files = {
    "bom.hip": `\ufeff${text}`,
    "crlf.cu": windows,
    "latin.CPP": Buffer.from(text, "latin1"),
    "wide.h": Buffer.from(`\ufeff${windows}`, "utf16le"),
  };
  expect(await missing(files)).toEqual(Object.keys(files).map((name) => `error ${name}:5`));
});

test("a tree is read once, without its hidden folders, other files, and copies of HIP", async () => {
  const copy = { "hip/hip_runtime_api.h": USE, "hip/hip_common.h": "" };
  const root = tree({ "src/a.cpp": USE, ".git/b.cpp": USE, "notes.md": USE, ...copy });
  symlinkSync(root, join(root, "loop"));
  symlinkSync("src/a.cpp", join(root, "link.cpp"));
  symlinkSync("nowhere", join(root, "dangling.cpp"));
  const { sources, findings } = await compat([root, join(root, "src")], { rocm: "6.4" });
  expect([sources, findings.map(({ sites }) => sites[0].frames[0])]).toEqual([
    1,
    [{ file: join(root, "src/a.cpp"), line: 1, column: 13 }],
  ]);
});
