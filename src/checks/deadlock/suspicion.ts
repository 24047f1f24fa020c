// A probable deadlock that has been shown, until its wait ends or one of its processes is stopped.
import type { Sighting } from "../../machine/findings.ts";
import type { Machine } from "../../machine/machine.ts";
import type { Operation } from "../../machine/operation.ts";
import type { Stall } from "./stall.ts";

const OUTLOOK =
  "the run goes on. This is withdrawn if the wait ends, and is an error if the run is stopped first, as by Ctrl-C, " +
  "--time-limit or --deadlock-grace";

export class Suspicion {
  private standing: { stall: Stall; since: number; sighting: Sighting } | undefined;
  /** A program whose waits have ended is given twice the longest, so that a slow loop is not accused in each round. */
  private patience = 0;

  constructor(
    private readonly machine: Machine,
    private readonly now: () => number,
  ) {}

  get stands(): boolean {
    return this.standing !== undefined;
  }

  raise(stall: Stall, since: number, sight: () => Sighting): void {
    if (this.standing || this.now() - since < this.patience) return;
    const sighting = sight();
    // By the time that it is an error, its waves may be gone.
    const story = sighting.describe();
    this.standing = { stall, since, sighting: { ...sighting, describe: () => story } };
    const { pid, command } = sighting.process ?? stall.processes[0];
    const finding = { kind: "deadlock", severity: "error", count: 1, process: { pid, command }, ...story } as const;
    this.machine.options.suspicions?.suspect(finding, OUTLOOK);
  }

  /** Called at every turn, and with each operation that finishes. */
  review(finished?: Operation): void {
    if (!this.standing) return;
    const { stall, sighting } = this.standing;
    if (stall.processes.some(({ hostEnd }) => hostEnd === "failed")) {
      this.patience = 2 * (this.now() - this.standing.since);
      this.supersede();
      this.machine.findings.add(sighting);
    } else if ((finished && stall.heads.includes(finished)) || stall.wasAnswered()) {
      this.withdraw();
    }
  }

  /** If no other work has come, the waves have moved on by themselves. */
  sawNoStall(): void {
    if (this.standing?.stall.heads.length === this.machine.scheduler.busy.size) this.withdraw();
  }

  /** An error takes its place. */
  supersede(): void {
    if (this.standing) this.machine.options.suspicions?.withdraw();
    this.standing = undefined;
  }

  private withdraw(): void {
    const waited = this.now() - (this.standing?.since ?? 0);
    this.patience = 2 * waited;
    this.standing = undefined;
    const why = `the wait ended after ${Math.round(waited / 1000)} s, so the probable deadlock is withdrawn`;
    this.machine.options.suspicions?.withdraw(why);
  }
}
