// Decides which findings reach the report: not those of kernels that the user left out, nor an earlier schedule's again.

import { plural } from "../base/text.ts";
import { sourcePlace } from "../machine/findings.ts";
import { LaunchTask } from "../machine/launch-task.ts";
import type { Machine } from "../machine/machine.ts";
import type { Finding, FindingKind } from "../report/finding.ts";
import { shortName } from "../report/frames.ts";
import { matchesGlob } from "../report/suppressions.ts";

export interface KernelFilter {
  /** Patterns in which `*` is any text. Each is tried on a kernel's name with and without its parameters. */
  kernel?: readonly string[];
  skipKernel?: readonly string[];
}

/** These stop a kernel from doing its work, so the rest of the run would make no sense without them. */
const NEVER_FILTERED: readonly FindingKind[] = ["unsupported", "no-code-object", "deadlock"];

const matches = (kernel: string, pattern: string): boolean =>
  matchesGlob(pattern, kernel) || matchesGlob(pattern, shortName(kernel));

export class Sieve {
  private readonly seen = new Set<string>();
  private readonly launched = new Set<string>();
  private filtered = 0;

  constructor(private readonly filter: KernelFilter) {}

  /** Learns which kernels run, because a misspelt pattern would otherwise pass any program in silence. */
  watch(machine: Machine): void {
    if (!this.filter.kernel) return;
    machine.events.on("started", ({ task }) => {
      if (task instanceof LaunchTask) this.launched.add(task.kernel.name);
    });
  }

  admits(finding: Finding): boolean {
    const place = sourcePlace(finding);
    if (this.seen.has(place)) return false;
    this.seen.add(place);
    if (!this.isFilteredOut(finding)) return true;
    this.filtered++;
    return false;
  }

  notes(): string[] {
    const launched = [...this.launched];
    const unused = (this.filter.kernel ?? []).filter((pattern) => !launched.some((name) => matches(name, pattern)));
    return [
      ...unused.map((pattern) => `warning: --kernel ${pattern} matches no kernel that ran`),
      ...(this.filtered > 0 ? [`the kernel filter hid ${plural(this.filtered, "finding")}`] : []),
    ];
  }

  isFilteredOut({ kind, kernel }: Finding): boolean {
    if (kernel === undefined || NEVER_FILTERED.includes(kind)) return false;
    const { kernel: only, skipKernel = [] } = this.filter;
    const applies = (pattern: string): boolean => matches(kernel, pattern);
    return (only !== undefined && !only.some(applies)) || skipKernel.some(applies);
  }
}
