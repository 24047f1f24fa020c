// Reports a framework's error, and where the framework noticed it.
import type { Finding, Frame, Site } from "../report/finding.ts";
import { type Evidence, moreEvidence, sentences, withoutGraphs } from "./advice.ts";
import type { Complaint } from "./grammar/complaints.ts";
import type { AbortedThread } from "./grammar/python.ts";
import { descriptionOf } from "./grammar/statuses.ts";
import { MEANINGS } from "./meanings.ts";
import { logSite } from "./traced-process.ts";
import { certaintyNote, type Reading } from "./verdict.ts";

/** A kernel's failure, which whatever call comes next returns. */
export const isAsynchronous = ({ status }: Complaint): boolean =>
  /^hipError(?:IllegalAddress|LaunchFailure|PriorLaunchFailure|Assert|LaunchTimeOut)$/.test(status);

/** Python's and PyTorch's own layers between a model and its operations. */
const GLUE =
  /\/torch\/(?:nn\/modules\/module|_ops|utils\/_\w+|_dynamo\/\w+|fx\/\w+)\.py$|\/lib(?:64)?\/python3\.\d+\/(?!site-|dist-)/;
const MOST_FRAMES = 4;

export function pythonSites(frames: Frame[]): Site[] {
  const telling = frames.filter(({ file = "" }, index) => index === 0 || !GLUE.test(file)).slice(0, MOST_FRAMES);
  // One site each, since a stack in a report leaves out the frameworks' frames, and here they say the most.
  return telling.map((frame, index) => ({
    role: "noticed",
    label: index === 0 ? "in Python" : "called from",
    detail: /(?:site|dist)-packages[/\\]([^/\\]+)/.exec(frame.file ?? "")?.[1],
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

export const LIBRARY_LOGS: Record<string, string> = {
  MIOpen: "MIOPEN_ENABLE_LOGGING=1 MIOPEN_LOG_LEVEL=6",
  rocBLAS: "ROCBLAS_LAYER=1",
  hipBLASLt: "HIPBLASLT_LOG_LEVEL=5",
  RCCL: "NCCL_DEBUG=INFO",
  rocFFT: "ROCFFT_LAYER=1",
  rocSOLVER: "ROCSOLVER_LAYER=1",
  ollama: "OLLAMA_DEBUG=1 (read the server's log)",
};

function nextStep(complaint: Complaint, evidence: Evidence): string {
  if (isAsynchronous(complaint)) return moreEvidence(evidence, false);
  const variables = [LIBRARY_LOGS[complaint.library ?? ""], !evidence.hasTrace && "AMD_LOG_LEVEL=3"].filter(Boolean);
  return variables.length > 0
    ? `to see the call's arguments and why it failed, run again with ${variables.join(" ")}.`
    : "look in the trace for the call that returned this status, and at the runtime's lines before its return.";
}

/** `all` has the complaints of the logs in their order. */
export function complaintFinding(complaint: Complaint, all: Complaint[], evidence: Evidence): Finding {
  const { status, call, library, text, lastError } = complaint;
  const later = all.slice(all.indexOf(complaint) + 1);
  const meaning = MEANINGS.find(
    ({ statuses, words, followedBy }) =>
      statuses.test(status) &&
      (!words || words.test(text)) &&
      (!followedBy || later.some((each) => followedBy.test(each.status))),
  );
  const reading: Reading = { ...meaning, ...meaning?.read?.(text) };
  const { what = `${call ?? `a call${library ? ` in ${library}` : ""}`} failed`, certainty = "unknown" } = reading;
  const description = meaning ? undefined : descriptionOf(status);
  return {
    kind: meaning?.kind ?? "api-error",
    severity: "error",
    message: `${what} (${[status, description].filter(Boolean).join(", ")})`,
    count: 1,
    sites: noticedSites(complaint),
    notes: [
      certaintyNote(certainty),
      ...(reading.notes ?? []),
      ...(lastError ? [`RCCL's last error: ${lastError}`] : []),
      ...(isAsynchronous(complaint) ? [ONLY_NOTICED] : []),
    ],
    help: sentences(reading.help ?? nextStep(complaint, evidence), meaning?.ofGraphs && withoutGraphs(evidence)),
  };
}
