// ROCm 7.2's libraries and llama.cpp, in the root that scripts/rocm makes, beside the best code for the CPU.
import { execFileSync } from "node:child_process";
import { rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { llama, quantizedModel } from "../tests/rocm/suites/llama.ts";
import { bareNodeMs, HIPSAN, here, interleaved, ONE_THREAD, output, scratch } from "./measure.ts";
import { heading, line, median, row } from "./table.ts";

const ROCM = resolve("scripts/rocm");
const CALLS = ["sgemm", "hgemm", "gemv", "lu", "fft", "sort"];
const LIBRARIES = ["rocblas", "rocfft", "rocsolver", "rocsparse", "openblas", "fftw3f"];

const install = (...packages: string[]): unknown => execFileSync(ROCM, ["install", ...packages], { stdio: "inherit" });
const hipsanOn = (gpu: string): string[] => ["node", HIPSAN, "run", "--gpu", gpu, "--gpus", "1", ...ONE_THREAD, "--"];

export function libraryTable(): void {
  install();
  const [program, cache] = [join(scratch, "libraries"), join(scratch, "cache")];
  const flags = ["--offload-arch=gfx942", "-O2", "-std=c++17", "-w", ...LIBRARIES.map((name) => `-l${name}`)];
  output([ROCM, ["hipcc", join(here, "libraries.hip"), "-o", program, ...flags]]);
  // rocFFT's cache of the kernels that it compiles is kept, since that work is not hipsan's.
  const env = { XDG_CACHE_HOME: cache, ROCFFT_RTC_CACHE_PATH: join(scratch, "rocfft.db") };
  const results = CALLS.map((name) =>
    interleaved(["first", "second"], (run) => {
      if (run === "first") rmSync(cache, { recursive: true, force: true });
      const printed = output([ROCM, [...hipsanOn("mi300x"), program, name]], env);
      const [, firstMs, laterMs, , ratio] = printed.split(" ").map(Number);
      return { ratio, setUpMs: firstMs - laterMs };
    }),
  );
  const ratios = results.map(({ first, second }) => median([...first, ...second].map(({ ratio }) => ratio)));
  heading("times the best CPU library", CALLS);
  row("a later call", ratios);
  const nodeMs = bareNodeMs();
  console.log();
  heading("first call beyond that, times node -e 0", CALLS);
  for (const run of ["first", "second"] as const) {
    const setUps = results.map((result) => median(result[run].map(({ setUpMs }) => setUpMs)) / nodeMs);
    row(`in the ${run} run`, setUps);
  }
}

export async function llamaLines(): Promise<void> {
  install(...llama.packages);
  const [gpu] = llama.gpus;
  const model = await quantizedModel({ gpu, inRoot: async (args) => ({ status: 0, output: output([ROCM, args]) }) });
  const rates = (launcher: string[], ...device: string[]): number[] => {
    const options = `-m ${model} -p 16 -n 4 -r 1 -t 1 -o json`.split(" ");
    const tests = JSON.parse(output([ROCM, [...launcher, "llama-bench", ...options, ...device]]));
    return tests.map(({ avg_ts }: { avg_ts: number }) => avg_ts);
  };
  const [onCpu, onGpu] = [rates([], "-dev", "none"), rates(hipsanOn(gpu), "-ngl", "99")];
  for (const [index, work] of ["reads a prompt", "writes"].entries()) {
    line(`llama.cpp ${work}, under hipsan`, onGpu[index], "tokens a second");
    line(`llama.cpp ${work}, with its CPU back end`, onCpu[index], "tokens a second");
  }
}
