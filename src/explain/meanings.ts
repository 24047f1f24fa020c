// What the statuses that frameworks print mean.
import { demangle } from "../os/demangle.ts";
import type { FindingKind } from "../report/finding.ts";
import { readMemoryAccount } from "./out-of-memory.ts";
import type { Certainty, Reading } from "./verdict.ts";

interface Meaning extends Reading {
  statuses: RegExp;
  /** The error's line must have these too. */
  words?: RegExp;
  /** A later error must have one of these statuses. */
  followedBy?: RegExp;
  what: string;
  certainty: Certainty;
  kind?: FindingKind;
  /** Graphs are part of the cause. */
  ofGraphs?: true;
  /** What the figures in the error's line add or change. */
  read?(text: string): Reading;
}

const ASK_FOR_LESS =
  "ask for less (a smaller batch, context or share of the GPU's memory), and see with amd-smi what else holds memory, such as other ranks that are bound to the same GPU.";

/** The first that fits counts. One is certain only if the runtime returns its statuses for no other reason. */
export const MEANINGS: Meaning[] = [
  {
    statuses: /OutOfMemory/,
    words: /hipHost(?:Malloc|Alloc|Register)|hipMallocHost|HIPHostPinned/,
    what: "the runtime could not pin more of the host's memory",
    certainty: "probable",
    help: "pin less at once, and check the host's free memory and the job's limit on it.",
  },
  {
    statuses: /OutOfMemory/,
    what: "the GPU ran out of memory",
    certainty: "certain",
    help: ASK_FOR_LESS,
    read: readMemoryAccount,
  },
  {
    statuses: /ALLOC_FAILED|AllocFailed|memory_error/,
    what: "a library could not allocate, most often because the GPU ran out of memory",
    certainty: "possible",
    help: `${ASK_FOR_LESS} If memory is free, AMD_LOG_LEVEL=3 shows the call that failed inside the library.`,
  },
  {
    statuses: /^OutOfResources$/,
    what: "a kernel needs more shared memory (LDS) than the GPU has, as when it was tuned for another",
    certainty: "certain",
    help: "give that kernel a smaller num_stages or smaller blocks.",
    read(text) {
      const [, needed, limit] = /(?:Required:|requested) (\d+), (?:Hardware limit|available): (\d+)/.exec(text) ?? [];
      return needed ? { notes: [`it needs ${needed} bytes, of at most ${limit}.`] } : {};
    },
  },
  {
    statuses: /^LaunchBounds$/,
    what: "a kernel was launched with a larger block than it was compiled for",
    certainty: "certain",
    help: "launch smaller blocks, or raise its __launch_bounds__ or the compiler's --gpu-max-threads-per-block.",
    read(text) {
      const [, block, bound, kernel] = /params (\([\d, ]+\)).{0,40}\((\d+)\) for kernel (\S{1,300})/.exec(text) ?? [];
      return block ? { notes: [`${demangle(kernel)} allows ${bound} threads, and was given ${block}.`] } : {};
    },
  },
  {
    statuses: /^ncclInvalidUsage$/,
    what: "two ranks of a communicator use the same GPU",
    certainty: "certain",
    help: "have each rank choose its GPU by its local rank before its first collective, and start no more ranks on a host than it shows GPUs.",
  },
  {
    statuses: /BLAS_STATUS_NOT_SUPPORTED|rocblas_status_not_implemented/,
    what: "the BLAS library has no kernel for these types or sizes on this GPU",
    certainty: "probable",
    help: "try another type or a smaller batch. In PyTorch, TORCH_BLAS_PREFER_HIPBLASLT=0 or 1 chooses between rocBLAS and hipBLASLt.",
  },
  {
    statuses: /CapturedEvent/,
    what: "the runtime refused an event, as it does one that was last recorded during a graph's capture, or in a stream that has since been destroyed",
    certainty: "possible",
    help: "wait for an event before its stream is destroyed, and do not wait for or query one that a capture recorded.",
  },
  {
    statuses: /StreamCapture(?:Unsupported|Implicit|Isolation)/,
    what: "a call that a graph cannot record, such as a synchronisation, an allocation or a blocking copy, was made during a capture",
    certainty: "certain",
    help: "move that call out of the captured region. The capture can be another stream's or thread's: hipStreamCaptureModeRelaxed lets the rest of the process go on.",
    ofGraphs: true,
  },
  {
    statuses: /StreamCaptureInvalidated/,
    what: "a graph's capture failed because of an earlier call in it",
    certainty: "certain",
    help: "look for the first error of the capture. Up to ROCm 7.2.0 another thread's hipEventQuery, such as that of PyTorch's watchdog, wrongly spoils a capture too.",
    ofGraphs: true,
  },
  {
    statuses: /InvalidConfiguration/,
    what: "a kernel was launched with a grid or block that the GPU does not allow",
    certainty: "certain",
    help: "check for a size of zero, as from an empty input, and for a block over 1,024 threads or a grid over 2^32 threads.",
  },
  {
    statuses: /LaunchOutOfResources/,
    what: "a kernel needs more registers or shared memory than its block size leaves it",
    certainty: "certain",
    help: "launch smaller blocks, or add __launch_bounds__.",
  },
  {
    statuses: /Assert/,
    what: "a kernel's assertion failed, often on an index that is out of range",
    certainty: "certain",
  },
  {
    statuses: /LaunchFailure|LaunchTimeOut/,
    what: "a kernel did not finish: it trapped or faulted, or the driver reset the GPU",
    certainty: "unknown",
  },
  {
    statuses: /InvalidDevice$/,
    what: "the program asked for a GPU that it cannot see",
    certainty: "probable",
    help: "compare the device's number with HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES, which apply one after the other.",
  },
  {
    statuses: /NoDevice|InsufficientDriver/,
    kind: "platform",
    what: "the runtime found no GPU that it can use",
    certainty: "certain",
    help: "see whether rocminfo lists it; check the variables that hide devices, the groups render and video, and that a container is given /dev/kfd and /dev/dri.",
  },
  {
    statuses: /IllegalState/,
    what: "the runtime refused the work, as it does a kernel that needs PCIe atomics on a machine without them, or a call that does not fit the state of a capture",
    certainty: "possible",
    help: 'if AMD_LOG_LEVEL=1 prints "Pcie atomics not enabled", use a slot that is wired to the CPU.',
    ofGraphs: true,
  },
  {
    statuses: /BLAS_STATUS|^roc[a-z]+_status|^miopenStatus/,
    followedBy: /StreamCapture/,
    what: "a library's call failed, and later errors show that a graph was being captured. A library makes its handle and its workspace on first use, which a capture does not allow",
    certainty: "possible",
    help: "make the same call once before the capture, on the same thread.",
    ofGraphs: true,
  },
  {
    statuses: /^hipError(?!IllegalAddress)/,
    words: /HIP graph|hipGraph[A-Z]/,
    what: "the runtime refused a graph that the program had built",
    certainty: "unknown",
    help: "a graph must be updated when its buffers or its launches change, and releases differ in the nodes that they take.",
    ofGraphs: true,
  },
];
