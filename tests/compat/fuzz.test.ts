import { execFileSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { bufferSource, FormatError } from "../../src/code/source.ts";
import { compat } from "../../src/compat/compat.ts";
import { readBinary } from "../../src/compat/read-binary.ts";
import { compile, root } from "../support/compile.ts";
import { damaged, fuzzRuns } from "../support/fuzz.ts";
import { scratchFolder } from "../support/scratch.ts";

const file = join(scratchFolder(), "sample.cpp");
const NEW = "hipMemAllocationTypeUncached";

async function linesReported(text: string) {
  writeFileSync(file, text);
  const { findings } = await compat([file], { rocm: "6.4.0" });
  return findings.filter(({ kind }) => kind === "unavailable").map(({ sites }) => sites[0].frames[0].line ?? 0);
}

const OPERATORS = "&& || < > <= >= == != + - & | ^".split(" ");
const ATOMS = [
  "0",
  "1",
  "6",
  "010",
  "0x7",
  "70'051'831L",
  "HIP_VERSION",
  "HIP_VERSION_MAJOR",
  "HIP_VERSION_MINOR",
  "defined(HIP_VERSION)",
  "defined __NVCC__",
  "HIP_VERSION / 100000 % 100",
  "MAKE(6, 4)",
  "NEWER(HIP_VERSION_MINOR)",
];
const PRELUDE = "#define MAKE(a, b) ((a) * 10000000 + (b) * 100000)\n#define NEWER(b) HIP_VERSION > MAKE(6, b)\n";

/** `@` marks a use that the compiler can tell from the others by its line. */
const { block } = fc.letrec((tie) => ({
  condition: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(...ATOMS),
    fc
      .tuple(tie("condition"), fc.constantFrom(...OPERATORS, "/* \n */ && \\\n"), tie("condition"))
      .map((parts) => parts.join(" ")),
    fc.tuple(fc.constantFrom("", "!", "-", "~"), tie("condition")).map(([sign, inner]) => `${sign}(${inner})`),
    fc.tuple(tie("condition"), tie("condition"), tie("condition")).map(([a, b, c]) => `(${a} ? ${b} : ${c})`),
  ),
  block: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom(
      "f(@);",
      "// @",
      "// \\\n@",
      "/* \n#endif\n@ */",
      '"\\\\"; f(@);',
      '"\\"@"',
      "f('\"', @);",
      "f('\\'', 1'0, @);",
      'R"a(\n)" @\n)a"',
      'f("/*", @, "*/");',
      "f(u8\"//\", L'/', @);",
    ),
    fc.array(tie("block"), { minLength: 2, maxLength: 4 }).map((blocks) => blocks.join("\n")),
    fc
      .tuple(tie("condition"), tie("block"), tie("condition"), tie("block"), tie("block"))
      .map(([a, one, b, two, three]) => `#if ${a}\n${one}\n  # elif ${b}\n${two}\n#else\n${three}\n#endif`),
  ),
})) as { block: fc.Arbitrary<string> };

test("the scanner sees the uses that clang's preprocessor does", async () => {
  const macros = ["HIP_VERSION=60443482", "HIP_VERSION_MAJOR=6", "HIP_VERSION_MINOR=4", `${NEW}=used_at __LINE__`];
  const property = fc.asyncProperty(fc.array(block, { minLength: 20, maxLength: 40 }), async (blocks) => {
    const input = `${PRELUDE}${blocks.join("\n").replaceAll("@", NEW)}\n`;
    const flags = ["-x", "c++", "-E", "-w", ...macros.map((macro) => `-D${macro}`), "-"];
    const output = execFileSync("clang-22", flags, { input, encoding: "utf8" });
    expect(await linesReported(input)).toEqual([...output.matchAll(/used_at (\d+)/g)].map(([, line]) => Number(line)));
  });
  await fc.assert(property, fuzzRuns(25));
});

test("any text is read to its end, and only lines that hold the name are reported", async () => {
  const pieces = [
    "\n",
    "\n",
    " ",
    "\n#if ",
    "\n#elif ",
    "\n#else\n",
    "\n#endif\n",
    "\n#ifdef ",
    "\n#define ",
    "\n#include ",
    "A",
    "B",
    "A(",
    "(",
    ")",
    ",",
    "?",
    ":",
    "<<",
    "/",
    "%",
    "defined",
    "0",
    "9".repeat(25),
    "HIP_VERSION",
    "constructor",
    '"',
    "'",
    'R"(',
    "/*",
    "*/",
    "\\",
    '"sample.cpp"',
    ` ${NEW} `,
  ];
  const text = fc.array(fc.constantFrom(...pieces), { maxLength: 200, size: "max" }).map((parts) => parts.join(""));
  const property = fc.asyncProperty(text, async (source) => {
    for (const line of await linesReported(source)) expect(source.split("\n")[line - 1]).toContain(NEW);
  });
  await fc.assert(property, fuzzRuns(400));
});

test("deep nesting and macros that explode do not stop the scanner", async () => {
  const doubling = Array.from({ length: 60 }, (_, n) => `#define M${n + 1}(x) M${n}(M${n}(x) + x)\n`).join("");
  const use = `f(${NEW});\n`;
  expect(await linesReported(`${doubling}#if M60(1)\n${use}#endif\n`)).toEqual([62]);
  expect(await linesReported(`${"#if 1\n".repeat(20_000)}${use}`)).toEqual([20_001]);
  expect(await linesReported(`#if ${"(!".repeat(20_000)}\n${use}`)).toEqual([2]);
});

test("a damaged binary is read or refused", async () => {
  const bytes = readFileSync(await compile(join(root, "tests/cases/map-twice.hip")));
  const bundle = bytes.indexOf("__CLANG_OFFLOAD_BUNDLE__");
  const hot: [number, number][] = [
    [0, 64],
    [bundle, bundle + 200],
    [bytes.length - 3000, bytes.length],
  ];
  const header = Buffer.from(`!<arch>\n${"a.o/".padEnd(48)}${String(bytes.length).padEnd(10)}\`\n`);
  const inputs = fc.oneof(damaged(bytes, hot), damaged(Buffer.concat([header, bytes]), [[0, 140]]));
  const property = fc.property(inputs, (input) => {
    try {
      readBinary(bufferSource(input));
    } catch (error) {
      expect(error).toBeInstanceOf(FormatError);
    }
  });
  fc.assert(property, fuzzRuns(500));
});
