// The true bugs of docs/libraries.md. hipsan reports them as ever; here they only do not fail the suite.
import type { Finding, FindingKind } from "../../src/report/finding.ts";

const BUGS: [kind: FindingKind, kernel: RegExp][] = [["data-race", /\bpotf2_kernel_small\b/]];

export const isKnownBug = ({ kind, kernel = "" }: Finding): boolean =>
  BUGS.some(([known, pattern]) => kind === known && pattern.test(kernel));
