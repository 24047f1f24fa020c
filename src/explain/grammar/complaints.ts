// The errors that programs and frameworks print when a call of HIP, or of a library on it, fails.
import { detached } from "../../base/text.ts";
import type { Frame } from "../../report/finding.ts";
import type { LogLine } from "../events.ts";
import { MEMORY_FIGURE } from "../out-of-memory.ts";
import type { PythonStacks } from "./python.ts";
import { hipStatusIn, OWN_WORDS } from "./statuses.ts";
import { numberOf, type Printer, printerOf, speakerOf } from "./text.ts";

/** The first report of one status. A field is absent unless the log shows it. */
export interface Complaint extends Printer {
  /** "hipErrorIllegalAddress", or a library's own, such as "HIPBLAS_STATUS_INTERNAL_ERROR". */
  status: string;
  at: LogLine;
  /** Its line, and those that carry on its figures. */
  text: string;
  /** A launcher's number before the line. */
  tag?: number;
  call?: string;
  operation?: string;
  library?: string;
  device?: number;
  /** What RCCL gives as its last error. */
  lastError?: string;
  /** Where the framework's native code checked the status. */
  checkedIn?: Frame;
  /** Python's, innermost first. */
  frames: Frame[];
}

/** Ports from CUDA keep its name in their messages. */
const ERROR =
  /\b(?:HIP|ROCm|ROCM|CUDA|Cuda|GPU|hip|cuda|rocBLAS|MIOpen)[\w[\]()]{0,40}[\w: ]{0,24}?(?:[Ee]rror|ERROR|[Ff]ail|out of memory)|[Ee]rror ?[([] ?(?:hip|HIP)|(?:[Ee]rror|[Ff]ail).{0,200}(?:hipError|HIP_ERROR)|error:.{0,200}current device: |miopenStatus|(?:HIP|CU)[A-Z]{3,8}_STATUS_|(?:[Ee]rror|[Ff]ail).{0,200}(?:roc[a-z]+_status_|(?:HIP|CU)FFT_)|nccl\w+Error/;
const NOT_A_REPORT =
  /[=!]= ?hip|\b(?:case|return) hip|: Returned hip|Search for `|cudaError[A-Z]|CUDA_ERROR_|(?<!HIP )\bwarning: |^\s*(?:#|\/\/)/;
const LIBRARY_STATUS =
  /\b(?:(?:HIP|CU)[A-Z]{3,8}_STATUS_(?!SUCCESS)[A-Z_]+|(?:HIP|CU)FFT_(?:INVALID_[A-Z]+|[A-Z]+_(?:FAILED|ERROR)|NOT_[A-Z]+)|roc[a-z]+_status_(?!success)[a-z_]+|miopenStatus(?!Success)[A-Z]\w+|nccl(?:Unhandled\w+|System|Internal|Remote)Error)\b/;
const LIBRARIES: [RegExp, string][] = [
  [/Triton Error|\btriton\.runtime/, "Triton"],
  [/\[AITER\]/, "AITER"],
  [/hipblasLt|hipBLASLt/, "hipBLASLt"],
  [/(?:roc|hip|cu)solver/i, "rocSOLVER"],
  [/(?:roc|hip|cu)blas/i, "rocBLAS"],
  [/(?:roc|hip|cu)fft/i, "rocFFT"],
  [/miopen/i, "MIOpen"],
  [/NCCL WARN|nccl\w+Error|NCCL error/, "RCCL"],
];
const CALL =
  /\b((?:hip|cuda|cublas|rocblas_|miopen|nccl)(?!Error|Status|status)[a-z]{0,8}_?[A-Z]\w+|hip_\w+_wrapper)\b(?= ?\(| failed| returned|:)/;
const OPERATION = /compute_forward: (\w+) failed|Failed to launch (?:ROCm|ROCM|HIP) kernel:? (\S{1,200})/;
const CHECK = /(?:in function|Exception raised from) (\S{1,200}) at (\S{1,400}?):(\d{1,7})\b/;
const SOURCE = /([\w./+-]{1,300}\.(?:c|cc|cpp|cu|cuh|h|hip|hpp)):(\d{1,7})\b/;
/** How many lines after an error may still describe it. */
const REACH = 8;
const MOST_COMPLAINTS = 16;

export class Complaints {
  /** In the order of the logs. */
  readonly all: Complaint[] = [];
  private previous = "";
  private open?: { complaint: Complaint; lines: number; expectsCall: boolean };

  constructor(private readonly stacks: PythonStacks) {}

  /** Returns the complaint that the line starts, if it is the first with its status, and "repeated" for any that is not kept. */
  read(text: string, at: LogLine): Complaint | "repeated" | undefined {
    const { previous } = this;
    this.previous = text;
    const error = NOT_A_REPORT.test(text) ? null : (ERROR.exec(text) ?? OWN_WORDS.exec(text));
    const status = error && (hipStatusIn(text) ?? LIBRARY_STATUS.exec(text)?.[0]);
    if (this.open && /Last error:\s*$/.test(previous))
      this.open.complaint.lastError = detached(text.slice(0, 300)).replace(/^\[rank\d+\]: /, "");
    if (!error || !status) return void this.readDetails(text);
    this.open = undefined;
    if (this.all.length === MOST_COMPLAINTS || this.all.some((known) => known.status === status)) return "repeated";
    const line = detached(text);
    const [, file, number] = SOURCE.exec(line.slice(error.index)) ?? [];
    const complaint: Complaint = {
      ...printerOf(line),
      status: detached(status),
      at,
      text: line,
      tag: speakerOf(line.slice(0, error.index)).tag,
      call: CALL.exec(line)?.[1],
      operation: (OPERATION.exec(line) ?? OPERATION.exec(detached(previous)))?.findLast(Boolean),
      library: LIBRARIES.find(([pattern]) => pattern.test(line))?.[1],
      checkedIn: file ? { file, line: Number(number) } : undefined,
      frames: this.stacks.endedBy(line),
    };
    this.all.push(complaint);
    this.open = { complaint, lines: 0, expectsCall: false };
    this.readDetails(line);
    return complaint;
  }

  private readDetails(line: string): void {
    const { open } = this;
    if (!open || ++open.lines > REACH) return;
    const { complaint } = open;
    const text = detached(line);
    complaint.device ??= numberOf(/current device: (\d{1,3})|GPU (\d{1,3}) has a total/.exec(text)?.findLast(Boolean));
    if (open.lines > 1 && MEMORY_FIGURE.test(text)) complaint.text += ` ${text}`;
    // ggml prints the failing statement on the line after its place.
    if (open.expectsCall) complaint.call ??= CALL.exec(text)?.[1];
    const [, name, file, number] = CHECK.exec(text) ?? [];
    open.expectsCall = name !== undefined;
    if (name) complaint.checkedIn = { function: name, file, line: Number(number) };
  }
}
