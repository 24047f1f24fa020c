// Gathers the runtime's messages about code objects that a binary lacks.

import { detached } from "../base/text.ts";
import type { Finding } from "../report/finding.ts";
import { type Evidence, sentences } from "./advice.ts";
import type { CodeObjectEvent, LogLine, Speaker } from "./events.ts";
import { logSite } from "./traced-process.ts";
import { certaintyNote } from "./verdict.ts";

const MOST_NAMES = 32;
/** What a launch or a module load returns when it has no code. */
const NO_CODE =
  /^hipError(?:InvalidDeviceFunction|NoBinaryForGpu|InvalidImage|SharedObjectInitFailed|InvalidKernelFile)$/;

export const meansMissingCode = (status: string): boolean => NO_CODE.test(status);

/** GPUs of one of these families run each other's code. */
const STAND_INS: [RegExp, string][] = [
  [/^gfx103[1-6]$/, "10.3.0"],
  [/^gfx110[1-3]$/, "11.0.0"],
  [/^gfx115[23]$/, "11.5.0"],
];

/** Processors' small display GPUs, which programs pick up by accident. */
const INTEGRATED = /^gfx(?:90c|103[56]|1103)$/;

function remedy(targets: string[], binaries: string[], { setting, device }: Evidence): string | undefined {
  const flags = targets.map((target) => `--offload-arch=${target}`).join(" ");
  const standIn = STAND_INS.find(([pattern]) => pattern.test(targets[0] ?? ""))?.[1];
  const others = [...setting.targets].filter(([number, target]) => number !== undefined && target !== targets[0]);
  const isOddOneOut = device !== undefined && others.length > 0;
  const mayBeIntegrated = targets.length === 0 || INTEGRATED.test(targets[0]);
  return sentences(
    isOddOneOut &&
      `if GPU ${device} is not meant to be used, hide it: HIP_VISIBLE_DEVICES=${others.map(([number]) => number)}.`,
    setting.isPrebuilt
      ? `install a release or package that has code for ${targets.join(", ") || "the gfx name that rocminfo prints"}.`
      : `build it with ${flags || "--offload-arch for the gfx name that rocminfo prints"}.`,
    standIn && `this GPU can often run its family's code, with HSA_OVERRIDE_GFX_VERSION=${standIn}.`,
    binaries.includes("hipBLASLt") &&
      (setting.frameworks.some((name) => name === "ollama" || name === "llama.cpp")
        ? "the run can go on, with rocBLAS's own kernels; ROCBLAS_USE_HIPBLASLT=0 chooses those."
        : "with TORCH_BLAS_PREFER_HIPBLASLT=0, PyTorch does without it."),
    !isOddOneOut &&
      mayBeIntegrated &&
      `if ${targets[0] ?? "it"} is an integrated GPU beside the one that you want, hide it with ROCR_VISIBLE_DEVICES.`,
    "hipsan compat lists the GPUs that a binary has code for.",
  );
}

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

  finding(evidence: Evidence): Finding | undefined {
    const { first, failedCall } = this;
    if (!first) return undefined;
    const fatal = failedCall !== undefined || this.unexcused > 0;
    const [wanted, bundled, binaries] = [this.wanted, this.bundled, this.binaries].map((names) => [...names]);
    const inUse = evidence.setting.targetOf(evidence.device);
    if (wanted.length === 0 && inUse) wanted.push(inUse);
    const usually = "This error usually means missing code; AMD_LOG_LEVEL=3 names the binary and the GPU.";
    const notes = [this.stated ? certaintyNote("certain") : `${certaintyNote("probable")} ${usually}`];
    if (!fatal)
      notes.push(
        "the log shows no launch that failed for it, and it matters only if that binary is to run on that GPU.",
      );
    if (bundled.length > 0) notes.push(`the bundle has code for ${bundled.join(", ")}.`);
    if (binaries.length > 1) notes.push(`the binaries: ${binaries.join(", ")}.`);
    if (this.named) notes.push("the runtime calls this hipErrorNoBinaryForGpu (209).");
    const subject = binaries.length > 1 ? "several binaries have" : `${binaries[0] ?? "a binary"} has`;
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
      help: remedy(
        wanted.map((target) => target.split(":")[0]),
        binaries,
        evidence,
      ),
    };
  }
}

function remember(names: Set<string>, name: string | undefined): void {
  if (name !== undefined && names.size < MOST_NAMES && !names.has(name)) names.add(detached(name));
}
