import type { Finding, Report } from "../../src/report/finding.ts";

const at = (file: string, line: number, name: string) => ({
  file,
  line,
  function: name,
  module: "/opt/app/libfft.so.1",
});
const startUp = [
  { module: "/lib/libc.so.6", offset: "0x27249" },
  { function: "_start", module: "app", offset: "0x20" },
];

export const wrongDevice = (): Finding => ({
  kind: "wrong-device",
  severity: "error",
  message: "GPU 1 read memory that belongs to GPU 0",
  count: 16,
  kernel: "void stockham_pass<8>(float2*, float2 const*)",
  sites: [
    {
      role: "access",
      detail: "block (0,0,0) thread (3,0,0), 8 bytes",
      frames: [
        at("/usr/include/hip/amd_detail/amd_hip_vector_types.h", 300, "float2::float2(float2 const&)"),
        at("fft.hip", 41, "void stockham_pass<8>(float2*, float2 const*)"),
      ],
      excerpt: { firstLine: 40, lines: ["  int k = threadIdx.x;", "  float2 w = twiddles[k];"] },
    },
    {
      role: "launch",
      label: "launched on GPU 1",
      frames: [
        at("fft.hip", 38, "__device_stub__stockham_pass"),
        at("fft.hip", 118, "Plan::execute(float2*) const"),
        at("main.cpp", 37, "main"),
        ...startUp,
      ],
    },
    {
      role: "allocation",
      label: "allocated on GPU 0",
      detail: "hipMalloc, 128 bytes",
      frames: [at("fft.hip", 77, "PlanCache::get(int)"), at("main.cpp", 24, "main"), ...startUp],
    },
  ],
  help: "peer access from GPU 1 to GPU 0 was never enabled.",
});

export const overrun = (): Finding => ({
  ...wrongDevice(),
  kind: "out-of-bounds",
  memory: {
    access: { address: "0x200000400fa0", bytes: 4, label: "write of 4 bytes" },
    allocations: [
      { address: "0x200000200000", bytes: 256, label: "hipMalloc on GPU 0", state: "freed" },
      { address: "0x200000400000", bytes: 4000, label: "hipMalloc on GPU 0", state: "live", blamed: true },
      { address: "0x200000800000", bytes: 2 ** 30, label: "hipMemAddressReserve", state: "reserved" },
      { address: "0x200000800000", bytes: 2 ** 21, label: "hipMemMap", state: "live" },
    ],
  },
});

export const race = (): Finding => ({
  kind: "stream-race",
  severity: "error",
  message: "a copy reads what a kernel writes",
  count: 1,
  sites: [{ role: "call", frames: [at("main.cpp", 50, "main")] }],
  timeline: {
    operations: [
      { lane: "GPU 0, stream 1", label: "fill of 4096 bytes", state: "done" },
      { lane: "GPU 0, stream 2", label: "kernel produce", state: "running", blamed: true },
      { lane: "GPU 1, stream 3", label: "copy of 4096 bytes", state: "running", blamed: true },
      { lane: "GPU 1, stream 3", label: "kernel consume", state: "queued" },
    ],
    edges: [
      { from: 0, to: 1, kind: "wait" },
      { from: 1, to: 2, kind: "missing" },
    ],
  },
});

export const bare = (
  kind: Finding["kind"],
  severity: Finding["severity"] = "error",
  message = "it happened",
): Finding => ({
  kind,
  severity,
  message,
  count: 1,
  sites: [],
});

/** Has `text` in every field that holds a user's words. */
export const withText = (text: string): Finding => ({
  ...bare("deadlock", "error", text),
  kernel: text,
  help: text,
  notes: [text],
  process: { pid: 7, command: text },
  sites: ["access", text].map((role) => ({
    role,
    label: text,
    detail: text,
    frames: [
      { function: text, file: text, line: 1, module: text },
      { module: text, offset: text },
    ],
    excerpt: { firstLine: 1, lines: [text] },
  })),
  memory: {
    access: { address: "0x10", bytes: 1, label: text },
    allocations: [{ address: "0x0", bytes: 8, label: text, state: "live" }],
  },
  timeline: {
    operations: [{ lane: text, label: text, state: "done" }],
    edges: [{ from: 0, to: 0, kind: "stuck", label: text }],
  },
});

export const reportOf = (...findings: Finding[]): Report => ({ version: 1, findings });
