// llama.cpp's test-backend-ops, which compares each operation with its CPU back end.
import { stripVTControlCharacters } from "node:util";
import { lightest, productOf, type Suite } from "../trial.ts";

const PROGRAM = "/usr/libexec/x86_64-linux-gnu/llama.cpp-tests/test-backend-ops";
const MAX_SIZE = 2 ** 20;

interface Case {
  operation: string;
  parameters: string;
}

/** Products have a kernel for each quantised type, and attention one for each size of head. */
function functionOf({ operation, parameters }: Case): string {
  const variant = { MUL_MAT: /type_a=\w+/, FLASH_ATTN_EXT: /hsk=\d+/ }[operation]?.exec(parameters);
  return variant ? `${operation} ${variant}` : operation;
}

const sizeOf = ({ parameters }: Case): number =>
  productOf(parameters.replace(/\b(n_ctx|n_dims|mode|max_period|hsv|per\w*)=(\d+|\[.*?\])/g, ""));

export const ggml: Suite = {
  name: "ggml",
  packages: ["llama.cpp-tests", "libggml0-backend-hip"],
  gpus: ["mi250x", "w7900"],
  async run(trial) {
    const listing = await trial.run([PROGRAM, "support", "-b", "ROCm0", "--output", "csv"]);
    const rows = listing.output.matchAll(/^"ROCm0","(\w+)","(.*?)","support","1"/gm);
    const all = [...rows].map(([, operation, parameters]) => ({ operation, parameters }));
    const sample = trial.sample(lightest(all, functionOf, sizeOf, MAX_SIZE), functionOf);
    let left = [...new Set(sample.map(({ operation, parameters }) => `${operation}(${parameters})`))];
    for (const name of left) trial.verdicts.set(name, "unfinished");
    while (left.length > 0) {
      const { output, isLate } = await trial.run(["stdbuf", "-oL", PROGRAM, "-b", "ROCm0", "-o", left.join(",")]);
      const results = stripVTControlCharacters(output).matchAll(/(\w+\(\S*\)): (?:.* )?(OK|FAIL)$/gm);
      for (const [, name, word] of results) {
        if (trial.verdicts.get(name) !== "failed") trial.verdicts.set(name, word === "OK" ? "passed" : "failed");
      }
      if (isLate) return;
      // They run in the order of the listing, so the first without a result has ended the program.
      const place = (name: string): number => all.findIndex((it) => name === `${it.operation}(${it.parameters})`);
      left = left.filter((name) => trial.verdicts.get(name) === "unfinished").sort((a, b) => place(a) - place(b));
      for (const name of left.splice(0, 1)) trial.verdicts.set(name, "failed");
    }
  },
};
