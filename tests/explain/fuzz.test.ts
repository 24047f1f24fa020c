import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { explain } from "../../src/explain/explain.ts";
import { parseReport } from "../../src/report/saved.ts";
import { renderFinding } from "../../src/report/text.ts";
import { damaged, fuzzRuns } from "../support/fuzz.ts";
import {
  BUFFER,
  DEBUGGER_STOP,
  dmesgBlock,
  faultAt,
  hex,
  NO_CODE,
  overrun,
  QUEUE_DUMP,
  queueAbort,
  tracer,
} from "./samples.ts";

const t = tracer();
const range = `${hex(BUFFER)}, 8192`;
const LINES = [
  overrun(),
  t.free(BUFFER),
  ...["hipMemMap", "hipMemUnmap", "hipMemSetAccess", "hipMemAddressFree", "hipHostRegister"].map((name) =>
    t.call(name, range),
  ),
  t.call("hipMemset", `${hex(BUFFER)}, 0, 9000`, "", "hipErrorInvalidValue"),
  t.call("hipSetDevice", "1"),
  t.line("Memory Fault Error [host: n1, GPU index: 3, faulting addr: 0x7e0000001000, kernel: mix]", 0),
  "0x7f1200200000, 0x1000, VRAM",
  queueAbort("EXCEPTION", "0x1016"),
  dmesgBlock(),
  QUEUE_DUMP,
  DEBUGGER_STOP,
  NO_CODE,
].flat();

/** Whatever the log, the report fits the schema, cites lines that exist, and cannot act on a terminal. */
async function check(text: string | Uint8Array) {
  const report = await explain([{ name: "job.log", text }], { leakCheck: true });
  parseReport(JSON.stringify(report), "report");
  const lines = Buffer.from(text)
    .toString("latin1")
    .split(/[\r\n]/).length;
  for (const { line } of text[0] === 0x1f ? [] : report.faults.flatMap((fault) => fault.lines))
    expect(line).toBeLessThanOrEqual(lines);
  for (const finding of report.findings) expect(renderFinding(finding).replaceAll("\n", "")).not.toMatch(/\p{Cc}/u);
}

const odd = fc.oneof(
  fc.string({ unit: "binary", maxLength: 6 }),
  fc.constantFrom("", "0", "-1", "0x", "f".repeat(20), "9".repeat(30), "1e400", "(nil)", "...", ", ", "]"),
);
const editedLine = fc
  .tuple(fc.constantFrom(...LINES), fc.nat(160), fc.nat(20), odd)
  .map(([line, at, length, text]) => line.slice(0, at) + text + line.slice(at + length));
const renumberedLine = fc.tuple(fc.constantFrom(...LINES), fc.nat(8), odd).map(([line, which, text]) => {
  let seen = 0;
  return line.replace(/(?<=0x)[0-9a-f]+|\b\d+\b/g, (number) => (seen++ === which ? text : number));
});
const run = fc.tuple(fc.nat(LINES.length), fc.nat(12)).map(([at, length]) => LINES.slice(at, at + length).join("\n"));

test("shuffled and edited lines", async () => {
  const log = fc.array(fc.oneof(run, editedLine, renumberedLine), { maxLength: 30, size: "max" });
  await fc.assert(
    fc.asyncProperty(log, (lines) => check(lines.join("\n"))),
    fuzzRuns(600),
  );
});

test("damaged bytes, plain, wide and gzipped", async () => {
  const text = LINES.join("\n");
  const forms = [Buffer.from(text), Buffer.from(`\ufeff${text}`, "utf16le"), gzipSync(text)];
  await fc.assert(fc.asyncProperty(fc.oneof(...forms.map((bytes) => damaged(bytes))), check), fuzzRuns(200));
});

test("a fault line that is cut off anywhere gives its own address or none", async () => {
  const page = fc.noBias(fc.integer({ min: 0x100000000, max: 0x7ffffffff }));
  const property = fc.asyncProperty(page, fc.noBias(fc.integer({ min: 60, max: 100 })), async (number, length) => {
    const { faults } = await explain([{ name: "job.log", text: faultAt(number * 4096).slice(0, length) }]);
    expect([hex(number * 4096), undefined]).toContain(faults[0].address);
  });
  await fc.assert(property, fuzzRuns(200));
});
