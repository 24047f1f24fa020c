// The true bugs of docs/libraries.md. hipsan reports them as ever; here they only do not fail the suite.
import type { Finding, FindingKind } from "../../src/report/finding.ts";
import type { Trial } from "./trial.ts";

interface Bug {
  kind: FindingKind;
  /** Tried on the message, the functions of every site, and the notes. */
  where: RegExp;
  /** The kernels whose results it can spoil, as for `--kernel`. */
  spoils?: string[];
}

const RERUN_SECONDS = 300;

const BUGS: Bug[] = [
  { kind: "data-race", where: /\bpotf2_simple\b/, spoils: ["*potf2_kernel_small*"] },
  { kind: "data-race", where: /\brun_syevj\b/, spoils: ["*syevj_small_kernel*", "*stedcj_solve_kernel*"] },
  { kind: "data-race", where: /\bgetri_kernel_small\b/, spoils: ["*getri_kernel_small*"] },
  { kind: "data-race", where: /\b(sytf2|lasyf)_device_/ },
  { kind: "data-race", where: /\brun_stein\b/, spoils: ["*stein_kernel*"] },
  { kind: "uninitialized", where: /\brun_stein\b/ },
  { kind: "data-race", where: /\brun_steqr\b.*\bstedc\w?_solve_kernel\b/, spoils: ["*stedc*_solve_kernel*"] },
  { kind: "deadlock", where: /\brun_steqr\b.*\bstedc\w?_solve_kernel\b/, spoils: ["*stedc*_solve_kernel*"] },
  { kind: "data-race", where: /\bstedc\w?_mergeVectors_kernel\b/ },
  { kind: "data-race", where: /another block.*\bstedc[xj]_mergePrepare_kernel\b/ },
  { kind: "data-race", where: /another block wrote.*\bstedc_(\w+_SortDZ?_kernel|sort)\b/ },
  { kind: "data-race", where: /\bbdsqr_finalize\b/ },
  { kind: "out-of-bounds", where: /read memory just past the end.*\bbdsqr_lower2upper\b/ },
  { kind: "data-race", where: /(reads|writes) memory.*\b(getf2_(npvt_)?panel_kernel|getrf_row_permutate)\b/ },
  { kind: "data-race", where: /\brocblas_check_numerics_\w+_kernel\b/ },
  {
    kind: "data-race",
    where: /(reads memory that another block wrote|writes memory that another block read).* Cijk_\w+_MT16x16x/,
  },
  { kind: "uninitialized", where: /during the test _\/logging\./ },
  { kind: "uninitialized", where: /\brocblas_trmm_\w+_kernel\b.*\brocsolver_\wpotri/ },
  { kind: "uninitialized", where: /shared memory.*\bcsrsv_device\b/ },
  { kind: "stream-race", where: /^the host .* hipMemcpyAsync.*\brocsparse_\w+_(zero|singular)_pivot\b/ },
  { kind: "data-race", where: /\bcsritilu0|\bdevice_calculate\b/ },
  { kind: "data-race", where: /(block wrote|different values).* KthvalueFwd\b/ },
  { kind: "invalid-free", where: /bytes into .*during the test AllGather\.InPlace/ },
  { kind: "out-of-bounds", where: /ending [123] bytes? past its end.*::loadBegin\b/ },
  { kind: "data-race", where: /another wave of its block read.*::storeData\b.*::loadBegin\b/ },
  { kind: "out-of-bounds", where: /read shared memory.* fft_rtc_/ },
  { kind: "out-of-bounds", where: /wrote shared memory.* fft_rtc_\w+_len_\d+x\d+_\w+_(R2C|C2R)/ },
];

function bugOf({ kind, message, sites, notes = [] }: Finding): Bug | undefined {
  const functions = sites.flatMap(({ frames }) => frames.map((frame) => frame.function));
  const text = [message, ...functions, ...notes].join(" ");
  return BUGS.find((bug) => bug.kind === kind && bug.where.test(text));
}

export const isKnownBug = (finding: Finding): boolean => bugOf(finding) !== undefined;

/** Whether a case that failed, when it is run alone, meets one of the bugs that spoil results. */
export async function meetsSpoilingBug(trial: Trial, command: string[]): Promise<boolean> {
  const kernels = BUGS.flatMap(({ spoils = [] }) => spoils).flatMap((pattern) => ["--kernel", pattern]);
  const { findings } = await trial.runFor(RERUN_SECONDS, command, { options: ["--stop-at-first-error", ...kernels] });
  return findings.some((finding) => bugOf(finding)?.spoils);
}
