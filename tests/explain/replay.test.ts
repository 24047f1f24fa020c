import { describe, expect, test } from "vitest";
import { explain } from "../../src/explain/explain.ts";
import { BUFFER, explainText, faultAt, hex, PREFIXES, tracer } from "./samples.ts";

const t = tracer();
const OTHER = BUFFER + 2 ** 30;
const GIB = 2 ** 30;
const given = (bytes: number) => [t.start, ...t.malloc(BUFFER, bytes), ...t.launch("step", [[BUFFER, bytes]])];
const faultOf = async (...lines: (string | string[])[]) => {
  const { faults, findings } = await explainText(...lines);
  return { ...faults[0], message: findings.at(-1)?.message };
};

describe("a fault is placed", () => {
  test.each([
    ["just past the end", 8192, BUFFER + 8192],
    ["just before the start", 8192, BUFFER - 4096],
    ["2,096,152 bytes past the end", 1000, BUFFER + 2 ** 21],
    ["signed 32-bit byte offset overflowed", 3 * GIB, BUFFER - 2 * GIB],
    ["signed 32-bit index of 4-byte elements overflowed", 10 * GIB, BUFFER - 8 * GIB],
    ["negative index of 4-byte elements wrapped", 8192, BUFFER + 16 * GIB - 4096],
    ["cut to 32 bits", 8192, BUFFER % 2 ** 32],
  ])("%s", async (words, bytes, address) => {
    expect(await faultOf(given(bytes), faultAt(address))).toMatchObject({
      kind: "out-of-bounds",
      certainty: "probable",
      allocation: { address: hex(BUFFER), bytes, line: 2 },
      message: expect.stringContaining(words),
    });
  });

  test("against the kernel's own argument rather than a nearer stranger", async () => {
    const fault = await faultOf(t.malloc(BUFFER + 0x5000, 4096), given(4096).slice(1), faultAt(BUFFER + 0x4000));
    expect(fault.allocation?.address).toBe(hex(BUFFER));
  });

  test("in freed memory, with the line of the free", async () => {
    const lines = [t.malloc(BUFFER, 8192), t.free(BUFFER), t.launch("step", [[BUFFER]]), faultAt(BUFFER + 4096)];
    expect(await faultOf(...lines)).toMatchObject({ kind: "use-after-free", allocation: { line: 1, freedLine: 3 } });
  });

  test("but not in memory whose hipFree was still waiting for the kernel", async () => {
    const fault = await faultOf(
      given(8192),
      t.enter("hipFree", hex(BUFFER)),
      faultAt(BUFFER + 8192),
      t.leave("hipFree"),
    );
    expect([fault.kind, fault.allocation?.freedLine]).toEqual(["out-of-bounds", undefined]);
  });

  test("in another GPU's memory, unless peer access was enabled", async () => {
    const before = [t.start, t.malloc(BUFFER, 8192), t.call("hipSetDevice", "1")];
    const after = [t.launch("step", [[BUFFER, 8192]]), faultAt(BUFFER)];
    expect(await faultOf(...before, ...after)).toMatchObject({ kind: "wrong-device", allocation: { device: 0 } });
    const enable = t.call("hipDeviceEnablePeerAccess", "0, 0", "", "hipErrorPeerAccessAlreadyEnabled");
    expect((await faultOf(...before, enable, ...after)).certainty).toBe("unknown");
  });

  test("in the right one of two processes", async () => {
    const u = tracer(PREFIXES["6.2"].replace("4242", "5151"));
    const lines = [given(8192), u.malloc(OTHER, 4096), u.launch("other", [[OTHER, 4096]]), faultAt(BUFFER + 8192)];
    expect(await faultOf(...lines)).toMatchObject({ pid: 4242, kernel: "step" });
  });

  test.each([
    ["(nil)", "invalid-address", "null pointer"],
    ["0x1000000001000", "out-of-bounds", "offset 4096 in LDS"],
    ["0x2000000003000", "out-of-bounds", "offset 12288 in private"],
  ])("at %s without a trace", async (address, kind, words) => {
    expect(await faultOf(faultAt(address))).toMatchObject({ kind, message: expect.stringContaining(words) });
  });

  test("nowhere when it is far from everything, and the last kernel is then only a candidate", async () => {
    const fault = await faultOf(given(8192), t.launch("later"), faultAt(0x6e0000001000));
    expect(fault).toMatchObject({ certainty: "unknown", kernel: "later", kernelCertainty: "possible" });
    expect(fault.allocation).toBeUndefined();
  });

  test("not in host memory because the runtime's own kernel has a bare pointer", async () => {
    const fault = await faultOf(t.launch("__amd_rocclr_copyBuffer", [[BUFFER]]), faultAt(BUFFER));
    expect(fault.certainty).toBe("unknown");
  });
});

describe("without a fault", () => {
  const kinds = async (...lines: (string | string[])[]) =>
    (await explainText(...lines)).findings.map(({ severity, kind }) => `${severity} ${kind}`);
  const map = t.call("hipMemMap", `${hex(BUFFER)}, 4096, 0, 0x5500aa, 0`);

  test("a double free cites its three lines", async () => {
    const { findings } = await explainText(
      t.malloc(BUFFER, 64),
      t.free(BUFFER),
      t.free(BUFFER, "hipErrorInvalidValue"),
    );
    expect(findings.map(({ kind, sites }) => [kind, sites.map(({ frames }) => frames[0].line)])).toEqual([
      ["invalid-free", [5, 1, 3]],
    ]);
  });

  test("a double map is found, and a map after an unmap is none", async () => {
    expect(await kinds(map, map)).toEqual(["error double-map"]);
    expect(await kinds(map, t.call("hipMemUnmap", `${hex(BUFFER)}, 4096`), map)).toEqual([]);
  });

  test("an excerpt is not blamed for what it lacks", async () => {
    const copy = t.call("hipMemcpy", `${hex(OTHER)}, 0x7ffc00001000, 64, hipMemcpyHostToDevice`);
    expect(
      await kinds(
        copy,
        t.free(OTHER),
        t.malloc(BUFFER, 64),
        t.free(BUFFER),
        t.call("hipMalloc3D", "0x7ffc00001000"),
        t.free(BUFFER),
      ),
    ).toEqual([]);
  });

  test("threads that the log does not name are not mixed up", async () => {
    const a = tracer(PREFIXES.anonymous);
    const overlapping = [
      a.enter("hipMalloc", "0x7ffc00001000, 64"),
      a.enter("hipMalloc", "0x7ffc00002000, 8192"),
      a.leave("hipMalloc", hex(BUFFER)),
      a.leave("hipMalloc", hex(OTHER)),
    ];
    expect(await kinds(overlapping, a.enter("hipMemset", `${hex(BUFFER)}, 0, 8192`))).toEqual([]);
  });

  test("a free on another stream than the kernel's is a warning, unless something may order them", async () => {
    const before = [t.malloc(BUFFER, 64), t.launch("step", [[BUFFER, 64]], "0x5500a0")];
    const free = (stream: string) => t.call("hipFreeAsync", `${hex(BUFFER)}, stream:${stream}`);
    const wait = t.call("hipStreamWaitEvent", "stream:0x5500b0, event:5500c0, 0");
    expect(await kinds(...before, free("0x5500b0"))).toEqual(["warning stream-race"]);
    expect(await kinds(...before, wait, free("0x5500b0"))).toEqual([]);
    expect(await kinds(...before, free("0x5500a0"))).toEqual([]);
  });

  test("leaks are reported on request", async () => {
    const log = { name: "job.log", text: [t.malloc(BUFFER, 64), t.malloc(OTHER, 32), t.free(OTHER)].flat().join("\n") };
    expect((await explain([log])).findings).toEqual([]);
    expect((await explain([log], { leakCheck: true })).findings).toMatchObject([
      { kind: "leak", sites: [{ detail: `hipMalloc, 64 bytes at ${hex(BUFFER)}` }] },
    ]);
  });

  test("a known defect of the release in the log joins a failure", async () => {
    const version = t.line("HIP Version: 7.2.26015.0, Direct Dispatch: 1");
    const failure = t.call("hipMemSetAccess", `${hex(BUFFER)}, 4096, 0x7ffc00001000, 1`, "", "hipErrorInvalidValue");
    expect(await kinds(version, map, failure)).toEqual(["warning api-error", "warning advisory"]);
  });
});
