// Gathers the runtime's messages about code objects that a binary lacks.

import { detached } from "../base/text.ts";
import type { Finding } from "../report/finding.ts";
import type { CodeObjectEvent, LogLine, Speaker } from "./events.ts";
import { logSite } from "./traced-process.ts";

const MOST_NAMES = 32;
/** What a launch or a module load returns when it has no code. */
const NO_CODE =
  /^hipError(?:InvalidDeviceFunction|NoBinaryForGpu|InvalidImage|SharedObjectInitFailed|InvalidKernelFile)$/;

export class MissingCode {
  private first?: { at: LogLine; pid?: number };
  /** Messages that the runtime did not follow with "continue parsing remaining modules". */
  private unexcused = 0;
  private stated = false;
  private named = false;
  private failedCall?: { at: LogLine; detail: string };
  private readonly wanted = new Set<string>();
  private readonly bundled = new Set<string>();
  private readonly binaries = new Set<string>();

  add(event: CodeObjectEvent, at: LogLine, { pid }: Speaker): void {
    if (event.type === "code-skipped") {
      this.unexcused = 0;
      this.named = true;
      return;
    }
    if (event.type === "code-missing") {
      this.first ??= { at, pid };
      if (event.fatal) this.unexcused++;
      this.stated ||= !event.implied;
      remember(this.binaries, event.binary);
    }
    // Other tools print bare target names too.
    if (!this.first && event.type === "code-wanted") return;
    remember(event.type === "code-bundled" ? this.bundled : this.wanted, event.target);
  }

  /** Returns whether missing code explains the failure. */
  addFailure(name: string, status: string, at: LogLine): boolean {
    const uses = /Launch|ModuleLoad|FuncGetAttr|Occupancy|Symbol/.test(name);
    if (!NO_CODE.test(status) || !uses || (!this.first && status !== "hipErrorNoBinaryForGpu")) return false;
    this.first ??= { at };
    this.stated = true;
    this.failedCall ??= { at, detail: detached(`${name} returned ${status}`) };
    return true;
  }

  finding(): Finding | undefined {
    const { first, failedCall } = this;
    if (!first) return undefined;
    const fatal = failedCall !== undefined || this.unexcused > 0;
    const [wanted, bundled, binaries] = [this.wanted, this.bundled, this.binaries].map((names) => [...names]);
    const notes = [
      this.stated
        ? "certainty: certain. The log states it."
        : 'certainty: probable. "invalid device function" usually means this; AMD_LOG_LEVEL=3 names the binary and the GPU.',
    ];
    if (!fatal)
      notes.push(
        "the log shows no launch that failed for it, and it matters only if a kernel of that binary is launched.",
      );
    if (bundled.length > 0) notes.push(`the bundle has code for ${bundled.join(", ")}.`);
    if (binaries.length > 1) notes.push(`the binaries: ${binaries.join(", ")}.`);
    if (this.named) notes.push("the runtime calls this hipErrorNoBinaryForGpu (209).");
    const subject = binaries.length > 1 ? "several binaries have" : `${binaries[0] ?? "a binary"} has`;
    const flags =
      wanted.map((target) => `--offload-arch=${target.split(":")[0]}`).join(" ") ||
      "--offload-arch for the gfx name that rocminfo prints";
    return {
      kind: "no-code-object",
      severity: fatal ? "error" : "warning",
      message: `${subject} no code for ${wanted.join(", ") || "the GPU"}`,
      count: Math.max(1, binaries.length),
      sites: [
        logSite(first.at, "call", undefined, first.pid === undefined ? undefined : `pid ${first.pid}`),
        ...(failedCall ? [logSite(failedCall.at, "launch", "failed", failedCall.detail)] : []),
      ],
      notes,
      help: `build it with ${flags}, or hide a GPU that you do not use with ROCR_VISIBLE_DEVICES. hipsan compat lists the GPUs that a binary has code for.`,
    };
  }
}

function remember(names: Set<string>, name: string | undefined): void {
  if (name !== undefined && names.size < MOST_NAMES && !names.has(name)) names.add(detached(name));
}
