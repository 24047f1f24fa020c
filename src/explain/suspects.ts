// Circumstances that a log shows, which are known to cause some failures but do not prove that they caused this one.
import type { Finding } from "../report/finding.ts";
import { WITHOUT_AITER } from "./kernel-owners.ts";
import { type LineSignature, rocmIssue } from "./signatures.ts";

export interface Suspect extends LineSignature {
  /** The failures that it can cause, by their findings' "kind: message". It becomes a note of theirs. */
  beside?: RegExp;
  /** In a log with no other failure it is a finding of its own, of this severity. */
  alone?: Finding["severity"];
}

const FAULT_OR_HANG = /^invalid-address|^platform|HSA_STATUS_ERROR_(?!OUT_OF_RESOURCES)|LaunchFailure/;

/** Not RCCL's plug-ins, which it tries and does without. */
const ROCM_LIBRARY = /\blib(?:amdhip64|hsa-runtime64|amd_\w+|MIOpen|rccl|(?:roc|hip)[a-z]+(?:64)?)\.so/.source;

export const SUSPECTS: Suspect[] = [
  {
    pattern: /Out of memory: Killed process|Detected \d+ oom[-_]kill event/,
    what: "the host, not the GPU, ran out of memory, and Linux killed a process",
    certainty: "certain",
    help: "give the job more of the host's memory. An integrated GPU's allocations come out of it too.",
    source: "https://github.com/oobabooga/textgen/issues/440",
    beside: /^deadlock|^platform|nccl/,
    alone: "error",
  },
  {
    pattern: /Not enough memory for command submission/,
    what: "the GPU's memory was so full that the driver refused the work of a graphics program, such as the desktop",
    certainty: "probable",
    help: "leave some of the GPU's memory free when it drives a display.",
    source: rocmIssue(6612),
    beside: /^platform/,
    alone: "error",
  },
  {
    pattern: /amdgpu.{0,30}AMD-Vi: Event logged \[IO_PAGE_FAULT/,
    what: "the IOMMU refused the GPU's access to the host or to another GPU",
    certainty: "certain",
    help: "add iommu=pt to the kernel's command line.",
    source: rocmIssue(2820),
    beside: /^invalid-address|^platform|^deadlock|nccl|LaunchFailure/,
    alone: "error",
  },
  {
    pattern:
      /segfault at .{0,100} in lib(?:amdhip64|hsa-runtime64)|^(?:#0 |0x[0-9a-f]+ in ).{0,300}\blib(?:amdhip64|hsa-runtime64)\.so/,
    onlyWith: /egmentation fault|segfault/,
    what: "the host crashed inside ROCm's runtime, as it does with a GPU that the build does not support, or with libraries of two releases",
    certainty: "possible",
    help: "hide an integrated GPU with ROCR_VISIBLE_DEVICES, and see with ldd that all of ROCm comes from one release. A bad host pointer given to a call crashes there too.",
    source: "https://github.com/ROCm/hip/issues/3282",
    alone: "error",
  },
  {
    pattern: new RegExp(`${ROCM_LIBRARY}\\.\\d+: cannot open shared object`),
    what: "a library of ROCm is not found: the program was built for another major release, or ROCm is off the loader's path",
    certainty: "certain",
    help: "compare the number after .so with the files in ROCm's lib folder. If it differs, install the build for this release; if not, add that folder to LD_LIBRARY_PATH.",
    source: "https://github.com/Looong01/pyg-rocm-build/issues/16",
    beside: /NoDevice/,
    alone: "error",
  },
  {
    pattern: new RegExp(`${ROCM_LIBRARY}[.\\d]*: (?:undefined symbol|version .\\S{1,40} not found)`),
    what: "a library of ROCm lacks a symbol, as when parts of two releases are loaded together",
    certainty: "probable",
    help: "see with LD_DEBUG=libs where each comes from. Python's wheels bring their own ROCm, which LD_LIBRARY_PATH can override in part.",
    source: "https://github.com/ROCm/amdsmi/issues/186",
    beside: /NoDevice/,
    alone: "error",
  },
  {
    pattern: /bitcode module not found at|cannot find ROCm device library/,
    what: "a compiler does not find ROCm's device libraries (amdgcn/bitcode)",
    certainty: "certain",
    help: "set ROCM_PATH to where ROCm is installed, and check that it has rocm-device-libs.",
    source: "https://github.com/elixir-nx/xla/issues/68",
    alone: "error",
  },
  {
    pattern: /failure during GPU discovery/,
    what: "ollama's trial of the GPU crashed or timed out, which leaves it the CPU",
    certainty: "certain",
    help: "dmesg shows whether the trial faulted, and OLLAMA_DEBUG=2 what it printed. Look at the Linux kernel, the firmware and HSA_OVERRIDE_GFX_VERSION.",
    source: "https://github.com/ollama/ollama/issues/13589",
    alone: "error",
  },
  {
    pattern: /HSA_OVERRIDE_GFX_VERSION(?:=["']?|: ?)\d/,
    what: "HSA_OVERRIDE_GFX_VERSION is set, and code for another GPU can fault or hang though the program is right",
    certainty: "possible",
    help: "try without it, with a build for the GPU itself.",
    source: rocmIssue(5238),
    beside: FAULT_OR_HANG,
  },
  {
    pattern: /(?:Device \d+: .{0,80}|arch: |compute=|Name: +)gfx1151|Radeon(?:\(TM\))? 80[56]0S/,
    what: "on Strix Halo (gfx1151) correct programs fault and hang under ROCm before 7.2, under a Linux kernel without the matching fix, and with MES firmware 0x83",
    certainty: "possible",
    help: "rule those out first.",
    source: "https://github.com/ROCm/TheRock/issues/2991",
    beside: FAULT_OR_HANG,
  },
  {
    pattern: /(?:Device \d+: .{0,80}|arch: |compute=|Name: +)gfx120[01]/,
    what: "on RDNA 4 the driver's saving of waves has made correct programs fault at random",
    certainty: "possible",
    help: "if the failure comes and goes, try the kernel option amdgpu.cwsr_enable=0.",
    source: "https://github.com/ROCm/TheRock/issues/2846",
    beside: FAULT_OR_HANG,
  },
  {
    pattern: /Device [1-9]: AMD Radeon(?:\(TM\))? (?:Graphics|\d{3}M)\b/,
    what: "one of the GPUs in use seems to be an integrated one, with little memory and often no code of its own",
    certainty: "possible",
    help: "hide it with HIP_VISIBLE_DEVICES.",
    source: "https://github.com/ollama/ollama/issues/738",
    beside: /^(?!no-code-object)/,
  },
  {
    pattern: /Using A(?:ITER|iter)\b|\[aiter\] /,
    what: "AITER's kernels are in use, and several of them have faulted on shapes that they were not tuned for",
    certainty: "possible",
    help: WITHOUT_AITER,
    source: "https://github.com/ROCm/aiter/issues/2187",
    beside: /^invalid-address/,
  },
  {
    pattern: /current device: -1, in function ggml_backend_cuda_buffer_set_tensor/,
    what: "with several GPUs in one process, ROCm's runtime has faulted in a valid copy from the host, as when llama.cpp restores a prompt's state",
    certainty: "possible",
    help: "if one GPU alone (ROCR_VISIBLE_DEVICES=0) is sound, the fault is likely the runtime's.",
    source: "https://github.com/ROCm/rocm-systems/issues/4817",
    beside: /^invalid-address/,
  },
  {
    pattern: /USM SET WITHOUT XNACK/,
    what: "the program shares ordinary host memory with the GPU, which faults on it without XNACK",
    certainty: "possible",
    help: "build for xnack+ and run with HSA_XNACK=1, on a GPU and a Linux kernel that support it.",
    source: "https://github.com/ROCm/aomp/pull/243",
    beside: /^invalid-address/,
  },
  {
    pattern: /Missing "iommu=pt" from kernel command line/,
    what: "RCCL warns that the kernel runs without iommu=pt, which can hang transfers between GPUs",
    certainty: "possible",
    help: "add iommu=pt to the kernel's command line.",
    source: "https://github.com/ROCm/rccl/issues/1129",
    beside: /^deadlock|^platform|^invalid-address|nccl/,
    alone: "warning",
  },
];
