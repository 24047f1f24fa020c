// Known signs of trouble in the hardware, the firmware, the driver or a machine's set-up, each with a public report.
import type { FaultFacts } from "./events.ts";
import type { Certainty } from "./verdict.ts";

export interface Signature {
  what: string;
  certainty: Certainty;
  help: string;
  source: string;
}

export interface LineSignature extends Signature {
  pattern: RegExp;
  /** A kernel that faults or never ends brings this about too. */
  canFollowFault?: true;
  /** It counts only in a log with such a failure, by its status or its words. */
  onlyWith?: RegExp;
  /** It tells how the machine is, so it explains such a failure from any place in the log. */
  isStanding?: true;
}

export const rocmIssue = (number: number): string => `https://github.com/ROCm/legacy-rocm-build/issues/${number}`;

const HARDWARE_HELP =
  "check the GPU with `amd-smi metric --ecc` and `amd-smi bad-pages`, and give this log to whoever runs the machine.";
const ATOMICS_HELP =
  "use a slot that is wired to the CPU, or pass atomics through to the virtual machine; or use a build whose kernels make no hostcalls.";
const UPDATE_HELP =
  "update the Linux kernel and the GPU's firmware (linux-firmware). With amdgpu-dkms installed, try the kernel's own amdgpu.";

/** It prints errors for attempts that it recovers from. */
const MIOPEN_FAILED = /^miopenStatus|^MIOpen Error|miopen::Exception/;

/** The earlier is the likelier cause of the later. */
export const LINE_SIGNATURES: LineSignature[] = [
  {
    pattern:
      /uncorrectable hardware error ?\(|\b[1-9]\d* (?:new )?(?:uncorrectable|deferred) hardware errors|amdgpu.{0,60}[Pp]oison (?:is )?consum|uncorrectable ECC error/,
    what: "the GPU reported an uncorrectable hardware error (RAS or ECC)",
    certainty: "certain",
    help: HARDWARE_HELP,
    source: rocmIssue(4021),
  },
  {
    pattern: /amdgpu.{0,100}(?:device lost from bus|device inaccessible)/,
    what: "the GPU dropped off the PCIe bus",
    certainty: "certain",
    help: "check its power, cooling, slot and riser, and try with run-time power management off (amdgpu.runpm=0).",
    source: rocmIssue(4226),
  },
  {
    pattern: /Fatal error during GPU init/,
    what: "the driver could not start the GPU",
    certainty: "certain",
    help: "read the driver's lines just before this one; they often name missing firmware, or a BAR that could not be placed.",
    source: rocmIssue(1552),
  },
  {
    pattern: /Pcie atomics not enabled, hostcall not supported/,
    what: "a kernel needs hostcalls (printf, assert or malloc), and this machine's PCIe path has no atomics",
    certainty: "certain",
    help: ATOMICS_HELP,
    source: rocmIssue(2429),
  },
  {
    pattern: /PCIE atomic ops is not supported/,
    onlyWith: /IllegalState/,
    isStanding: true,
    what: "a GPU's PCIe path has no atomics, so the runtime refuses a kernel that needs hostcalls (printf, assert or malloc)",
    certainty: "probable",
    help: ATOMICS_HELP,
    source: rocmIssue(6520),
  },
  {
    pattern: /Unable to open \/dev\/kfd read-write|ROCk module is NOT loaded|custom device "\/dev\/kfd": no such file/,
    what: "the process cannot reach the GPU's driver through /dev/kfd",
    certainty: "certain",
    help: "check that amdgpu is loaded, that the user is in the groups render and video, and that a container is given /dev/kfd and /dev/dri.",
    source: rocmIssue(2232),
  },
  {
    pattern: /hipIpcGetMemHandle failed|Failed to create memory for IPC/,
    what: "the runtime could not share GPU memory between processes, as when its IPC mode does not suit the driver",
    certainty: "possible",
    help: "try the other value of HSA_ENABLE_IPC_MODE_LEGACY (0 for the kernel's own amdgpu; some images set 1). The call also fails for a pointer that did not come from hipMalloc.",
    source: "https://github.com/ROCm/rocm-systems/issues/2209",
  },
  {
    pattern: /SVM mapping failed, exceeds resident system memory limit/,
    what: "the driver refused to map more of the host's memory for the GPU",
    certainty: "certain",
    help: "leave the host more memory, or have the program map less of it at once, as by loading a model without mmap.",
    source: rocmIssue(6582),
  },
  {
    pattern: /Error while creating shared memory segment|failed to extend \/dev\/shm\//,
    what: "RCCL could not make its shared memory, as when /dev/shm is full or a container has the default 64 MB",
    certainty: "probable",
    help: "give the container --ipc=host or a larger --shm-size, and remove stale nccl-* files from /dev/shm.",
    source: "https://github.com/NVIDIA/nccl/issues/342",
  },
  {
    pattern: /GPU_SUPPORT_ENABLED is requested, but GTL library is not linked/,
    what: "MPICH_GPU_SUPPORT_ENABLED is set, but the program lacks Cray MPICH's library for GPUs",
    certainty: "certain",
    help: "link or preload libmpi_gtl_hsa, or unset the variable for a program that gives MPI no device memory.",
    source: "https://github.com/gyselax/gyselalibxx/issues/479",
  },
  {
    pattern: /process_vm_(?:read|write)v.{0,80}Bad address/,
    what: "MPI copied a buffer as host memory and could not, as when it is given device memory with its GPU support off",
    certainty: "possible",
    help: "use an MPI and a UCX that are built for ROCm; on Cray systems set MPICH_GPU_SUPPORT_ENABLED=1. A wrong count or pointer in the call does this too.",
    source: "https://github.com/openucx/ucx/issues/6058",
  },
  {
    pattern: /sqlite_db\.cpp:\d+: /,
    onlyWith: MIOPEN_FAILED,
    what: "MIOpen could not use its database of kernels, as on a network or read-only file system",
    certainty: "probable",
    help: "point MIOPEN_USER_DB_PATH and MIOPEN_CUSTOM_CACHE_DIR at a local folder, another for each rank.",
    source: "https://github.com/pytorch/pytorch/issues/60477",
  },
  {
    pattern: /comgr.{0,300}fatal error: '[a-z_]+' file not found/,
    onlyWith: MIOPEN_FAILED,
    what: "MIOpen compiles its kernels at run time, and its compiler does not find the C++ library's headers",
    certainty: "certain",
    help: "install them for the newest GCC on the machine, such as libstdc++-12-dev on Ubuntu 22.04.",
    source: "https://github.com/ROCm/MIOpen/issues/2049",
  },
  {
    pattern: /MIOpen.{0,300}(?:HIPRTC_ERROR_COMPILATION|Code object build failed)/,
    onlyWith: MIOPEN_FAILED,
    what: "MIOpen could not compile one of its own kernels, which it does at run time",
    certainty: "probable",
    help: "the compiler's messages follow that line. Use a release that supports this GPU, or do without MIOpen (torch.backends.cudnn.enabled = False).",
    source: rocmIssue(2355),
  },
  {
    pattern: /watchdog thread terminated with exception/,
    onlyWith: /CapturedEvent|StreamCapture/,
    what: "PyTorch's watchdog queried an event while another thread captured a graph, which HIP up to ROCm 7.2.0 wrongly refuses",
    certainty: "probable",
    help: "use ROCm 7.2.1 or later, or run without graphs.",
    source: "https://github.com/sgl-project/sglang/issues/24011",
  },
  {
    pattern: /MES(?:\(\d\))? failed to respon(?:d to|se) msg|MES might be in unrecoverable state/,
    what: "the GPU's scheduler firmware (MES) stopped answering the driver",
    certainty: "probable",
    help: `${UPDATE_HELP} Before Linux 6.18, the kernel option amdgpu.cwsr_enable=0 has helped.`,
    source: rocmIssue(5590),
    canFollowFault: true,
  },
  {
    pattern:
      /qcm fence wait loop timeout expired|cp might be in an unrecoverable state|[Qq]ueue preemption (?:failed|time out)/,
    what: "the GPU's scheduler did not give up its queues when the driver asked",
    certainty: "possible",
    help: UPDATE_HELP,
    source: rocmIssue(1020),
    canFollowFault: true,
  },
  {
    pattern: /Failed to (?:resume KFD|quiesce KFD|(?:evict|restore) process queues)/,
    what: "the driver could not stop or restart a process's queues, which it does to move their memory",
    certainty: "possible",
    help: "try another Linux kernel: 6.18 brought this to RDNA 4, where 6.17 was sound.",
    source: "https://github.com/getsolus/packages/issues/7986",
    canFollowFault: true,
  },
  {
    pattern: /\bring (?:gfx|comp)[\w.]* timeout/,
    what: "the work of a Vulkan or OpenGL program, not of HIP, outlasted the driver's time limit: it is too long, or the GPU was stuck",
    certainty: "possible",
    help: `if that program computes, have it submit less at once, as with a smaller batch, or raise amdgpu.lockup_timeout. If it is the desktop's, ${UPDATE_HELP}`,
    source: "https://github.com/ggml-org/llama.cpp/issues/21724",
    canFollowFault: true,
  },
  {
    pattern: /\bring (?:sdma|kiq)[\w.]* timeout/,
    what: "work on one of the driver's own rings timed out",
    certainty: "possible",
    help: UPDATE_HELP,
    source: rocmIssue(1724),
    canFollowFault: true,
  },
  {
    pattern: /Workqueue: \S{1,40} \w{1,80} \[amdgpu\]/,
    onlyWith: /^blocked for more than/,
    what: "one of the driver's own tasks is stuck in the Linux kernel",
    certainty: "possible",
    help: UPDATE_HELP,
    source: rocmIssue(5536),
    canFollowFault: true,
  },
  {
    pattern: /GPU reset begin|device wedged/,
    what: "the driver reset the GPU",
    certainty: "possible",
    help: "read the driver's lines just before the reset: they say why.",
    source: rocmIssue(1724),
    canFollowFault: true,
  },
  {
    pattern: /resume of IP block <\w+> failed|IB test failed on \w+/,
    what: "the GPU did not come back after a suspend or a reset",
    certainty: "certain",
    help: "try another Linux kernel, and run-time power management off (amdgpu.runpm=0).",
    source: "https://github.com/CachyOS/kernel-patches/issues/184",
    canFollowFault: true,
  },
];

export const FAULT_SIGNATURES: (Signature & { fits(facts: FaultFacts): boolean })[] = [
  {
    fits: ({ client, status }) =>
      client === "CPF" && status?.walkerError === 1 && status.mappingError && status.vmid > 0,
    what: "by the command processor and not by a kernel, as with a known defect of the firmware of Strix Halo (gfx1151, MES 0x83)",
    certainty: "probable",
    help: "look at the firmware and the Linux kernel, not at the program: /sys/kernel/debug/dri/*/amdgpu_firmware_info shows the MES version. If it is 0x83, install another linux-firmware, and remove any older amdgpu-dkms-firmware.",
    source: rocmIssue(5724),
  },
];

export const MEMORY_IN_USE: Signature = {
  what: "the runtime aborted because memory that it was releasing was still in use by the driver",
  certainty: "possible",
  help: "try another Linux kernel, firmware or ROCm release, and see whether a trivial HIP program runs. The log does not show that the program freed anything: the memory can be the runtime's own, such as a queue's.",
  source: rocmIssue(6182),
};
