// Logs of our own, with failures that carry no status.
import { expect, test } from "vitest";
import { renderFinding } from "../../src/report/text.ts";
import { explainText, faultAt } from "./samples.ts";

const answer = async (log: string) => (await explainText(log)).findings.map((it) => renderFinding(it)).join("\n");
const raised = (file: string, error: string) =>
  `Traceback (most recent call last):\n  File "/app/train.py", line 5, in step\n  File "${file}", line 9, in run\n${error}`;
const OOPS = "[ 9.1] BUG: kernel NULL pointer dereference, address: 0000000000000010\n[ 9.1] Oops: 0000 [#1] SMP\n";
const IN_DRIVER = "[ 9.2] RIP: 0010:kfd_walk+0x1c/0x90 [amdgpu]";

test.each([
  [OOPS + IN_DRIVER, /^error\[platform\]: Linux.*NULL pointer.*kfd_walk.*probable/s],
  [`${OOPS}RIP: 0010:memcpy+0x1/0x9\nCall Trace:\n amdgpu_copy+0x4/0x20 [amdgpu]`, /^error\[platform\].*amdgpu_copy/],
  [`${faultAt(0x7f1234567000)}\n${OOPS}${IN_DRIVER}`, /^error\[invalid-address\].*\nerror\[platform\]/s],
  ["amdgpu: probe of 0000:0b:00.0 failed with error -12", /^error\[platform\].*error -12/],
  ["[drm:psp_start [amdgpu]] *ERROR* PSP load failed", /^warning\[platform\]: amdgpu says.*PSP load.*recovered/s],
  ["kfd kfd: amdgpu: device 1002:0001 NOT added due to errors", /^warning\[platform\].*NOT added/],
  [
    `rocBLAS error: Tensile solution found, but exception thrown for { ${"M: 8, ".repeat(90)}}\nbeta differs\nCUDA error: CUBLAS_STATUS_INTERNAL_ERROR`,
    /^error.*CUBLAS_STATUS_INTERNAL_ERROR.*rocBLAS says.*beta differs/s,
  ],
  ["rocBLAS error: No Tensile solution found for { M: 8 }", /^error.*rocBLAS says.*unknown.*ROCBLAS_LAYER/s],
  ["hipBLASLt error: no heuristic", /^warning.*hipBLASLt says/],
  ["MIOpen(HIP): Warning [Find] no room\nMIOpen Error: /m/c.cpp:7: No solver", /^error.*No solver\n.*no room/s],
  ["MIOpen Error: /m/sqlite_db.cpp:7: locked", /^error\[platform\]: MIOpen could not use its database/],
  [
    "n:1:2 [0] ib.cc:3 NCCL WARN Call to ibv_reg_mr failed\nncclSystemError: x",
    /ncclSystemError.*RCCL says.*ibv_reg_mr/s,
  ],
  ["RuntimeError: cuFFT error: HIPFFT_INVALID_SIZE", /in rocFFT failed \(HIPFFT_INVALID_SIZE\)/],
  ["rocsolver_dgetrf failed: rocblas_status_invalid_size", /in rocSOLVER failed \(rocblas_status_invalid_size\)/],
  ["hiprtcCompileProgram failed with HIPRTC_ERROR_COMPILATION", /compiler says: hiprtcCompileProgram failed/],
  ["Call returned HSA_STATUS_ERROR_INVALID_AGENT: bad agent", /^error.*HSA runtime says.*INVALID_AGENT/],
  ["app: q.cpp:4: void rocr::Queue::Stop(): Assertion `live' failed.", /^error.*inside ROCm.*Queue::Stop/],
  ["LLVM ERROR: Cannot select: intrinsic %llvm.amdgcn.thing", /^error.*LLVM says/],
  [raised("/p/triton/backends/amd/compiler.py", "RuntimeError: pass failed"), /AMD back end says.*train.py:5/s],
  [raised("/p/aiter/ops/moe.py", "AssertionError: odd width"), /^error.*AITER says: AssertionError: odd width/],
  ["RuntimeError: wrong! device_gemm cannot do this", /^error.*Composable Kernel says/],
  [raised("/p/vllm/quant.py", "ValueError: q3 is not supported in ROCm."), /program says.*q3.*vLLM/s],
  ["/l/ggml-cuda/rope.cu:8: GGML_ASSERT(n % 2 == 0) failed", /^error.*llama.cpp says.*rope.cu:8/],
  ["pool.cu:4: HipVMM Failure: operation not permitted", /^error.*program says: HipVMM Failure: operation not/],
  [
    'docker: while adding custom device "/dev/kfd": no such file or directory',
    /^error\[platform\].*through \/dev\/kfd/,
  ],
  ["2026-01-02 03:04:05.6: E xla/rocm/rocm_driver.cc:7] could not make a stream", /^warning.*XLA says.*make a stream/],
  ["Kokkos::HIP::initialize ERROR: no team fits", /^error.*Kokkos says.*no team fits/],
  ["Error: llama runner process has terminated: exit status 2", /^error.*ollama says.*server's log/s],
  [
    "Error: llama runner process has terminated: error:invalid argument current device: 1, in function fill at /o/g.cu:3",
    /^error.*hipErrorInvalidValue.*GPU 1.*g.cu:3 +fill/s,
  ],
])("%s", async (log, words) => expect(await answer(log)).toMatch(words));

test.each([
  `WARNING: CPU: 1 PID: 2 at dc.c:3 dc_set+0x1/0x9 [amdgpu]\n${IN_DRIVER}`,
  `${OOPS}Modules linked in: amdgpu\nRIP: 0010:ext4_read+0x1/0x9 [ext4]\n ? amdgpu_old+0x4/0x20 [amdgpu]`,
  "amdgpu 0000:0b:00.0: Direct firmware load for amdgpu/x.bin failed with error -2\nkfd kfd: amdgpu: added device 1002:0001",
  "MIOpen(HIP): Warning [IsEnoughWorkspace] workspace required: 64\nrocBLAS warning: falling back to tensile",
  "n:1:2 [0] t.cc:3 NCCL WARN rocprofiler-register failed with error code 4",
  "WARNING 01-02 [rocm.py:3] using another back end after ImportError: AITER is not installed",
  "E0102 rocm_fft.cc:5] Unable to register rocFFT factory",
  "hsa_init returned HSA_STATUS_SUCCESS\nfailures: 0, rocfft_status_success",
  'std::cerr << "rocBLAS error: " << why;\nexcept RuntimeError: # on ROCm',
  raised("/home/rocm/load.py", "FileNotFoundError: /data/ROCm/gfx942/a.csv"),
])("no finding: %s", async (log) => expect(await answer(log)).toBe(""));
