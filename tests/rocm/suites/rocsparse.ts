import { join } from "node:path";
import { listCases, runCases } from "../googletest.ts";
import { isQuick, type RecordFile, textAt, writeSample } from "../records.ts";
import type { Suite } from "../trial.ts";

const [FILE_NAME, FUNCTION, CATEGORY] = [437, 565, 693];

const DATA: RecordFile = {
  path: "/usr/share/librocsparse1-tests/data/rocsparse_test.data",
  headerBytes: 820,
  recordBytes: 800,
  functionOf: (record) => textAt(record, FUNCTION),
  sizeOf(record) {
    // Debian has none of the matrices that are read from files.
    const readsFile = () =>
      textAt(record, FILE_NAME).startsWith("/") || /\.(csr|mtx|bsr|b?smtx)\0/.test(record.toString("latin1"));
    if (!isQuick(textAt(record, CATEGORY)) || readsFile()) return Infinity;
    const [m, n, k] = [0, 4, 8].map((at) => record.readInt32LE(at));
    return m < 4 || n === 0 ? Number.MAX_VALUE : Math.max(m, n, k);
  },
  largest: 300,
};

export const rocsparse: Suite = {
  name: "rocsparse",
  packages: ["librocsparse1-tests"],
  gpus: ["mi300x", "w7900"],
  async run(trial) {
    writeSample(trial, DATA, join(trial.folder, "rocsparse_test.data"));
    const command = ["/usr/libexec/rocm/librocsparse1-tests/rocsparse-test"];
    const placement = { env: { ROCSPARSE_CLIENTS_TEST_DATA_DIR: `${trial.folder}/` } };
    await runCases(trial, command, await listCases(trial, command, placement), placement);
  },
};
