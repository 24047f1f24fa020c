import { gzipSync } from "node:zlib";
import { describe, expect, test } from "vitest";
import { explain } from "../../src/explain/explain.ts";
import {
  BUFFER,
  DEBUGGER_STOP,
  dmesgBlock,
  explainText,
  faultAt,
  hex,
  NO_CODE,
  overrun,
  PREFIXES,
  QUEUE_DUMP,
  queueAbort,
  tracer,
} from "./samples.ts";

const OVERRUN = {
  address: hex(BUFFER + 8192),
  node: 2,
  kernel: "_Z4stepPf",
  kind: "out-of-bounds",
  allocation: { address: hex(BUFFER), bytes: 8192, line: 2 },
  lines: [{ line: 8 }],
};

describe("a trace", () => {
  test.each(Object.entries(PREFIXES))("with the prefix of %s", async (name, prefix) => {
    const { faults } = await explainText(overrun(prefix));
    expect(faults).toMatchObject([OVERRUN]);
    expect(faults[0].pid).toBe(name === "anonymous" ? undefined : 4242);
  });

  const wrappers: Record<string, (line: string) => string> = {
    srun: (line) => ` 17: ${line}`,
    "Open MPI's tags": (line) => `[1,17]<stderr>:${line}`,
    container: (line) => `2031-04-05T06:07:08.123456789Z stderr F ${line}`,
    "Docker's JSON": (line) => JSON.stringify({ log: `${line}\n`, stream: "stderr" }),
    journal: (line) => `août 05 06:07:08 node7 solver[4242]: ${line}`,
    Markdown: (line) => `> ${line}`,
    "a progress bar": (line) => `\r 40%|████      | 4/10 [00:01<00:02]${line}`,
    "mangled colour codes": (line) => line.replaceAll("\x1b", "^["),
    "stripped colour codes": (line) => line.replaceAll("\x1b", ""),
    "collapsed blanks": (line) => line.replace(/ +/g, " "),
    "no-break spaces": (line) => line.replaceAll(" ", "\u00a0"),
    "HTML entities": (line) => line.replaceAll("<", "&lt;").replaceAll(">", "&gt;"),
    "grouped digits": (line) => line.replace(", 8192", ", 8,192").replace(`: ${hex(BUFFER)}`, ": 0x7f1,200,200,000"),
  };
  test.each(Object.keys(wrappers))("behind %s", async (name) => {
    expect((await explainText(overrun().map(wrappers[name]))).faults).toMatchObject([OVERRUN]);
  });

  const text = `${overrun().join("\n")}\n`;
  const utf16 = Buffer.from(`\ufeff${text.replaceAll("\n", "\r\n")}`, "utf16le");
  test.each(
    Object.entries({
      "a byte-order mark": `\ufeff${text}`,
      CRLF: text.replaceAll("\n", "\r\n"),
      "CR alone": text.replaceAll("\n", "\r"),
      "UTF-16": utf16,
      "CR alone, and long": `${text}${"filler\n".repeat(2000)}`.replaceAll("\n", "\r"),
      "CR alone, and a last line feed": `${text.replaceAll("\n", "\r")}\n`,
      "big-endian UTF-16": Buffer.from(utf16).swap16(),
      gzip: gzipSync(text),
      "gzipped UTF-16": gzipSync(utf16),
      "gzip that is cut off": gzipSync(text).subarray(0, -8),
      "a hole of zeros": "\0".repeat(5000) + text,
    }),
  )("saved with %s", async (_, bytes) => {
    expect((await explain([{ name: "job.log", text: bytes }])).faults).toMatchObject([OVERRUN]);
  });

  test("that has no fault is summed up, without the garbage that a launch pops", async () => {
    const t = tracer();
    const { findings, faults, traces } = await explainText(
      overrun().slice(0, -1),
      t.enter("__hipPopCallConfiguration", "{77,0,9}, {1,2,3}"),
    );
    expect([findings, faults]).toEqual([[], []]);
    expect(traces).toMatchObject([
      { pid: 4242, lastAllocation: { bytes: 8192 }, lastLaunch: { kernel: "_Z4stepPf" }, lastCall: { arguments: "" } },
    ]);
  });
});

describe("the runtime's lines", () => {
  test("give each fault of several GPUs, even on one line", async () => {
    const { faults, findings } = await explainText(
      `loss 0.3${faultAt(0x7e0000001000, 4, "Unknown")}${faultAt(0x7e0000001000, 5, "Write access to a read-only page")}`,
      faultAt("(nil)", 6),
    );
    expect(faults.map(({ node, address, access, device }) => [node, address, access, device])).toEqual([
      [4, "0x7e0000001000", undefined, undefined],
      [5, "0x7e0000001000", "write", undefined],
      [6, "0x0", undefined, undefined],
    ]);
    expect(findings[0].notes?.join()).toContain("node-4 is not a device number");
    expect(findings[0].help).toContain("AMD_LOG_LEVEL=4 AMD_SERIALIZE_KERNEL=3");
  });

  test.each([30, 70, 80, 110])("are joined when wrapped at column %i", async (column) => {
    const line = faultAt(0x7e0000123000);
    const { faults } = await explainText(line.slice(0, column), line.slice(column));
    expect(faults).toMatchObject([{ node: 2, address: "0x7e0000123000" }]);
  });

  test.each(["0x7e00001", "0x7e00...", "0x7e00…3000."])("give no address for the fragment %s", async (fragment) => {
    const { faults } = await explainText(`Memory access fault by GPU node-3 on address ${fragment}`);
    expect(faults.map(({ node, address }) => [node, address])).toEqual([[3, undefined]]);
  });

  test("give a rank only where the prefix is one", async () => {
    const line = ` 12: ${faultAt(0x7e0000001000)}`;
    expect((await explainText(line, "srun: error: n1: task 12: Aborted")).faults[0].rank).toBe(12);
    expect((await explainText("12: Test command: ./solver", line)).faults[0].rank).toBeUndefined();
  });

  test("take the pid from Open MPI's report of the abort, but not from vLLM's prefix", async () => {
    const fault = faultAt(0x7e0000001000);
    expect((await explainText(fault, "[n1:31337] *** Process received signal ***")).faults[0].pid).toBe(31337);
    expect((await explainText(`(Worker_TP1 pid=99) ${fault}`)).faults[0].pid).toBeUndefined();
  });

  test("give no pid that is too long to be one", async () => {
    const { faults } = await explainText(queueAbort("EXCEPTION", "0x1016").replace("4242", "9".repeat(30)));
    expect(faults.map(({ pid, code }) => [pid, code])).toEqual([[undefined, "0x1016"]]);
  });

  test("do not take a queue's address for a fault's", async () => {
    const error = "MEMORY_APERTURE_VIOLATION";
    const { faults } = await explainText(queueAbort(error, "0x29"), queueAbort(error, "0x29", "0x7f6600200000"));
    expect(faults.map(({ queue, address, code }) => [queue, address, code])).toEqual([
      ["0x7f5500200000", undefined, "0x29"],
      ["0x7f6600200000", undefined, "0x29"],
    ]);
  });

  test("name the cause of an abort that is no memory fault", async () => {
    const { findings } = await explainText(tracer().line("Device::callbackQueue aborting with status: 0x100f", 0));
    expect(findings).toMatchObject([{ kind: "api-error", message: expect.stringContaining("more registers") }]);
  });

  test("of a queue dump, its repeat and its abort are one fault", async () => {
    const { faults } = await explainText(QUEUE_DUMP, QUEUE_DUMP, queueAbort("EXCEPTION", "0x1016"));
    const dispatch = { grid: [4096, 2, 1], workgroup: [64, 1, 1], privateBytes: 16, rptr: 10, wptr: 14 };
    expect(faults).toMatchObject([{ kernel: "_Z6gatherPfPKi", kernelCertainty: "certain", code: "0x1016", dispatch }]);
  });

  test("of HIP and ROCr about one page are one fault", async () => {
    const { faults } = await explainText(
      "Warning: Queue error - HSA_STATUS_ERROR_MEMORY_FAULT",
      tracer().line("Memory Fault Error [host: n1, GPU index: 3, faulting addr: 0x7e0000001000, kernel: mix]", 0),
      faultAt(0x7e0000001000, 5),
    );
    expect(faults).toMatchObject([{ address: "0x7e0000001000", device: 3, node: 5, kernel: "mix", host: "n1" }]);
  });

  test("of OpenMP give no node, as its number is another", async () => {
    const { faults } = await explainText(
      "OFFLOAD ERROR: memory access fault by GPU 1 (agent 0x55aa00) at virtual address (nil). Reasons: Unknown (0)",
    );
    expect(faults.map(({ address, node }) => [address, node])).toEqual([["0x0", undefined]]);
  });

  test("place a fault in the nearby memory map", async () => {
    const { faults } = await explainText(faultAt(0x7e0000003000), "Nearby memory map:", "0x7e0000000000, 0x3000, VRAM");
    expect(faults).toMatchObject([{ kind: "out-of-bounds", allocation: { address: "0x7e0000000000", bytes: 0x3000 } }]);
  });
});

describe("missing code", () => {
  const t = tracer();
  const skipped = t.line("init: Returned hipErrorNoBinaryForGpu : continue parsing remaining modules");

  test("is a warning while the runtime goes on", async () => {
    const { findings, faults } = await explainText(NO_CODE, skipped);
    expect(findings).toMatchObject([{ kind: "no-code-object", severity: "warning" }]);
    expect(findings[0].message).toContain("gfx1101");
    expect(findings[0].notes?.join()).toContain("gfx908");
    expect(faults).toEqual([]);
  });

  test("is an error once a launch fails for it", async () => {
    const launch = t.call("hipLaunchKernel", "0x1, {1,1,1}, {1,1,1}", "", "hipErrorInvalidDeviceFunction");
    expect((await explainText(NO_CODE, skipped, launch)).findings).toMatchObject([{ severity: "error" }]);
  });

  test("is only probable from an application's message", async () => {
    const { findings } = await explainText("RuntimeError: HIP error: invalid device function");
    expect(findings).toMatchObject([{ kind: "no-code-object", notes: [expect.stringContaining("probable")] }]);
  });

  test("names every GPU in the runtime's list", async () => {
    const list = ["Missing CO for these ISAs - ", "   amdgcn-amd-amdhsa--gfx1036", "   amdgcn-amd-amdhsa--gfx1100"];
    const { findings } = await explainText(list.map((text) => t.line(text, 1)));
    expect(findings[0].message).toContain("gfx1036, gfx1100");
  });
});

describe("dmesg", () => {
  test.each([
    ["0x00841051", "write", 5],
    ["0x00801031", "read", 3],
    ["0x008012b1", "execute", 11],
  ])("status %s shows the access %s", async (status, access, permissionFaults) => {
    const { faults } = await explainText(dmesgBlock({ status }));
    expect(faults).toMatchObject([
      {
        address: "0x7f1200400000",
        pid: 777,
        process: "solver",
        pasid: 32771,
        access,
        status: { permissionFaults, vmid: 8 },
      },
    ]);
  });

  test.each(["0x00000000", "0xFFFFFFFF"])("status %s says nothing", async (status) => {
    const [{ access, client }] = (await explainText(dmesgBlock({ status, client: "CB (0x0)" }))).faults;
    expect([access, client]).toEqual([undefined, undefined]);
  });

  test("keeps the interleaved blocks of two GPUs apart", async () => {
    const other = dmesgBlock({ pci: "0000:d1:00.0", address: 0x7f3400000000, status: "0x00801031" });
    const { faults } = await explainText(dmesgBlock().flatMap((row, index) => [row, other[index]]));
    expect(faults).toMatchObject([
      { pci: "0000:c1:00.0", address: "0x7f1200400000", access: "write" },
      { pci: "0000:d1:00.0", address: "0x7f3400000000", access: "read" },
    ]);
  });

  test("may run backwards", async () => {
    const blocks = [...dmesgBlock(), ...dmesgBlock({ address: 0x7f3400000000, status: "0x00801031" })];
    const { faults } = await explainText(blocks.reverse());
    expect(Object.fromEntries(faults.map(({ address, access }) => [address, access]))).toEqual({
      "0x7f1200400000": "write",
      "0x7f3400000000": "read",
    });
  });

  test("joins the runtime's fault from another file", async () => {
    const { faults } = await explain([
      { name: "dmesg", text: dmesgBlock({ address: BUFFER + 8192 }).join("\n") },
      { name: "job.log", text: overrun().join("\n") },
    ]);
    expect(faults).toMatchObject([{ ...OVERRUN, access: "write", lines: [{ file: "dmesg" }, { file: "job.log" }] }]);
  });

  test("blames no kernel for a copy engine's access", async () => {
    const { faults } = await explainText(overrun(), dmesgBlock({ address: BUFFER + 8192, client: "SDMA0 (0x100)" }));
    expect(faults.map(({ client, kernel }) => [client, kernel])).toEqual([["SDMA0", undefined]]);
  });

  test.each([
    [{ ids: "vmid:0 pasid:0", who: " pid 0 thread  pid 0" }, "not an access by a user's kernel"],
    [{ who: "viewer pid 5 thread viewer:cs0 pid 6" }, "a graphics process"],
  ])("tells what is no HIP program's fault: %j", async (block, words) => {
    expect((await explainText(dmesgBlock(block))).findings[0].message).toContain(words);
  });
});

describe("the debugger", () => {
  test("shows a wave's stop, with valid private and LDS pointers", async () => {
    const { faults, findings } = await explainText(DEBUGGER_STOP);
    expect(faults).toMatchObject([{ signal: "SIGSEGV", kernel: "relax", block: [5, 0, 0], thread: [67, 0, 0] }]);
    expect(faults[0].address).toBeUndefined();
    expect(findings[0].sites[0].frames).toEqual([
      { function: "View::at", file: "view.h", line: 12 },
      { function: "relax", file: "relax.hip", line: 40 },
    ]);
    expect(findings[0].notes?.join()).toMatch(/0x2000000000028 is a valid private address, not corruption.*valid LDS/);
    expect(findings[0].help).toContain("set amdgpu precise-memory on");
  });

  test("shows no fault in a host thread's crash", async () => {
    const { faults } = await explainText(
      'Thread 1 "solver" received signal SIGSEGV, Segmentation fault.',
      "#0  0x0000555500001000 in main (argc=1, argv=0x0) at main.cpp:3",
    );
    expect(faults).toEqual([]);
  });
});
