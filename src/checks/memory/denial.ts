// Why a device may not use memory that is there.
import type { Allocation } from "../../machine/memory/allocation.ts";
import type { Misuse } from "../../machine/memory/misuse.ts";
import { nameSpan } from "../../machine/memory/span.ts";
import type { Context } from "../../machine/process.ts";

/** `subject` ends in a verb: "GPU 0 read". */
export function explainDenial(context: Context, subject: string, span: Allocation, write: boolean): Misuse {
  const { space } = context.process;
  const { changedBy } = span.grants;
  const related = changedBy ? [{ call: changedBy, role: "grant", label: "access last set" }] : [];
  if (write && space.accessOf(span, context.device) === "read") {
    const help = changedBy
      ? `grant hipMemAccessFlagsProtReadWrite with ${changedBy.name}.`
      : "kernels may only read constants. Change a __constant__ variable from the host, with hipMemcpyToSymbol.";
    return {
      kind: "no-access",
      message: `${subject} ${nameSpan(span)}, which it may only read`,
      help,
      spans: [span],
      related,
    };
  }
  if (span.kind === "registered") {
    return {
      kind: "use-after-free",
      message: `${subject} ${nameSpan(span)} that the process has unmapped`,
      help: "registering memory does not keep it. Call hipHostUnregister after the last use, and only then free it.",
      spans: [span],
    };
  }
  const gpu = `GPU ${context.ordinal}`;
  if (span.kind === "mapping") {
    return {
      kind: "no-access",
      message: `${subject} ${nameSpan(span)} to which it has no access`,
      help: changedBy
        ? `hipMemSetAccess must name every GPU that uses the range, and ${gpu} is not among them.`
        : "a new mapping is closed even to its owner. Grant access with hipMemSetAccess before the first use.",
      spans: [span],
      related,
    };
  }
  const accident = span.openedByCopy
    ? "a copy between GPUs has opened it to all of them"
    : "enabling peer access for one GPU opens the memory to all";
  return {
    kind: "wrong-device",
    message: `${subject} memory that belongs to GPU ${span.gpu}`,
    help: peerAdvice(context, span),
    advice: span.kind === "variable" ? undefined : "use-own-gpu",
    notes: space.tolerates(span, context.device) ? [`on hardware this can work by accident: ${accident}`] : undefined,
    spans: [span],
    related,
  };
}

function peerAdvice({ ordinal, device }: Context, span: Allocation): string {
  if (span.kind === "variable") {
    return "each GPU has its own copy of a variable. Call hipGetSymbolAddress while the GPU that uses it is current.";
  }
  const state = span.grants.wasRevoked(device) ? "was disabled" : "was never enabled";
  const missing = `peer access from GPU ${ordinal} to GPU ${span.gpu} ${state}.`;
  if (span.kind === "pool") return `${missing} Open the pool with hipMemPoolSetAccess, or allocate on GPU ${ordinal}.`;
  return `${missing} Call hipSetDevice(${ordinal}) before allocating, or hipDeviceEnablePeerAccess(${span.gpu}, 0). If this buffer is cached, key the cache by device.`;
}
