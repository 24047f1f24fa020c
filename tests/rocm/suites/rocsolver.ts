import { type Case, listCases, runCases } from "../googletest.ts";
import { meetsSpoilingBug } from "../known-bugs.ts";
import { groupBy, lightest, type Suite } from "../trial.ts";

const COMMAND = ["/usr/libexec/rocm/librocsolver0-tests/rocsolver-test"];

/** Debian has none of the files that the sparse refactorisations read. */
const FILTER = "--gtest_filter=checkin_lapack*-*CSRRF*";

const functionOf = ({ group }: Case): string => group.replace(/.*\//, "");

/** The lists of sizes and options that a function's cases combine; letters are left out. */
const axesOf = ({ parameters }: Case): string[] =>
  parameters.replace(/'.' \(.*?\)/g, "").match(/[{(][-\d, ]+[})]|(?<![\w.-])-?\d+(?![\w.])/g) ?? [];

const beginsWithZero = (value: string): boolean => /^[{( ]*0/.test(value);

/**
 * Half the cases run no kernel, since a list begins with empty and invalid values. They take up to half of the first
 * list, which has the sizes; in the others they are a leading 0, or have a -1.
 */
function computing(cases: Case[]): Case[] {
  const sizes = [...new Set(cases.map((each) => axesOf(each)[0]))];
  const emptySizes = beginsWithZero(sizes[0]) ? sizes.slice(0, sizes.length / 2) : [];
  const [, ...leading] = axesOf(cases[0]);
  const isEmpty = (each: Case): boolean => {
    const [size, ...others] = axesOf(each);
    const isLeadingZero = (value: string, at: number): boolean => value === leading[at] && beginsWithZero(value);
    return emptySizes.includes(size) || /-1\b/.test(each.parameters) || others.some(isLeadingZero);
  };
  return lightest(cases, functionOf, (each) => Number(isEmpty(each)), 0);
}

export const rocsolver: Suite = {
  name: "rocsolver",
  packages: ["librocsolver0-tests"],
  gpus: ["mi300x", "w7900"],
  async run(trial) {
    const all = await listCases(trial, [...COMMAND, FILTER]);
    const real = [...groupBy(all, functionOf).values()].flatMap(computing);
    await runCases(trial, COMMAND, trial.sample(real, functionOf));
    for (const name of trial.casesThat("failed")) {
      if (await meetsSpoilingBug(trial, [...COMMAND, `--gtest_filter=${name}`])) trial.spoilt.add(name);
    }
  },
};
