// What a framework's error means, and where the framework noticed it.
import type { Finding, FindingKind, Frame, Site } from "../report/finding.ts";
import type { Complaint } from "./grammar/complaints.ts";
import type { AbortedThread } from "./grammar/python.ts";
import { descriptionOf } from "./grammar/statuses.ts";
import { logSite } from "./traced-process.ts";
import { type Certainty, certaintyNote } from "./verdict.ts";

/** A kernel's failure, which whatever call comes next returns. */
export const isAsynchronous = ({ status }: Complaint): boolean =>
  /^hipError(?:IllegalAddress|LaunchFailure|PriorLaunchFailure|Assert|LaunchTimeOut)$/.test(status);

interface Meaning {
  statuses: RegExp;
  what: string;
  certainty: Certainty;
  help?: string;
  kind?: FindingKind;
}

const MEANINGS: Meaning[] = [
  {
    statuses: /OutOfMemory|ALLOC_FAILED|AllocFailed|memory_error/,
    what: "the GPU ran out of memory",
    certainty: "certain",
    help: "ask for less (a smaller batch, context or share of the GPU's memory), and see with amd-smi what else holds memory.",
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
    help: "look for the first error of the capture; running without graphs shows whether the work itself is sound.",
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

/** Python's and PyTorch's own layers between a model and its operations. */
const GLUE =
  /\/torch\/(?:nn\/modules\/module|_ops|utils\/_\w+|_dynamo\/\w+|fx\/\w+)\.py$|\/lib(?:64)?\/python3\.\d+\/(?!site-|dist-)/;
const MOST_FRAMES = 4;

function pythonSites(frames: Frame[]): Site[] {
  const telling = frames.filter(({ file = "" }, index) => index === 0 || !GLUE.test(file)).slice(0, MOST_FRAMES);
  // One site each, since a stack in a report leaves out the frameworks' frames, and here they say the most.
  return telling.map((frame, index) => ({
    role: "noticed",
    label: index === 0 ? "in Python" : "called from",
    detail: /(?:site|dist)-packages\/([^/]+)/.exec(frame.file ?? "")?.[1],
    frames: [frame],
  }));
}

function detailOf({ call, operation, library, device, process, pid, rank }: Complaint): string | undefined {
  const facts = [
    call && `the call ${call}`,
    operation && `the operation ${operation}`,
    library && `in ${library}`,
    device !== undefined && `GPU ${device}`,
    process && `process ${process}`,
    pid && `pid ${pid}`,
    rank !== undefined && `rank ${rank}`,
  ];
  return facts.filter(Boolean).join(", ") || undefined;
}

export function noticedSites(complaint: Complaint, label?: string): Site[] {
  const { at, checkedIn, frames } = complaint;
  const checked = checkedIn ? [{ role: "noticed", label: "checked at", frames: [checkedIn] }] : [];
  return [logSite(at, "noticed", label, detailOf(complaint)), ...checked, ...pythonSites(frames)];
}

export const abortSites = ({ at, frames, isCurrent }: AbortedThread): Site[] => [
  logSite(at, "noticed", isCurrent ? "aborted thread" : "main thread"),
  ...pythonSites(frames),
];

export const ONLY_NOTICED =
  "kernels run asynchronously, so the call and the stack show only where the error was noticed: the cause is an earlier launch.";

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

export function complaintFinding(complaint: Complaint): Finding {
  const { status, call, library, text } = complaint;
  const meaning = MEANINGS.find(({ statuses }) => statuses.test(status));
  const { what = `${call ?? `a call${library ? ` in ${library}` : ""}`} failed`, certainty = "unknown" } =
    meaning ?? {};
  const description = meaning ? undefined : descriptionOf(status);
  return {
    kind: meaning?.kind ?? "api-error",
    severity: "error",
    message: `${what} (${[status, description].filter(Boolean).join(", ")})`,
    count: 1,
    sites: noticedSites(complaint),
    notes: [certaintyNote(certainty), ...memoryNotes(text), ...(isAsynchronous(complaint) ? [ONLY_NOTICED] : [])],
    help: meaning?.help,
  };
}
