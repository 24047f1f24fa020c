import { type Case, listCases, runCases } from "../googletest.ts";
import { cachePath, productOf, type Suite } from "../trial.ts";

const MAX_ELEMENTS = 2 ** 15;

function elements({ name }: Case): number {
  const [, lengths = "", batch = ""] = /_len_([\d_]+)\D.*?_batch_(\d+)/.exec(name) ?? [];
  return productOf(`${lengths.replaceAll("_", " ")} ${batch}`);
}

export const rocfft: Suite = {
  name: "rocfft",
  packages: ["librocfft0-tests"],
  gpus: ["mi300x", "w7900"],
  async run(trial) {
    // By default, a call that fails only skips its case.
    const options = `--seed ${trial.settings.seed} --test_prob 0.02 --emulation_prob 0 --R 1 --V 1 --skip_runtime_fails 0`;
    const command = ["/usr/libexec/rocm/librocfft0-tests/rocfft-test", ...options.split(" ")];
    const all = await listCases(trial, [...command, "--gtest_filter=*/accuracy_test.vs_fftw/*"]);
    const small = all.filter((each) => elements(each) <= MAX_ELEMENTS);
    const sample = trial.sample(small, ({ group }) => group);
    // Most of a first run goes into compiling kernels, which rocFFT keeps only when told where.
    await runCases(trial, command, sample, { env: { ROCFFT_RTC_CACHE_PATH: cachePath(`rocfft/${trial.gpu}.db`) } });
  },
};
