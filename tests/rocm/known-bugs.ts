// The true bugs of docs/libraries.md. hipsan reports them as ever; here they only do not fail the suite.
import type { Finding, FindingKind } from "../../src/report/finding.ts";

interface Bug {
  kind: FindingKind;
  /** Tried on the message, and on the functions of every site. */
  where: RegExp;
  /** The cases whose results it can spoil. */
  spoils?: RegExp;
}

const BUGS: Bug[] = [
  { kind: "data-race", where: /\bpotf2_simple\b/, spoils: /\/(POT|POSV|(SY|HE)GV)/ },
  { kind: "data-race", where: /\brun_syevj\b/, spoils: /\/((SY|HE)[EG]VD?J|GESVDJ|STEDCJ)/ },
  { kind: "data-race", where: /\bsytf2_device_/, spoils: /\/(SYTF2|SYTRF|LASYF)/ },
  { kind: "data-race", where: /\brun_stein\b/ },
  { kind: "uninitialized", where: /\brun_stein\b/ },
  { kind: "data-race", where: /\brun_steqr\b.*\bstedc\w?_solve_kernel\b/ },
  { kind: "data-race", where: /\bstedc\w?_mergeVectors_kernel\b/ },
  { kind: "uninitialized", where: /\brocblas_trmm_\w+_kernel\b.*\brocsolver_\wpotri/ },
  { kind: "uninitialized", where: /shared memory.*\bcsrsv_device\b/ },
  { kind: "data-race", where: /\bcsritilu0|\bdevice_calculate\b/ },
  { kind: "out-of-bounds", where: /ending [123] bytes? past its end.*::loadBegin\b/ },
  { kind: "out-of-bounds", where: /read shared memory.* fft_rtc_/ },
];

function bugOf({ kind, message, sites }: Finding): Bug | undefined {
  const text = [message, ...sites.flatMap(({ frames }) => frames.map((frame) => frame.function))].join(" ");
  return BUGS.find((bug) => bug.kind === kind && bug.where.test(text));
}

export const isKnownBug = (finding: Finding): boolean => bugOf(finding) !== undefined;

/** Only a bug that was found in this very run accounts for a failure. */
export const isSpoilt = (name: string, findings: Finding[]): boolean =>
  findings.some((finding) => bugOf(finding)?.spoils?.test(name));
