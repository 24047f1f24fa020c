// What happens before and after every call that returns a hipError_t, and the calls that read the outcome.
import { FormatError } from "../code/source.ts";
import { callSite } from "../machine/call.ts";
import type { HostThread } from "../machine/process.ts";
import { Absence, Refusal, ReportedRefusal } from "../machine/refusal.ts";
import type { Stream } from "../machine/stream.ts";
import { type Call, type CallTable, define, defineValue, type Out } from "./call.ts";
import { checkCaptureRules } from "./capture-rules.ts";
import { expect } from "./handles.ts";
import { describeStatus, NOT_READY, SUCCESS, statusCode, statusName } from "./status.ts";

const NEEDS_NO_DEVICE = new Set([
  "hipGetDeviceCount",
  "hipDriverGetVersion",
  "hipRuntimeGetVersion",
  "hipDrvGetErrorName",
  "hipDrvGetErrorString",
]);

/** Programs enable peers blindly and ignore this answer, so it earns no warning. */
const PEER_ALREADY_ENABLED = statusCode("PeerAccessAlreadyEnabled");

/** What each thread's latest call returned, for hipExtGetLastError. */
const lastStatuses = new WeakMap<HostThread, number>();

/** Throws if the call must fail whatever its arguments. */
export function admit(call: Call): void {
  const { process, name } = call;
  if (process.captures.size > 0) checkCaptureRules(call);
  if (process.contexts.length > 0 && !process.fault) return;
  if (NEEDS_NO_DEVICE.has(name)) return;
  if (process.fault) throw new Refusal("LaunchFailure", process.fault);
  throw new Refusal("NoDevice", "the process can see no GPU; check HIP_VISIBLE_DEVICES and ROCR_VISIBLE_DEVICES");
}

/** The status that an error of the layers below stands for. */
export function statusOf(error: unknown): number | undefined {
  if (error instanceof Refusal) return statusCode(error.reason);
  return error instanceof FormatError ? statusCode("InvalidImage") : undefined;
}

/**
 * Records a call's outcome, and returns the status that the program gets: a call that waited while one of the process's
 * kernels was stopped fails too.
 */
export function settle(call: Call, status: number, error?: Error): number {
  const { thread, process, release } = call;
  if (process.fault && !NEEDS_NO_DEVICE.has(call.name)) {
    thread.lastError = statusCode("LaunchFailure");
    return thread.lastError;
  }
  lastStatuses.set(thread, status);
  const failed = status !== SUCCESS && status !== NOT_READY;
  const isForgotten =
    error instanceof Absence && call.name === "hipModuleGetFunction" && release.forgetsMissingFunctions;
  if ((failed && !isForgotten) || !release.stickyLastError) thread.lastError = status;
  if (!failed || status === PEER_ALREADY_ENABLED) return status;
  if (error instanceof Absence || error instanceof ReportedRefusal) return status;
  warnOfCall(call, `${call.name} returned ${statusName(status)}${error?.message ? `: ${error.message}` : ""}`);
  return status;
}

export function warnOfCall(call: Call, message: string): void {
  call.machine.findings.add({
    kind: "api-error",
    severity: "warning",
    place: `${call.stack.id} ${call.name}`,
    process: call.process,
    describe: () => ({ message, sites: [callSite(call, "call")] }),
  });
}

/** For the calls that the real runtime carries out at once even on a stream under capture. */
export function withoutCapture<T>(call: Call, stream: Stream, enqueue: () => T): T {
  const { capture } = stream;
  if (!capture) return enqueue();
  warnOfCall(call, `ROCm ${call.release.name} does not capture ${call.name}: it runs at once, and the graph lacks it`);
  stream.capture = undefined;
  try {
    return enqueue();
  } finally {
    stream.capture = capture;
  }
}

function takeLastError({ thread }: Call): number {
  const status = thread.lastError;
  thread.lastError = SUCCESS;
  return status;
}

const driverText = (part: "name" | "description") =>
  define("int &ptr", (call, status, out: Out) => {
    const known = describeStatus(status);
    expect(known, `${status} is not a hipError_t`);
    out(call.program.constantString(known[part]));
  });

export const errorCalls: CallTable = {
  hipGetLastError: defineValue("", takeLastError),
  hipExtGetLastError: defineValue("", (call) => {
    if (!call.release.separateExtLastError) return takeLastError(call);
    const status = lastStatuses.get(call.thread) ?? SUCCESS;
    lastStatuses.delete(call.thread);
    return status;
  }),
  hipPeekAtLastError: defineValue("", (call) => call.thread.lastError),
  hipGetErrorName: defineValue("int", (call, status) => call.program.constantString(statusName(status))),
  hipGetErrorString: defineValue("int", (call, status) =>
    call.program.constantString(describeStatus(status)?.description ?? "unknown error"),
  ),
  hipDrvGetErrorName: driverText("name"),
  hipDrvGetErrorString: driverText("description"),
};
