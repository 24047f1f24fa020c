import { join } from "node:path";
import { listCases, runCases } from "../googletest.ts";
import { isQuick, type RecordFile, textAt, writeSample } from "../records.ts";
import type { Suite } from "../trial.ts";

/** A size that the function does not have, or a batch count for one that takes no batch. */
const UNSET = -999;
const [SIZES, LEADING_DIMENSIONS, BATCH_COUNT] = [344, 384, 432];

const numbers = (record: Buffer, at: number, count: number): number[] =>
  Array.from({ length: count }, (_, index) => Number(record.readBigInt64LE(at + 8 * index)));

const DATA: RecordFile = {
  path: "/usr/share/librocblas5-tests/data/rocblas_gtest.data",
  headerBytes: 592,
  recordBytes: 576,
  functionOf: (record) => textAt(record, 0),
  isSmall(record) {
    if (!isQuick(textAt(record, 128))) return false;
    const [batches] = numbers(record, BATCH_COUNT, 1);
    return (
      numbers(record, SIZES, 3).every((size) => size >= 4 && size <= 130) &&
      numbers(record, LEADING_DIMENSIONS, 4).every((size) => size <= 1100) &&
      ((batches > 0 && batches <= 5) || batches === UNSET || batches === -1)
    );
  },
};

export const rocblas: Suite = {
  name: "rocblas",
  packages: ["librocblas5-tests"],
  gpus: ["mi300x", "w7900"],
  async run(trial) {
    const data = join(trial.folder, "sample.data");
    writeSample(trial, DATA, data);
    const command = ["/usr/libexec/rocm/librocblas5-tests/rocblas-test", "--data", data];
    await runCases(trial, command, await listCases(trial, [...command, "--gtest_filter=-*multiheaded*"]));
  },
};
