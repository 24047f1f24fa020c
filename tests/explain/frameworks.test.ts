// Logs of our own, in the formats of frameworks and of the driver.
import { describe, expect, test } from "vitest";
import { renderFinding } from "../../src/report/text.ts";
import { dmesgBlock, explainText, faultAt, queueAbort, tracer } from "./samples.ts";

/** The only finding, as the terminal shows it. */
async function only(lines: string[]) {
  const { findings } = await explainText(lines);
  const texts = findings.map((finding) => renderFinding(finding));
  expect(texts).toHaveLength(1);
  return texts[0];
}

const driver = (message: string) => `[  77.000100] amdgpu 0000:0b:00.0: amdgpu: ${message}`;
const MES = driver("MES failed to respond to msg=REMOVE_QUEUE");
const RESET = driver("GPU reset begin!");
const HANG = "HW Exception by GPU node-1 (Agent handle: 0x1230) reason :GPU Hang";
const ILLEGAL = "RuntimeError: HIP error: an illegal memory access was encountered";
const pageFault = (status: string, client: string) =>
  [
    "[gfxhub] page fault (src_id:0 ring:24 vmid:8 pasid:32771)",
    "  in page starting at address 0x00007f1234567000 from client 10",
    `GCVM_L2_PROTECTION_FAULT_STATUS:${status}`,
    `\t Faulty UTCL2 client ID: ${client} (0x4)`,
  ].map(driver);

describe("the platform", () => {
  test.each([
    ["a scheduler that hangs, with all that follows", [HANG, MES, RESET, ILLEGAL], /\(MES\) stopped.*probable/s],
    ["a hang alone", [HANG], /never ends.*certainty: possible.*Add dmesg/s],
    ["an ECC error", [driver("2 uncorrectable hardware errors detected in umc block"), RESET], /ECC.*: certain/s],
    ["the known firmware fault", [faultAt(0x7f1234567000), ...pageFault("0x00800932", "CPF"), MES], /MES 0x83/],
    ["another fault of the command processor", pageFault("0x00800A30", "CPC"), /certainty: possible/],
    [
      "memory in use",
      ["Memory critical error by agent node-0 (Agent handle: 0x10) on address 0x7f0000400000. Reason: Memory in use. "],
      /does not show that the program freed anything/,
    ],
    [
      "missing PCIe atomics",
      [
        ":1:rocvirtual.cpp :10: 20 us: Pcie atomics not enabled, hostcall not supported",
        "RuntimeError: HIP error: the operation cannot be performed in the present state",
      ],
      /no atomics.*then hipErrorIllegalState/s,
    ],
    [
      "missing PCIe atomics, with the driver's line pasted after the error",
      ["HIP error: the operation cannot be performed in the present state", driver("PCIE atomic ops is not supported")],
      /no atomics.*then hipErrorIllegalState.*probable/s,
    ],
    [
      "a capture that the watchdog spoiled",
      [
        "Process group watchdog thread terminated with exception: HIP error: operation not permitted when stream is capturing",
      ],
      /7\.2\.1/,
    ],
    [
      "MIOpen's database",
      ["MIOpen Error: /m/sqlite_db.cpp:9: disk I/O error", "RuntimeError: miopenStatusInternalError"],
      /MIOPEN_USER_DB_PATH/,
    ],
    [
      "a small /dev/shm",
      [
        "ncclSystemError: System call failed.",
        "Last error:",
        "Error while creating shared memory segment /dev/shm/nccl-a",
      ],
      /--shm-size/,
    ],
    ["a GPU that is not found", ["init: failed to initialize ROCm: no ROCm-capable device is detected"], /rocminfo/],
    [
      "a crash inside the runtime",
      ["Program received signal SIGSEGV, Segmentation fault.", "0x00007f01 in ?? () from /r/libamdhip64.so.7"],
      /crashed inside ROCm's runtime/,
    ],
    ["another release's library", ["ImportError: libhipblas.so.2: cannot open shared object file"], /another major/],
    ["two releases at once", ["OSError: /r/librocsolver.so.0: undefined symbol: rocblas_x"], /two releases/],
    ["missing device libraries", ["INTERNAL: bitcode module not found at ./ocml.bc"], /ROCM_PATH/],
    [
      "the headers that MIOpen needs",
      [
        "MIOpen(HIP): Warning [BuildHip] /tmp/comgr-1/input/a.cpp:3:10: fatal error: 'utility' file not found",
        "terminate called after throwing an instance of 'miopen::Exception'",
      ],
      /C\+\+ library's headers.*libstdc\+\+/s,
    ],
    [
      "a ring timeout, with its process",
      [
        driver("ring comp_1.2.0 timeout, signaled seq=5, emitted seq=7"),
        driver(" Process infer pid 31 thread infer pid 31"),
      ],
      /Vulkan or OpenGL.*pid 31 \(infer\).*lockup_timeout/s,
    ],
    [
      "a stuck task of the driver's",
      ["INFO: task kworker/1:2:9 blocked for more than 120 seconds.", "Workqueue: events some_work [amdgpu]"],
      /stuck in the Linux kernel/,
    ],
    ["a failed resume", [driver("resume of IP block <smu> failed -62")], /did not come back/],
    ["queues that the driver cannot stop", [driver("Failed to quiesce KFD")], /stop or restart.*possible/s],
    ["the host's lack of memory", ["[5.0] Out of memory: Killed process 7 (python)"], /the host, not the GPU/],
  ])("is blamed for %s", async (_, lines, words) => {
    const text = await only(lines);
    expect(text).toMatch(/^error\[platform\]/);
    expect(text).toMatch(words);
    expect(text).not.toContain("hipsan run");
  });

  test("is not blamed for a reset that follows a kernel's fault", async () => {
    const text = await only([...dmesgBlock(0x7f1234567000), MES, RESET]);
    expect(text).toMatch(/^error\[invalid-address\].*also .*the driver reset the GPU/s);
    expect(text).not.toMatch(/add dmesg/i);
  });

  test("dmesg is not asked for when its lines have lost their prefix", async () => {
    const lines = pageFault("0x00801031", "TCP").map((line) => line.slice(driver("").length));
    expect(await only(lines)).not.toMatch(/add dmesg/i);
  });

  test("a healthy machine's lines, source code and prose are no findings", async () => {
    const { findings } = await explainText([
      driver("PCIE atomic ops is not supported"),
      driver("MEM ECC is active."),
      driver("0 uncorrectable hardware errors detected in umc block"),
      driver("ring comp_1.0.0 uses VM inv eng 1 on hub 0"),
      "MIOpen(HIP): Warning [Find] /m/sqlite_db.cpp:9: database is locked",
      "Warning: Attempting to use hipBLASLt on an unsupported architecture! Overriding blas backend to hipblas",
      "HSA_OVERRIDE_GFX_VERSION=11.0.0",
      "#0  0x00007f01 in rocr::core::Signal::WaitAny () from /r/libhsa-runtime64.so.1",
      "  if (error == hipErrorOutOfMemory) return retry();",
      "The HIP build failed with an invalid option.",
      "RuntimeError: invalid argument",
      "NCCL INFO NET/Plugin: librccl-net.so: cannot open shared object file: No such file or directory",
      "dlerror: libroctx64.so: cannot open shared object file: No such file or directory",
      "missing ranks: {1, 2}",
    ]);
    expect(findings).toEqual([]);
  });
});

describe("a circumstance", () => {
  const OVERRIDE = "export HSA_OVERRIDE_GFX_VERSION=10.3.0";

  test("is a suspect beside a failure that it can cause, and only there", async () => {
    expect(await only([OVERRIDE, faultAt(0x7f1234567000)])).toMatch(/^error\[invalid-address\].*a suspect: HSA_OVER/s);
    expect(await only([OVERRIDE, "HIP error: out of memory"])).not.toContain("suspect");
    expect(await only(["Out of memory: Killed process 7 (make)", ILLEGAL])).not.toContain("Linux killed");
  });

  test("that makes jobs hang in silence is a warning by itself", async () => {
    const { findings, notes } = await explainText('NCCL WARN Missing "iommu=pt" from kernel command line');
    expect(findings).toMatchObject([{ kind: "platform", severity: "warning" }]);
    expect(notes).toEqual([]);
  });
});

describe("a fault that no trace places", () => {
  test("is put down to the library whose kernel the log names", async () => {
    const text = await only([
      queueAbort("MEMORY_FAULT", "0x2b"),
      "Kernel Name: _ZN5aiter6gatherE",
      "VGPU=0x10 SWq=0x7f0000001000, HWq=0x7f5500200000, id=1",
    ]);
    expect(text).toMatch(/the kernel comes from AITER.*VLLM_ROCM_USE_AITER=0/s);
    expect(text).not.toMatch(/to find the launch/i);
  });

  test("is named by the debug agent's waves", async () => {
    const wave = (number: number, reason: string) =>
      `wave_${number}: pc=0x7f01 (kernel_code_entry=0x7f00 <loop_add_fusion_2>, kernargs=0x7e00) (stopped${reason})`;
    const lines = [wave(1, ""), wave(2, ", reason: MEMORY_VIOLATION"), wave(3, ", reason: MEMORY_VIOLATION")];
    expect(await only([faultAt(0x7f1234567000), ...lines])).toMatch(/kernel: loop_add_fusion_2\n.*from XLA's/s);
  });

  test("is a jump, not a null buffer, when code was fetched from null", async () => {
    const text = await only(dmesgBlock({ address: 0, status: "0x008012B0", client: "SQC (inst) (0x9)" }));
    expect(text).toMatch(/jumped to null.*possible.*function pointer/s);
  });

  test("is no one card's when several GPUs have it", async () => {
    const apart = await only([faultAt(0x7f1234567000, 2), faultAt(0x7e0000123000, 3)]);
    expect(apart).toContain("2 GPUs fault alike");
    expect(apart).not.toContain("fixed in the program");
    expect(await only([faultAt(0x2345000, 2), faultAt(0x2345000, 3)])).toContain("fixed in the program");
    expect(await only([faultAt(0x2345000, 2)])).not.toMatch(/alike|fixed in the program/);
  });

  test("is no kernel's when a copy engine made it", async () => {
    const text = await only(dmesgBlock({ client: "SDMA0 (0xd)" }));
    expect(text).toContain("a copy's whose buffer was freed");
    expect(text).not.toContain("usually a kernel's");
  });

  test("takes a backtrace that was pasted without its stop, which alone is no fault", async () => {
    const frame = "#0  0x00007f01 in at (this=0x2000000000040, i=9) at Kokkos_HIP/grid.hpp:12";
    expect(await only([faultAt(0x7f1234567000), frame])).toMatch(/--> \S*grid.hpp:12.*DEBUG_BOUNDS_CHECK/s);
    expect((await explainText(frame)).findings).toEqual([]);
  });
});

describe("a traced launch that was refused", () => {
  const { call } = tracer();

  test.each([
    ["hipLaunchKernel", "0x10, {0,1,1}, {64,1,1}, 0x20, 0, stream:<null>", "a size of 0"],
    ["hipLaunchKernel", "0x10, {4194304,1,1}, {1024,1,1}, 0x20, 0, stream:<null>", "2^32 threads or more"],
    ["hipModuleLaunchKernel", "0x10, 1, 1, 1, 64, 32, 1, 0, stream:<null>, 0x20", "a block has 2048 threads"],
  ])("%s(%s) is one finding with the program's complaint", async (name, args, words) => {
    const text = await only([...call(name, args, "", "hipErrorInvalidValue"), "HIP error: invalid argument"]);
    expect(text).toMatch(/^error.*then hipErrorInvalidValue/s);
    expect(text).toContain(words);
  });

  test("is not blamed on a grid that is given in work-items and fits", async () => {
    const args = "0x10, 4194304, 1, 1, 1024, 1, 1, 0, stream:<null>, 0x20";
    expect(await only(call("hipExtModuleLaunchKernel", args, "", "hipErrorInvalidValue"))).not.toContain("2^32");
  });
});

test("a failure that is not the GPU's is pointed out", async () => {
  const { findings, notes } = await explainText("step 1", "ValueError: no such model");
  expect(findings).toEqual([]);
  expect(notes?.at(-1)).toBe("job.log:2 has a failure that names no GPU error: ValueError: no such model");
});

describe("what frameworks print", () => {
  test("vLLM: the process, the phase, the stack, the GPU and the release", async () => {
    const worker = (text: string) => `(Worker_TP1 pid=700) ERROR 01-02 03:04:05 [executor.py:9] ${text}`;
    const frame = (path: string, name: string) =>
      worker(`  File "/env/lib/python3.12/site-packages/${path}", line 12, in ${name}`);
    const lines = [
      "INFO config: model='m', tensor_parallel_size=4, torch 2.9.0+rocm6.4 on AMD Instinct MI325X",
      "Capturing CUDA graphs (decode, FULL):  10%|#   | 1/10",
      worker("Traceback (most recent call last):"),
      frame("vllm/model.py", "forward"),
      '(Worker_TP0 pid=699)   File "/elsewhere.py", line 1, in other',
      frame("torch/nn/modules/module.py", "_call_impl"),
      frame("aiter/moe.py", "fused_moe"),
      worker(ILLEGAL),
      "Graph capturing finished in 3 secs",
    ];
    const text = await only(lines);
    for (const words of [
      "process Worker_TP1, pid 700",
      "fused_moe  (aiter)",
      "forward  (vllm)",
      "only where the error was noticed",
      "vLLM over PyTorch, on MI325X (gfx942), with ROCm 6.4",
      "capturing graphs (decode, FULL)",
      "--enforce-eager, and add dmesg",
    ]) {
      expect(text).toContain(words);
    }
    expect(text).not.toMatch(/elsewhere|_call_impl/);
    expect(text).toMatch(/hipsan run --gpu mi300x --gpus 4 --rocm 6\.4\.\d -- COMMAND\n$/);
    expect((await explainText(lines)).faults).toMatchObject([{ pid: 700 }]);
  });

  const ggml = (error: string, device: number) => [
    "ggml_cuda_init: found 2 ROCm devices:",
    "  Device 0: Big Card, gfx1201 (0x1201), VMM: no, Wave Size: 32",
    "  Device 1: Small Card, gfx1103 (0x1103), VMM: no, Wave Size: 32",
    "ggml_cuda_compute_forward: MUL_MAT failed",
    `ROCm error: ${error}`,
    `  current device: ${device}, in function ggml_backend_cuda_synchronize at /src/ggml-cuda.cu:2400`,
    "  hipStreamSynchronize(context->stream())",
  ];

  test("llama.cpp: the operation, the call and the function", async () => {
    const text = await only(ggml("an illegal memory access was encountered", 0));
    expect(text).toContain("the call hipStreamSynchronize, the operation MUL_MAT, GPU 0");
    expect(text).toMatch(/ggml-cuda.cu:2400 +ggml_backend_cuda_synchronize/);
    expect(text).toContain("hipsan run --gpu r9700 --gpus 2 -- COMMAND");
  });

  test("only a program that its user builds is to be built again", async () => {
    const lines = ggml("invalid device function", 1);
    expect(await only(lines)).toMatch(/no code for gfx1103.*HIP_VISIBLE_DEVICES=0.*--offload-arch=gfx1103/s);
    const prebuilt = await only(lines.map((line) => `Jan 02 03:04:05 box ollama[9]: ${line}`));
    expect(prebuilt).toMatch(/Install a release or package that has code for gfx1103.*VERSION=11.0.0/);
    expect(prebuilt).not.toContain("--offload-arch");
  });

  test.each([
    [
      "Kokkos",
      "  what():  hipDeviceSynchronize() error( hipErrorIllegalAddress): an illegal memory access was encountered /k/Kokkos_HIP_Instance.cpp:77",
      /the call hipDeviceSynchronize.*Kokkos_HIP_Instance.cpp:77.*a run of Kokkos/s,
    ],
    [
      "JAX",
      "jaxlib._jax.XlaRuntimeError: INTERNAL: Failed to launch ROCm kernel: loop_fusion_3 with block dimensions: 0x1x1: hipError_t(9)",
      /grid or block.*the operation loop_fusion_3.*a run of JAX/s,
    ],
    ["Triton", "RuntimeError: Triton Error [HIP]:  Code: 701, Messsage: too many", /more registers.*in Triton/s],
    [
      "Triton's shared memory",
      "triton.runtime.errors.OutOfResources: out of resource: shared memory, Required: 70000, Hardware limit: 65536.",
      /needs 70000 bytes, of at most 65536.*num_stages/s,
    ],
    [
      "RCCL",
      "ncclSystemError: System call failed.\nLast error:\nsocketStartConnect: No route to host",
      /last error: socketStartConnect: No route.*NCCL_DEBUG=INFO/s,
    ],
    ["PyTorch's warning", "a.py:3: UserWarning: HIP warning: an illegal memory access was encountered", /memory fault/],
    ["RCCL's ranks", "NCCL WARN Duplicate GPU detected : rank 1 and rank 0 both on CUDA device c1000", /the same GPU/],
    ["ollama", 'msg="amdgpu is not supported" gpu=0 gpu_type=gfx1032', /ollama has no code for gfx1032.*=10.3.0/s],
    [
      "ComfyUI on Windows, in GitHub Actions",
      [
        "AMD arch: gfx1201",
        "Requested to load Flux",
        'File "C:\\ComfyUI\\site-packages\\torch\\a.py", line 1, in f',
        ILLEGAL,
      ]
        .map((line) => `2026-01-02T03:04:05.0000000Z ${line}\r`)
        .join("\n"),
      /f +\(torch\).*ComfyUI over PyTorch, on gfx1201.*loading or running Flux/s,
    ],
    [
      "hipBLAS",
      "RuntimeError: CUDA error: HIPBLAS_STATUS_INTERNAL_ERROR when calling `hipblasSgemm(handle, a, b)`",
      /hipblasSgemm failed \(HIPBLAS_STATUS_INTERNAL_ERROR\)/,
    ],
    [
      "PyTorch's allocator",
      "torch.OutOfMemoryError: HIP out of memory. Tried to allocate 40.00 GiB. GPU 2 has a total capacity of 16.00 GiB of which 512.00 MiB is free.",
      /ran out of memory.*GPU 2.*more than the whole GPU/s,
    ],
    [
      "a limit on PyTorch's allocator, over several lines",
      "HIP out of memory. Tried to allocate 1.00 GiB.\nGPU 0 has a total capacity of 64.00 GiB of which 50.00 GiB is free.\n8.00 GiB allowed; Of",
      /its own limit of 8.00 GiB.*set_per_process_memory_fraction/s,
    ],
    [
      "an integrated GPU's share",
      "HIP out of memory. Tried to allocate 90.00 MiB. GPU 0 has a total capacity of 1.00 GiB of which 2.00 MiB is free.",
      /BIOS gives an integrated GPU/,
    ],
    [
      "a library's first use in a capture",
      "/sglang/a.py: HIPBLAS_STATUS_NOT_INITIALIZED error in hipblasCreate()\nHIP error: operation not permitted when stream is capturing",
      /on first use.*possible.*once before the capture.*--disable-cuda-graph/s,
    ],
    [
      "an event whose stream may be gone",
      "HIP error: hipEventSynchronize(done) returned hipErrorCapturedEvent",
      /has since been destroyed.*certainty: possible/s,
    ],
    ["pinned memory", "HIP error: hipHostMalloc(&p, n) failed: out of memory", /pin more of the host's memory/],
    ["a library's allocation", "CUDA error: HIPBLAS_STATUS_ALLOC_FAILED", /could not allocate.*certainty: possible/s],
    ["XLA's shared memory", "Shared memory size limit exceeded: requested 70000, available: 65536", /needs 70000/],
    ["a status by its number", "RuntimeError: HIP error 2: hipMalloc", /ran out of memory/],
    [
      "launch bounds",
      "Launch params (512, 1, 1) are larger than launch bounds (128) for kernel _Z4stepv please add",
      /step\(\) allows 128 threads, and was given \(512, 1, 1\)/,
    ],
    ["an index's assertion", "a.hip:1: f: Device-side assertion `idx < n' failed.", /index that is out of range/],
    [
      "a failure, and Memory in use as the process ends",
      "rocBLAS error: hipErrorInvalidDeviceFunction\nMemory critical error by agent node-0 (Agent handle: 0x10) on address 0x7f0000400000. Reason: Memory in use.",
      /^error\[no-code-object\]: rocBLAS has no code.*also .*still in use/s,
    ],
    [
      "SGLang's stuck worker",
      "Scheduler watchdog timeout (self.watchdog_timeout=60, self.soft=False)",
      /worker did not/,
    ],
    ["vLLM's stuck worker", "TimeoutError: RPC call to execute_model timed out.", /^error\[deadlock\].*py-spy/s],
    [
      "a graph of XLA's",
      "XlaRuntimeError: INTERNAL: Failed to update HIP graph: HIP_ERROR_InvalidValue",
      /refused a graph.*xla_gpu_enable_command_buffer=/s,
    ],
    [
      "MIOpen",
      "MIOpen(HIP): Error [Run] /m/k.cpp:9: Failed to launch kernel: invalid configuration argument",
      /in MIOpen/,
    ],
    ["rocBLAS", "rocBLAS error: Cannot read /r/TensileLibrary.dat: Illegal seek", /rocBLAS has no code.*install a/s],
    [
      "rocBLAS, wrapped",
      "rocBLAS error: Cannot read /r/TensileLibrary.dat: \nIllegal seek for GPU arch: gfx1103",
      /for gfx1103/,
    ],
    [
      "XLA's allocator",
      "XlaRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate 9 bytes",
      /ran out/,
    ],
    [
      "a View",
      'Kokkos::View ERROR: out of bounds access label=("u") with indices [9] but extents [9]',
      /extents \[9\]/,
    ],
  ])("%s", async (_, line, words) => expect(await only([line])).toMatch(words));

  test("an abort shows the main thread, not a helper", async () => {
    const text = await only([
      faultAt(0x7f1234567000),
      "Fatal Python error: Aborted",
      "Thread 0x00007f01 (most recent call first):",
      '  File "/app/watch.py", line 3 in watch',
      '  File "/usr/lib/python3.12/threading.py", line 9 in run',
      "Thread 0x00007f02 (most recent call first):",
      '  File "/app/model.py", line 40 in attend',
    ]);
    expect(text).toMatch(/main thread.*model.py:40 +attend/s);
    expect(text).not.toContain("watch.py");
  });
});

describe("a collective that times out", () => {
  const waits = (
    rank: number,
    { sequence = 9, operation = "ALLREDUCE", size = 4096, group = "0(default_pg)" } = {},
  ) => [
    `[rank${rank}]:[E102 ProcessGroupNCCL.cpp:1] [Rank ${rank % 2}] Watchdog caught collective operation timeout: WorkNCCL(SeqNum=${sequence}, OpType=${operation}, NumelIn=${size}, NumelOut=${size}, Timeout(ms)=60000) ran for 60001 milliseconds before timing out.`,
    `[rank${rank}]:[E102 ProcessGroupNCCL.cpp:2] [PG ID 0 PG GUID ${group} Rank ${rank % 2}] PG status: last enqueued work: ${sequence}, last completed work: ${sequence - 1}`,
  ];
  const idle =
    "[rank3]:[E102 ProcessGroupNCCL.cpp:3] [PG ID 0 PG GUID 0(default_pg) Rank 3] Received a dump signal. Last enqueued NCCL work: 8, last completed NCCL work: 8.";

  test.each([
    [waits(3, { size: 8 }), "rank 3 called it with another size"],
    [waits(3, { operation: "BROADCAST" }), "rank 3 called it with another operation"],
    [waits(3, { sequence: 7 }), "rank 3 is behind the others"],
    [waits(3, { size: 8 }).slice(0, 1), "rank 3 called it with another size"],
    [waits(3, { size: 8 }).flatMap((line) => line.match(/.{1,130}/g) ?? []), "rank 3 called it with another size"],
    [[idle], "rank 3 never arrived: the last collective queued there was number 8"],
    [[], "rank 3 reported no timeout"],
    [waits(3), "all 4 ranks made matching calls"],
    [waits(3, { size: 8, group: "5" }), "ranks wait in different process groups"],
  ])("case %#", async (last, words) => {
    const text = await only(["world_size=4", ...[0, 1, 2].flatMap((rank) => waits(rank)), ...last]);
    expect(text).toMatch(/^error\[deadlock\]: a collective, ALLREDUCE number 9 of 4096 elements, timed out after 60 s/);
    expect(text).toContain(words);
    expect(text).toContain("hipsan run --gpus 4 -- COMMAND");
  });

  test.each([
    ["missing ranks: {5, 2}", "ranks 2, 5 never called broadcast"],
    [
      "error msg: Culprit rank 1; Error type: COLLECTIVE_DTYPE_MISMATCH, Expected dtypes: 'Float' does not match found dtype: 'Half'",
      "rank 1 differed from the others in the dtype of broadcast: Half, not Float",
    ],
  ])("is settled by the flight recorder's %s", async (line, words) => {
    expect(await only([...waits(0), "collective: nccl:broadcast", line])).toContain(words);
  });

  test("may show only as a watchdog that is stuck", async () => {
    const line = "[rank2]:[E102 ProcessGroupNCCL.cpp:4] ProcessGroupNCCL's watchdog got stuck for 480 seconds";
    expect(await only([line])).toMatch(/^error\[deadlock\].*rank 2.*py-spy/s);
  });

  test("after one rank's fault is only its effect", async () => {
    expect(await only([faultAt(0x7f1234567000), ...waits(0)])).toMatch(/^error\[invalid-address\].*also .*timed out/s);
  });
});
