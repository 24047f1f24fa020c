import { type Case, listCases, runCases } from "../googletest.ts";
import { lightest, type Suite } from "../trial.ts";

const COMMAND = ["/usr/libexec/rocm/librocsolver0-tests/rocsolver-test"];

/** Debian has none of the files that the sparse refactorisations read. */
const FILTER = "--gtest_filter=checkin_lapack*-*CSRRF*";

const functionOf = ({ group }: Case): string => group.replace(/.*\//, "");

/** A size of 0 or -1 only tests the checking of arguments. */
const isEmpty = ({ parameters }: Case): boolean => /^[({ ]*0\b|-1\b/.test(parameters);

export const rocsolver: Suite = {
  name: "rocsolver",
  packages: ["librocsolver0-tests"],
  gpus: ["mi300x", "w7900"],
  async run(trial) {
    const all = await listCases(trial, [...COMMAND, FILTER]);
    const real = lightest(all, functionOf, (each) => Number(isEmpty(each)), 0);
    await runCases(trial, COMMAND, trial.sample(real, functionOf));
  },
};
