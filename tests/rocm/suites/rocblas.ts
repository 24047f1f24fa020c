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
  sizeOf(record) {
    // That one must be the first case of its program.
    if (!isQuick(textAt(record, 128)) || textAt(record, 0) === "multiheaded") return Infinity;
    const sizes = numbers(record, SIZES, 3);
    const [batches] = numbers(record, BATCH_COUNT, 1);
    const isEmpty = sizes.some((size) => size < 4) || (batches <= 0 && batches !== UNSET && batches !== -1);
    const padded = numbers(record, LEADING_DIMENSIONS, 4).map((size) => size / 8);
    return isEmpty ? Number.MAX_VALUE : Math.max(...sizes, ...padded, 25 * batches);
  },
  largest: 130,
};

export const rocblas: Suite = {
  name: "rocblas",
  packages: ["librocblas5-tests"],
  gpus: ["mi300x", "w7900"],
  async run(trial) {
    const data = join(trial.folder, "sample.data");
    writeSample(trial, DATA, data);
    const command = ["/usr/libexec/rocm/librocblas5-tests/rocblas-test", "--data", data];
    await runCases(trial, command, await listCases(trial, command));
  },
};
