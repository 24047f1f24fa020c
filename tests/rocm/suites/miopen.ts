import { type Case, listCases, runCases } from "../googletest.ts";
import { productOf, type Suite, type Verdict } from "../trial.ts";

const FOLDER = "/usr/libexec/rocm/libmiopen1-tests";

const PLACEMENT = {
  env: {
    // Debian's build lacks the assembly sources of these two kinds of convolution.
    MIOPEN_DEBUG_CONV_IMPLICIT_GEMM: "0",
    MIOPEN_DEBUG_CONV_WINOGRAD: "0",
    // The driver would check one emulated kernel against another.
    MIOPEN_DRIVER_USE_GPU_REFERENCE: "0",
  },
};

/** Operations whose cases in miopen_gtest are all large. The driver takes any size. */
const DRIVEN = {
  conv: "-k 8 -y 3 -x 3 -p 1 -q 1 -s 0",
  bnorm: "-m 1 --forw 1",
  softmax: "",
  pool: "-m max",
  activ: "-m 2",
  lrn: "",
};

const SMALL_GROUPS =
  /GPU_(Adam|GLU|Getitem|LayoutTranspose|PReLU|RoPE|.*LayerNorm|GroupNorm|Reduce[CE]|SoftMargin|MultiMargin|Kthvalue|Dropout|VecAdd|unaryTensor|binaryTensorOps_c(opy|ast_float_)|UnitTestConvSolver(DirectNaive|Gemm))/;
const MAX_SIZE = 2 ** 18;

const functionOf = ({ group }: Case): string =>
  group.replace(/.*GPU_|_(B?FP\d+|I\d+)$/g, "").replace(/(LayoutTranspose).*/, "$1");

/** A convolution's size is that of its input. */
const sizeOf = ({ parameters }: Case): number =>
  productOf(/x:\([^{]*\{([^}]*)/.exec(parameters)?.[1] ?? parameters.replace(/(?<=\d)x(?=\d)|strides:\S+/g, " "));

const judge = (output: string): Verdict => (/verifies/i.test(output) && !/failed/i.test(output) ? "passed" : "failed");

export const miopen: Suite = {
  name: "miopen",
  packages: ["libmiopen1-tests"],
  gpus: ["mi300x", "w7900"],
  async run(trial) {
    const driven = Object.entries(DRIVEN).flatMap(([name, options]) =>
      ["", "fp16"].map((type) => ({ name, type, options })),
    );
    for (const { name, type, options } of trial.sample(driven, (each) => each.name)) {
      const [channels, height, width] = trial.shuffled(name + type, [4, 7, 8, 12, 16]);
      const shape =
        name === "pool" ? `--input 2x${channels}x${height}x${width}` : `-n 2 -c ${channels} -H ${height} -W ${width}`;
      const command = `${FOLDER}/MIOpenDriver ${name}${type} ${shape} -V 1 -i 1 ${options}`;
      await trial.runCase(command.trim().split(" "), judge, PLACEMENT);
    }
    const command = [`${FOLDER}/miopen_gtest`];
    const small = (await listCases(trial, command)).filter(
      (each) => SMALL_GROUPS.test(each.group) && sizeOf(each) <= MAX_SIZE,
    );
    await runCases(trial, command, trial.sample(small, functionOf), PLACEMENT);
  },
};
