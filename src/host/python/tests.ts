// Gives each test of a pytest run its own findings, even those that an earlier test had at the same place.
import { setTimeout as sleep } from "node:timers/promises";
import { Findings, type Sighting } from "../../machine/findings.ts";
import type { Machine } from "../../machine/machine.ts";
import type { Operation } from "../../machine/operation.ts";
import type { Process } from "../../machine/process.ts";
import { Excerpts } from "../../report/excerpts.ts";
import { FINDING_KINDS, type Finding } from "../../report/finding.ts";
import { renderFinding } from "../../report/text.ts";
import type { Link } from "../link.ts";

/** Work that seems to wait for this many looks in a row may be waiting for the test's teardown. */
const PATIENCE = 500;

export interface TestContext {
  readonly machine: Machine;
  links(): Link[];
  /** Whether a suppression or the kernel filter keeps it out of the report. */
  isHidden(finding: Finding): boolean;
}

interface RunningTest {
  readonly expected: readonly string[];
  readonly findings: Findings;
  taken: number;
}

/** The pytest that a process is, or was started by. */
const belongsTo = ({ pid, environment }: Process, runner: number): boolean =>
  pid === runner || environment.HIPSAN_TEST_RUNNER === String(runner);

function needsOnlyTime({ task, after, execution }: Operation): boolean {
  const isWork = task.kind !== "wait" && task.kind !== "callback";
  return isWork && after.every(({ done }) => done) && !execution?.mayBeWaiting?.();
}

export class Tests {
  /** By the process of pytest that runs it. */
  private readonly running = new Map<number, RunningTest>();
  private readonly excerpts = new Excerpts();

  constructor(private readonly context: TestContext) {
    context.machine.findings.divert = this.divert;
  }

  /** Returns what is wrong with the test's marker, if anything. */
  start(runner: number, expected: string[]): string | null {
    this.running.set(runner, { expected, findings: new Findings(), taken: 0 });
    const unknown = expected.find((kind) => !FINDING_KINDS.some((known) => known === kind));
    return unknown === undefined ? null : `"${unknown}" is not one of ${FINDING_KINDS.join(", ")}`;
  }

  /** Those since the last call, once the work that the test has queued is done. */
  async takeFindings(runner: number, isLast: boolean): Promise<object[]> {
    const test = this.running.get(runner);
    if (!test) return [];
    await this.finishWork(runner);
    if (isLast) this.running.delete(runner);
    test.findings.release();
    const fresh = test.findings.all.slice(test.taken);
    test.taken += fresh.length;
    return fresh
      .filter((finding) => test.expected.includes(finding.kind) || !this.context.isHidden(finding))
      .map((finding) => {
        this.excerpts.addTo(finding);
        const text = renderFinding(finding, { showProcess: finding.process?.pid !== runner });
        return { kind: finding.kind, severity: finding.severity, text };
      });
  }

  private readonly divert = (sighting: Sighting): boolean => {
    const { process, kind } = sighting;
    const tests = [...this.running].filter(([runner]) => process && belongsTo(process, runner));
    for (const [, { findings }] of tests) findings.add(sighting);
    return tests.some(([, { expected }]) => expected.includes(kind));
  };

  /** Unlike a call of the program's, this orders nothing, and so hides no race. */
  private async finishWork(runner: number): Promise<void> {
    const { machine, links } = this.context;
    let last: number | undefined;
    for (let looks = 0; looks < PATIENCE; looks++) {
      const own = links().filter(({ process }) => process && belongsTo(process, runner));
      if (!own.some(({ channel }) => channel.hasMessage)) last ??= machine.scheduler.lastSubmitted;
      const heads = [...machine.scheduler.busy]
        .flatMap(({ head, process }) => (head && belongsTo(process, runner) ? head : []))
        .filter(({ id }) => id <= (last ?? id));
      if (last !== undefined && heads.length === 0) return;
      if (last !== undefined && heads.some(needsOnlyTime)) looks = 0;
      await sleep(1);
    }
  }
}
