// Made-up logs in the formats of ROCm's runtime, driver and debugger.
import { explain } from "../../src/explain/explain.ts";

export const hex = (value: number) => `0x${value.toString(16)}`;
export const explainText = (...lines: (string | string[])[]) =>
  explain([{ name: "job.log", text: `${lines.flat().join("\n")}\n` }]);

export const PREFIXES = {
  "4.0": "9000000001 us: 4242: [7f00aa0023c0] ",
  "5.2": "9000000001 us: 4242 : [tid:0x7f00aa0023c0] ",
  "6.2": "9000000001 us: [pid:4242  tid:0x7f00aa0023c0] ",
  "6.3": "9000000001d us: [pid:4242 tid: 7f00aa0023c0] ",
  "7.0": "9000000001 us: [pid:4242 tid: 0x7f00aa0023c0] ",
  anonymous: "9000000001 us:  ",
};

export function tracer(prefix = PREFIXES["6.2"]) {
  const line = (text: string, level = 3) => `:${level}:hip_memory.cpp           :101 : ${prefix}${text}`;
  const enter = (name: string, args: string) => line(`\x1b[32m ${name} ( ${args} ) \x1b[0m`);
  const leave = (name: string, value = "", status = "hipSuccess") => line(`${name}: Returned ${status} : ${value}`);
  const call = (name: string, args: string, value?: string, status?: string) => [
    enter(name, args),
    leave(name, value, status),
  ];
  return {
    line,
    enter,
    leave,
    call,
    start: line("Initializing HSA stack."),
    malloc: (address: number, bytes: number) =>
      call("hipMalloc", `0x7ffc00001000, ${bytes}`, `${hex(address)}: duration: 12 us`),
    free: (address: number, status?: string) => call("hipFree", hex(address), "", status),
    /** Each buffer is an address and a size; one without a size is unknown to the runtime. */
    launch: (kernel: string, buffers: number[][] = [], stream = "<null>") => [
      enter("hipLaunchKernel", `0x401000, {4,1,1}, {256,1,1}, 0x7ffc00002000, 0, stream:${stream}`),
      ...buffers.map(([low, bytes], index) =>
        line(`Arg${index}:   = ptr:${hex(low)} ${bytes ? `obj:[${hex(low)}-${hex(low + bytes)}]` : ""}`),
      ),
      line(`ShaderName : ${kernel}`),
      leave("hipLaunchKernel"),
    ],
  };
}

export const faultAt = (address: number | string, node = 2, reason = "Page not present or supervisor privilege") =>
  `Memory access fault by GPU node-${node} (Agent handle: 0x55d000aa1100) on address ${
    typeof address === "string" ? address : hex(address)
  }. Reason: ${reason}.`;

export function dmesgBlock({
  address = 0x7f1200400000,
  status = "0x00841051",
  pci = "0000:c1:00.0",
  client = "TCP (0x8)",
  who = "solver pid 777 thread solver pid 777",
  ids = "vmid:8 pasid:32771",
} = {}) {
  return [
    `[gfxhub0] no-retry page fault (src_id:0 ring:40 ${ids})`,
    ` for process ${who})`,
    `  in page starting at address 0x${address.toString(16).padStart(16, "0")} from IH client 0x1b (UTCL2)`,
    `VM_L2_PROTECTION_FAULT_STATUS:${status}`,
    `\t Faulty UTCL2 client ID: ${client}`,
    "\t MORE_FAULTS: 0x1",
    "\t RW: 0x0",
  ].map((row) => `[  812.000100] amdgpu ${pci}: amdgpu: ${row}`);
}

export const queueAbort = (error: string, code: string, queue = "0x7f5500200000") =>
  tracer().line(`Callback: Queue ${queue} aborting with error : HSA_STATUS_ERROR_${error}: Text. code: ${code}`, 0);

export const QUEUE_DUMP = [
  "Kernel Name: _Z6gatherPfPKi",
  "VGPU=0x7f5500001000 SWq=0x7f5500002000, HWq=0x7f5500200000, id=1",
  "\tDispatch Header =0xb02 (type=2, barrier=1, acquire=1, release=1), setup=0",
  "\tgrid=[4096, 2, 1], workgroup=[64, 1, 1]",
  "\tprivate_seg_size=16, group_seg_size=512",
  "\tkernel_obj=0x7f5500003000, kernarg_address=0x0x7f5500004000",
  "\trptr=10, wptr=14",
];

export const DEBUGGER_STOP = [
  'Thread 9 "solver" received signal SIGSEGV, Segmentation fault.',
  "Warning: precise memory violation signal reporting is not enabled, reported",
  'location may not be accurate.  See "show amdgpu precise-memory".',
  "[Switching to thread 9, lane 3 (AMDGPU Lane 1:1:1:2/3 (5,0,0)[67,0,0])]",
  "0x00007fff00001234 in View::at (this=0x2000000000028, i=900) at view.h:12",
  "(gdb) bt",
  "#0  0x00007fff00001234 in View::at (this=0x2000000000028, i=900) at view.h:12",
  "#1  0x00007fff00001300 in relax (grid=0x7fff10000000,",
  "    tile=0x1000000000100) at relax.hip:40",
];

export const NO_CODE = [
  "hipErrorNoBinaryForGpu: Unable to find code object for all current devices!",
  "  Devices:",
  "    amdgcn-amd-amdhsa--gfx1101 - [Not Found]",
  "  Bundled Code Objects:",
  "    hipv4-amdgcn-amd-amdhsa--gfx908 - [code object targetID is amdgcn-amd-amdhsa--gfx908]",
].map((text) => tracer().line(text, 1));

export const BUFFER = 0x7f1200200000;

/** A kernel runs off the end of an 8192-byte buffer. The allocation is on line 2 and the fault on line 8. */
export function overrun(prefix?: string): string[] {
  const t = tracer(prefix);
  return [t.start, ...t.malloc(BUFFER, 8192), ...t.launch("_Z4stepPf", [[BUFFER, 8192]]), faultAt(BUFFER + 8192)];
}
