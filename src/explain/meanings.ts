// What the statuses that frameworks print mean.
import type { FindingKind } from "../report/finding.ts";
import type { Certainty } from "./verdict.ts";

interface Meaning {
  statuses: RegExp;
  what: string;
  certainty: Certainty;
  help?: string;
  kind?: FindingKind;
  /** From the figures in the error's line. */
  notes?(text: string): string[];
}

export const MEANINGS: Meaning[] = [
  {
    statuses: /OutOfMemory|ALLOC_FAILED|AllocFailed|memory_error/,
    what: "the GPU ran out of memory",
    certainty: "certain",
    help: "ask for less (a smaller batch, context or share of the GPU's memory), and see with amd-smi what else holds memory, such as other ranks that are bound to the same GPU.",
    notes: memoryNotes,
  },
  {
    statuses: /^OutOfResources$/,
    what: "a Triton kernel needs more shared memory (LDS) than the GPU has, as when it was tuned for another",
    certainty: "certain",
    help: "give that kernel a smaller num_stages or smaller blocks.",
    notes(text) {
      const [, needed, limit] = /Required: (\d+), Hardware limit: (\d+)/.exec(text) ?? [];
      return needed ? [`it needs ${needed} bytes, of at most ${limit}.`] : [];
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
    statuses: /StreamCapture(?:Unsupported|Implicit|Isolation)|CapturedEvent/,
    what: "a call that a graph cannot record, such as a synchronisation, an allocation or a blocking copy, was made during a capture",
    certainty: "certain",
    help: "move that call out of the captured region, or run without graphs.",
  },
  {
    statuses: /StreamCaptureInvalidated/,
    what: "a graph's capture failed because of an earlier call in it",
    certainty: "certain",
    help: "look for the first error of the capture; running without graphs shows whether the work itself is sound. Up to ROCm 7.2.0 another thread's hipEventQuery, such as that of PyTorch's watchdog, wrongly spoils a capture too.",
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
    certainty: "certain",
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
    kind: "platform",
    what: "the runtime refused the work, which for a launch usually means a kernel that needs PCIe atomics on a machine without them",
    certainty: "possible",
    help: 'AMD_LOG_LEVEL=1 then prints "Pcie atomics not enabled"; if so, use a slot that is wired to the CPU.',
  },
];

/** PyTorch's account of its memory tells a full GPU from one that only seems so. */
function memoryNotes(text: string): string[] {
  const [wanted, total, free, own, cached] = [
    /[Tt]ried to allocate ([\d.]+) (\w+)/,
    /total capac\w+ of ([\d.]+) (\w+)/,
    /of which ([\d.]+) (\w+) is free/,
    /([\d.]+) (\w+) is allocated by PyTorch/,
    /([\d.]+) (\w+) is reserved by PyTorch but unallocated/,
  ].map((pattern) => {
    const [, number, unit = ""] = pattern.exec(text) ?? [];
    return { bytes: Number(number) * 1024 ** ("KMGT".indexOf(unit[0]) + 1), text: `${number} ${unit}` };
  });
  if (Number.isNaN(wanted.bytes + total.bytes + free.bytes)) return [];
  const notes = [`it asked for ${wanted.text}, with ${free.text} of ${total.text} free.`];
  if (wanted.bytes > total.bytes) notes.push("that is more than the whole GPU: check the shape that it comes from.");
  else if (wanted.bytes < free.bytes / 2)
    notes.push(
      "that should have fitted, so suspect a limit of the driver or the host, such as on the number of mappings.",
    );
  else if (cached.bytes > wanted.bytes)
    notes.push(`PyTorch holds ${cached.text} unused, in pieces: PYTORCH_ALLOC_CONF=expandable_segments:True may help.`);
  if (own.bytes + cached.bytes + free.bytes < total.bytes * 0.75)
    notes.push(`PyTorch's tensors take only ${own.text}: much of the GPU is held by something else.`);
  return notes;
}
