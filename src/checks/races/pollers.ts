// Remembers which of the loads that met another wave's write are polling for it.

import { callerOf } from "../../exec/access/tallies.ts";
import type { Workbench } from "../../exec/instrument.ts";
import { polls } from "../order/polling.ts";
import { Rehearsals, type Stage } from "../order/rehearsal.ts";

export class Pollers {
  private readonly rehearsals: Rehearsals;
  /** One instruction can poll for one caller and race for another. */
  private readonly verdicts = new Map<string, boolean>();
  private readonly known = new Set<string>();

  constructor(private readonly bench: Workbench) {
    this.rehearsals = new Rehearsals(bench);
  }

  has(codeId: number, offset: number): boolean {
    return this.known.has(`${codeId} ${offset}`);
  }

  polls(stage: Stage): boolean {
    const instruction = `${stage.state.launch.image.codeId} ${stage.site.offset}`;
    const key = `${instruction} ${callerOf(this.bench.arena.i32, stage.wave)}`;
    let verdict = this.verdicts.get(key);
    if (verdict === undefined) {
      verdict = polls(this.rehearsals, stage);
      this.rehearsals.forget(stage);
      this.verdicts.set(key, verdict);
    }
    if (verdict) this.known.add(instruction);
    return verdict;
  }
}
