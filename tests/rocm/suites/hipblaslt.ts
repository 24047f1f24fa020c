import type { Suite, Verdict } from "../trial.ts";

const PROGRAM = "/usr/libexec/rocm/libhipblaslt1-bench/hipblaslt-bench";

/** The options that select kernels of their own, and the error that the type's rounding allows. */
const FORMS: [name: string, options: string, bound: number][] = [
  ["f16", "-r f16_r", 1e-3],
  ["bf16", "-r bf16_r", 1e-2],
  ["f32", "-r f32_r", 1e-5],
  ["f16 to f32", "--a_type f16_r --b_type f16_r --c_type f32_r --d_type f32_r", 1e-5],
  ["int8", "--a_type i8_r --b_type i8_r --c_type i32_r --d_type i32_r --compute_type i32_r", 0],
  ["bias and relu", "-r f16_r --bias_vector --activation_type relu", 1e-3],
  ["gelu", "-r bf16_r --activation_type gelu", 1e-2],
  ["batches", "-r f16_r --batch_count 3", 1e-3],
];

const SIZES = [8, 17, 32, 48, 65, 96, 128, 200];

function judge(output: string, bound: number): Verdict {
  if (/NO solution found/i.test(output)) return "skipped";
  const [, names, values] = /^\[0\]:(.*)\n\s*(.*)/m.exec(output) ?? [];
  const error = values?.split(",")[names.split(",").indexOf("norm_error")];
  return Number(error) <= bound ? "passed" : "failed";
}

export const hipblaslt: Suite = {
  name: "hipblaslt",
  packages: ["libhipblaslt1-bench"],
  gpus: ["mi250x", "r9700"],
  async run(trial) {
    const all = FORMS.flatMap((form) => ["NN", "NT", "TN", "TT"].map((layout) => ({ form, layout })));
    for (const { form, layout } of trial.sample(all, (each) => each.form[0])) {
      const [name, options, bound] = form;
      const [m, n, k] = trial.shuffled(`${name} ${layout}`, SIZES);
      const shape = `-m ${m} -n ${n} -k ${k} --transA ${layout[0]} --transB ${layout[1]} --beta ${m % 2}`;
      const command = [PROGRAM, ...`${shape} ${options} -v -i 1 -j 0`.split(" ")];
      await trial.runCase(command, (output) => judge(output, bound));
    }
  },
};
