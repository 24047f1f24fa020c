// How the parts of ROCm, and the programs on it, word a failure that has no status.
export interface Voice {
  who: string;
  /** The quotation starts where this does. */
  pattern: RegExp;
  /** A "warning" may have been recovered from. An "aside" is common in healthy runs, and counts only beside its speaker's error. */
  weight?: "warning" | "aside";
  /** The first later line with this completes the quotation. */
  rest?: RegExp;
  /** An exception that passed through such a file is this speaker's. */
  files?: RegExp;
  /** It points at the driver, and counts only with its `rest`, if it has one. */
  isDriver?: true;
}

export const EXCEPTION = /\b(?:[A-Z]\w{1,40}(?:Error|Exception)|what\(\)): +\S/;
/** As words, not as parts of a path. */
const ROCM_WORD =
  /(?<![/\\\w.-])(?:ROC[mM]|HIP|HSA|AMDGPU|[RN]CCL|MIOpen|MIGraphX|AITER|aiter|amdsmi|gfx\d\w{2,3}|(?:roc|hip|cu)(?:BLAS|blas|FFT|fft|SOLVER|solver|SPARSE|sparse|RAND|rand|RTC|rtc)\w*|hip[A-Z]\w+)(?![/\\\w-])/;

/** The first that fits counts. A long look-behind comes last, so that it is rarely tried. */
// biome-ignore format: a table
export const VOICES: Voice[] = [
  { who: "Linux, in amdgpu,", isDriver: true, pattern: /\bBUG: (?:unable to|kernel NULL|soft lockup|KASAN)|kernel BUG at |Unable to handle kernel |\bOops: |(?:general protection fault|divide error|invalid opcode)[:,] /, rest: /(?<![?] |[\w.])[\w.]{1,100}\+0x\w+\/0x\w+ \[amd(?:gpu|kfd|ttm|kcl|_sched)\b[^\]]{0,50}\]/ },
  { who: "amdgpu", isDriver: true, pattern: /\bamdgpu.{0,20}probe (?:of \S+|with driver amdgpu) failed/ },
  { who: "amdgpu", isDriver: true, weight: "warning", pattern: /\*ERROR\* (?<=amdgpu.{0,70})|(?<=kfd kfd: |amdgpu: )(?:skipped device|device \S+ NOT added|(?:\w+: )?[Ff]ailed to (?:alloc|map|creat|validat|pin|init|get user))/ },
  { who: "rocBLAS", pattern: /rocBLAS error.{0,60}(?:exception thrown|Tensile host:\s*$)/, rest: /\S.*/ },
  { who: "rocBLAS", pattern: /rocBLAS error(?::| from| during)/ },
  { who: "hipBLASLt", weight: "warning", pattern: /(?:hipBLASLt|rocblaslt) error: |hipModuleLoad failed: / },
  { who: "MIOpen", pattern: /MIOpen Error: / },
  { who: "MIOpen", weight: "warning", pattern: /MIOpen\(\w+\): (?:Error|Fatal)/ },
  { who: "MIOpen", weight: "aside", pattern: /MIOpen\(\w+\): Warning/ },
  { who: "RCCL", pattern: /Test NCCL failure|\b[RN]CCL (?:error|failure)(?::| in:)/ },
  { who: "RCCL", weight: "aside", pattern: /NCCL WARN (?!Missing|NUMA)/ },
  { who: "the HSA runtime", pattern: /\b(?:hsa api call|HSA) (?:failure at|[Ee]rror:)|\bHSA(?:KMT)?_STATUS_(?:ERROR|NO_MEMORY)(?<=(?:[Ee]rror|[Ff]ail|returned).{0,130})/ },
  { who: "a check inside ROCm", pattern: /(?:\b(?:rocr|amd|hip|miopen|Tensile\w*|rocsolver|rocfft|ck|ck_tile)::|\/(?:hsa-runtime|rocclr|hipamd|libhsakmt)\/).{0,400}Assertion [`'].{1,300} failed|Guarantee\(.{1,200}\) failed/ },
  { who: "the run-time compiler", weight: "warning", pattern: /\b(?:HIPRTC_ERROR_|AMD_COMGR_STATUS_ERROR)(?<=(?:[Ee]rror|[Ff]ail|status).{0,220})|\b(?:hiprtc|comgr|COMGR)\w* (?:failed|error:)/ },
  { who: "LLVM", pattern: /(?:LLVM ERROR|error in backend): .{0,200}(?:amdgcn|AMDGPU|gfx\d)|error: .{0,100}(?:(?:local memory|stack frame size) \(\d+\) exceeds limit|invalid target ID 'gfx)/ },
  { who: "Triton's AMD back end", pattern: /error: unsupported target: 'gfx|Pipeline failed while executing.{0,20}AMD/, files: /triton[/\\]backends[/\\]amd[/\\]/ },
  { who: "Composable Kernel", pattern: /(?<=Error: |what\(\): +)(?:wrong! device_|invalid argument for (?:fmha|batch_prefill)|This GEMM is not supported)/ },
  { who: "AITER", pattern: /failed (?:build jit|jit build) \[/, files: /[/\\]aiter[/\\]/ },
  { who: "llama.cpp", pattern: /ggml-(?:cuda|hip)[\w./\\-]{0,80}:\d+: (?:GGML_ASSERT|fatal error|(?:ROCm|CUDA) error)|GGML_ASSERT: \S{0,200}ggml-cuda/ },
  { who: "ollama", pattern: /(?:llama|model) runner (?:process )?(?:has terminated|has unexpectedly stopped|no longer running)(?!: error loading model)/ },
  { who: "XLA", weight: "warning", pattern: /\b(?:rocm|hip)_\w+\.cc:\d+\] (?<=\bE(?: |\d{4} ).{0,150})(?!Unable to register)/ },
  { who: "Kokkos", pattern: /Kokkos(?:::\S{1,60})? ERROR:? .{0,100}HIP|Kokkos::HIP\S{0,60} ERROR/ },
  { who: "the program", pattern: new RegExp(`(?=${EXCEPTION.source}).{0,300}?${ROCM_WORD.source}|\\b(?:HIP|Hip[A-Z]\\w+|ROCm|(?:roc|hip)(?:FFT|SOLVER|SPARSE|RAND)) (?:[Ee]rror|[Ff]ailure): `) },
];
