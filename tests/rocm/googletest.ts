// Lists and runs the cases of a GoogleTest program.
import type { Placement, Trial, Verdict } from "./trial.ts";

export interface Case {
  /** Such as "checkin_lapack/GETRF". */
  group: string;
  name: string;
  /** Its parameters, as GoogleTest prints them. */
  parameters: string;
}

const VERDICTS: Record<string, Verdict> = { OK: "passed", FAILED: "failed", SKIPPED: "skipped" };

export async function listCases(trial: Trial, command: string[], placement?: Placement): Promise<Case[]> {
  const { output, status } = await trial.run([...command, "--gtest_list_tests"], placement);
  if (status !== 0) throw new Error(`${command[0]} cannot list its tests; see ${trial.folder}`);
  const cases: Case[] = [];
  let group: string | undefined;
  for (const line of output.split("\n")) {
    const [, own, parameters = ""] = /^ {2}(\S+)(?: +# GetParam\(\) = (.*))?$/.exec(line) ?? [];
    if (own && group) cases.push({ group, name: `${group}.${own}`, parameters });
    else group = /^(\S+)\.(?: +# .*)?$/.exec(line)?.[1];
  }
  return cases.filter(({ name }) => !name.includes("DISABLED_"));
}

/** A case that ends the program has failed, and the rest go on in a new one. */
export async function runCases(trial: Trial, command: string[], cases: Case[], placement?: Placement): Promise<void> {
  let left = cases.map(({ name }) => name);
  for (const name of left) trial.verdicts.set(name, "unfinished");
  while (left.length > 0) {
    // Shuffled, so that other cases are left over for another seed.
    const order = ["--gtest_shuffle", `--gtest_random_seed=${1 + (trial.settings.seed % 99_999)}`];
    const filter = `--gtest_filter=${left.join(":")}`;
    // rocBLAS and rocSPARSE print each case's name only to the default listener.
    const env = { GTEST_LISTENER: "PASS_LINE_IN_LOG", ...placement?.env };
    const { output, isLate } = await trial.run([...command, ...order, filter], { ...placement, env });
    for (const [, word, name] of output.matchAll(/\[ +(OK|FAILED|SKIPPED) +\] ([^\s,]+)/g)) {
      if (trial.verdicts.has(name)) trial.verdicts.set(name, VERDICTS[word]);
    }
    if (isLate) return;
    const isOpen = (name: string): boolean => trial.verdicts.get(name) === "unfinished";
    const last = [...output.matchAll(/\[ RUN +\] (\S+)/g)].at(-1)?.[1];
    for (const name of last && isOpen(last) ? [last] : left.filter(isOpen)) trial.verdicts.set(name, "failed");
    left = left.filter(isOpen);
  }
}
