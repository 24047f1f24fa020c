// What a log says about the run as a whole: its frameworks, GPUs and release, and the step that it had reached.
import { detached } from "../../base/text.ts";

/** Outermost first. */
const FRAMEWORKS = {
  ollama: /\bollama|llama runner process/i,
  ComfyUI: /\bComfyUI\b|Set vram state to: /,
  SGLang: /\/sglang\/|#running-req:|Scheduler hit an exception/,
  vLLM: /\/vllm\/|\bvLLM\b|\((?:EngineCore|APIServer)\w* pid=|\bVllmWorker/,
  "llama.cpp": /\bggml[_-](?:cuda|backend)|\bload_tensors: |\bllama_(?:context|model)\w*: /,
  PyTorch: /[/\\]torch[/\\]|pytorch version: |\btorch\.\w+Error|\bc10d?::|ProcessGroupNCCL|TORCH_USE_HIP_DSA/,
  JAX: /\/jax\/|\bjaxlib\b|(?:Xla|Jax)RuntimeError|\bxla::/,
  Kokkos: /\bKokkos(?:::|_HIP| ERROR)|\bkokkos_impl_/,
};
export type Framework = keyof typeof FRAMEWORKS;

/** A step with no name ends the one before. */
const PHASES: [RegExp, string?][] = [
  [/Graph capturing finished|Capture cuda graph end|Loading weights took|Load weight end|llama_context: |model loaded/],
  [/Capturing CUDA graphs? ?(?:shapes)?(\([\w, -]{1,60}\))?/, "capturing graphs"],
  [/Capture cuda graph begin|Capturing batches|, in (?:capture_model|capture_one_batch_size)\b/, "capturing graphs"],
  [/, in (?:profile_run|determine_available_memory)\b/, "measuring its memory with a trial run"],
  [/Loading safetensors checkpoint|Load weight begin|Starting to load model|\bload_tensors: /, "loading the model"],
  [/warming up the model/, "warming up"],
  [/Triton kernel JIT compilation during inference: (\S{1,200})/, "compiling the Triton kernel"],
  [/Requested to load (\w{1,60})/, "loading or running"],
  [/\[ RUN {6}\] (\S{1,200})/, "running the test"],
  [/\bPrefill batch\b/, "running a prefill batch"],
  [/\bDecode batch\b/, "running a decode batch"],
];

/** Only where a line speaks of the GPU in use: lists of the targets that something was built for are common. */
const TARGET =
  /(?:Device (\d{1,2}): .{0,80}?|compute=|gpu_type=|gcnArchName\W{1,4}|GPU arch ?: ?|^\W*Name: +|\/hsa\/+|AMD (?:GPU )?arch: )(gfx[0-9a-f]{3,4})\b|_ISA([0-9a-f]{3,4})_/;
const PRODUCT = /(?:Instinct[ _]|AMD )(MI\d{2,3}[AX]?)\b/;
const PRODUCT_TARGETS: [RegExp, string][] = [
  [/^MI[56]0$/, "gfx906"],
  [/^MI100$/, "gfx908"],
  [/^MI2/, "gfx90a"],
  [/^MI3[0-2]/, "gfx942"],
  [/^MI35/, "gfx950"],
];
const COUNT =
  /found (\d{1,3}) ROCm devices|\b(?:tensor_parallel_size|tp_size|world_size|WORLD_SIZE)['"]?[=:] ?(\d{1,6})\b|\b(?:nranks|world size:) (\d{1,6})\b/;
const RELEASE = /(?:\/rocm-|\+rocm|ROCm [Vv]ersion ?: ?|\/rocm\/core-)(\d{1,2}\.\d{1,2}(?:\.\d)?)(?!\d)/;
/** Programs that people install and do not build. */
const PREBUILT =
  /(?:site|dist)-packages[/\\]|\bComfyUI\b|\bjaxlib\b|\bxla::|stream_executor|\bollama\b|lmstudio|koboldcpp|rocblas(?:lt)? error|use hipBLASLt|msg="amdgpu|bundle \/opt\/rocm|\btorch\b|TORCH_USE_HIP_DSA/i;
const ANY = new RegExp(
  [...Object.values(FRAMEWORKS), ...PHASES.map(([pattern]) => pattern), TARGET, PRODUCT, COUNT, RELEASE, PREBUILT]
    .map(({ source }) => source)
    .join("|"),
  "i",
);

export class Setting {
  /** By device number, where the log numbers them. */
  readonly targets = new Map<number | undefined, string>();
  product?: string;
  /** Of GPUs or ranks. */
  count?: number;
  release?: string;
  /** The last one before the first error. */
  phase?: string;
  isPrebuilt = false;
  private readonly seen = new Set<string>();
  private hasFailed = false;

  read(line: string): void {
    if (!ANY.test(line)) return;
    const text = detached(line);
    for (const [name, pattern] of Object.entries(FRAMEWORKS)) if (pattern.test(text)) this.seen.add(name);
    const [, device, target, isa] = TARGET.exec(text) ?? [];
    const number = device === undefined ? undefined : Number(device);
    if ((target || isa) && !this.targets.has(number)) this.targets.set(number, target ?? `gfx${isa}`);
    this.product ??= PRODUCT.exec(text)?.[1];
    this.release ??= RELEASE.exec(text)?.[1];
    this.isPrebuilt ||= PREBUILT.test(text);
    const count = COUNT.exec(text)?.findLast(Boolean);
    if (count) this.count = Math.max(this.count ?? 0, Number(count));
    const [pattern, phase] = (!this.hasFailed && PHASES.find(([pattern]) => pattern.test(text))) || [];
    if (pattern) this.phase = phase && [phase, pattern.exec(text)?.[1]].filter(Boolean).join(" ");
  }

  /** Other processes go on to later steps. */
  noteFailure(): void {
    this.hasFailed = true;
  }

  get frameworks(): Framework[] {
    const names = (Object.keys(FRAMEWORKS) as Framework[]).filter((name) => this.seen.has(name));
    // SGLang uses parts of vLLM.
    return names.filter((name) => name !== "vLLM" || !this.seen.has("SGLang"));
  }

  targetOf(device?: number): string | undefined {
    const [first, ...others] = new Set(this.targets.values());
    const sole = others.length === 0 ? first : undefined;
    const ofProduct = PRODUCT_TARGETS.find(([pattern]) => pattern.test(this.product ?? ""))?.[1];
    return this.targets.get(device) ?? this.targets.get(undefined) ?? sole ?? ofProduct;
  }
}
